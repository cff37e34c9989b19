// What CUDA does differently from HIP. The rest follows in ../cupy_prelude.h.
#define HAL_CUDA 1

// A kernel's parameters become variables, which NVRTC calls "set but never used" despite a (void).
#ifdef __CUDACC_RTC__
#pragma nv_diag_suppress 550
#endif

typedef uint2 hal_bytes8;
typedef uint4 hal_bytes16;

// From libdevice, which NVRTC always links; cuda_fp16.h would need a toolkit's headers.
extern "C" __device__ float __nv_half2float(unsigned short);
extern "C" __device__ unsigned short __nv_float2half_rn(float);
#define hal_half_to_f32(bits) __nv_half2float(bits)
#define hal_f32_to_half(x) __nv_float2half_rn(x)

// The mask names the lanes that exist, as a group's last warp may be partial.
__device__ __forceinline__ unsigned hal_shuffle_up_u32(unsigned x, unsigned distance) {
    unsigned lanes = blockDim.x - (threadIdx.x & ~31u);
    return __shfl_up_sync(lanes >= 32 ? 0xffffffffu : (1u << lanes) - 1, x, distance);
}
