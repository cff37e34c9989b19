// The GPU that is simulated: an sm_90 with SIM_CUDA defined, else a gfx942.
#pragma once

namespace sim::gpu {

#ifdef SIM_CUDA
constexpr bool is_cuda = true;
constexpr char name[] = "Simulated sm_90";
constexpr char arch[] = "sm_90";
constexpr char visibility_variable[] = "CUDA_VISIBLE_DEVICES";
constexpr int version = 13000, major = 9, minor = 0;
constexpr unsigned warp_size = 32;
constexpr unsigned shared_bytes = 48 << 10;
constexpr unsigned max_block[3] = {1024, 1024, 64};
constexpr unsigned max_grid[3] = {0x7fffffff, 65535, 65535};
constexpr unsigned long long max_threads_by_axis = ~0ull;
#else
constexpr bool is_cuda = false;
constexpr char name[] = "Simulated gfx942";
constexpr char arch[] = "gfx942:sramecc+:xnack-";
constexpr char visibility_variable[] = "HIP_VISIBLE_DEVICES";
constexpr int version = 70000000, major = 9, minor = 4;
constexpr unsigned warp_size = 64;
constexpr unsigned shared_bytes = 64 << 10;
constexpr unsigned max_block[3] = {1024, 1024, 1024};
constexpr unsigned max_grid[3] = {0x7fffffff, 65536, 65536};
constexpr unsigned long long max_threads_by_axis = 0xffffffff;
#endif

constexpr int device_count = 2;
// CUDA lets a library make a context of its own, which shares nothing with the primary one. Each
// device has one such, and within the runtime it counts as the device `device_count` further on.
constexpr int context_count = is_cuda ? 2 * device_count : device_count;
constexpr int compute_units = 2;
constexpr unsigned max_group_size = 1024;
constexpr unsigned max_parameter_bytes = 4096;
constexpr unsigned cache_bytes = 4 << 20;
constexpr unsigned long long memory_bytes = 8ull << 30;

// Fills what is undefined. Repeated, it is a huge value of every type, or for float16 a NaN.
constexpr unsigned char poison = 0x7f;

}  // namespace sim::gpu
