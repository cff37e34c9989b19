// Errors, devices, and the controls for tests.
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "api.h"
#include "memory.h"

using namespace sim;

namespace {

// The fields of HIP's hipDeviceProp_tR0600 that are filled in, each at its offset.
struct Properties {
    char name[256];
    char unused_0[32];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    char unused_1[20];
    int multiProcessorCount;
    char unused_2[224];
    int l2CacheSize;
    char unused_3[540];
    char gcnArchName[256];
    char unused_4[56];
};
static_assert(offsetof(Properties, gcnArchName) == 1160 && sizeof(Properties) == 1472);

void check_ordinal(int device) {
    require(device >= 0 && device < gpu::device_count, invalid_device, "invalid device ordinal");
}

}  // namespace

SIM_API const char *hipGetErrorName(int status) {
#define SIM_NAME(cuda, hip) (gpu::is_cuda ? "cudaError" cuda : "hipError" hip)
    switch (status) {
    case success: return gpu::is_cuda ? "cudaSuccess" : "hipSuccess";
    case invalid_value: return SIM_NAME("InvalidValue", "InvalidValue");
    case out_of_memory: return SIM_NAME("MemoryAllocation", "OutOfMemory");
    case no_device: return SIM_NAME("NoDevice", "NoDevice");
    case invalid_device: return SIM_NAME("InvalidDevice", "InvalidDevice");
    case invalid_image: return SIM_NAME("InvalidKernelImage", "InvalidImage");
    case invalid_handle: return SIM_NAME("InvalidResourceHandle", "InvalidHandle");
    case not_found: return SIM_NAME("SymbolNotFound", "NotFound");
    case not_ready: return SIM_NAME("NotReady", "NotReady");
    case illegal_address: return SIM_NAME("IllegalAddress", "IllegalAddress");
    case out_of_resources: return SIM_NAME("LaunchOutOfResources", "LaunchOutOfResources");
    case launch_failure: return SIM_NAME("LaunchFailure", "LaunchFailure");
    case not_supported: return SIM_NAME("NotSupported", "NotSupported");
    case capture_unsupported:
        return SIM_NAME("StreamCaptureUnsupported", "StreamCaptureUnsupported");
    case capture_invalidated:
        return SIM_NAME("StreamCaptureInvalidated", "StreamCaptureInvalidated");
    default:
        return status == misaligned ? "cudaErrorMisalignedAddress" : SIM_NAME("Unknown", "Unknown");
    }
}

// CuPy puts this in its exception, which is how a fault's description reaches a failed test.
SIM_API const char *hipGetErrorString(int status) {
    if (status == last_failure.status) return last_failure.detail.c_str();
    return status == not_supported ? "the simulator lacks this function" : hipGetErrorName(status);
}

// CuPy calls this only to clear the error that it has just been given.
SIM_API int hipGetLastError() { return success; }

SIM_API int hipDriverGetVersion(int *version) {
    *version = gpu::version;
    return success;
}

SIM_API int hipRuntimeGetVersion(int *version) { return hipDriverGetVersion(version); }

SIM_API int hipGetDeviceCount(int *count) {
    return call([&] {
        const char *visible = std::getenv(gpu::visibility_variable);
        require(!visible || std::strcmp(visible, "-1") != 0, no_device, "no device is detected");
        *count = gpu::device_count;
    });
}

SIM_API int hipGetDevice(int *device) {
    *device = current_device % gpu::device_count;
    return success;
}

SIM_API int hipSetDevice(int device) {
    return call([&] {
        check_ordinal(device);
        current_device = device;
    });
}

// For the double's `ctxSetCurrent`.
SIM_API int sim_set_context(int context) {
    return call([&] {
        require(context >= 0 && context < gpu::context_count, invalid_value, "not a context");
        current_device = context;
    });
}

SIM_API int hipGetDevicePropertiesR0600(void *result, int device) {
    return call([&] {
        check_ordinal(device);
        Properties &properties = *static_cast<Properties *>(result) = {};
        std::strcpy(properties.name, gpu::name);
        std::strcpy(properties.gcnArchName, gpu::arch);
        properties.totalGlobalMem = gpu::memory_bytes;
        properties.sharedMemPerBlock = gpu::shared_bytes;
        properties.warpSize = gpu::warp_size;
        properties.maxThreadsPerBlock = gpu::max_group_size;
        for (int axis = 0; axis < 3; ++axis) {
            properties.maxThreadsDim[axis] = gpu::max_block[axis];
            properties.maxGridSize[axis] = gpu::max_grid[axis];
        }
        properties.major = gpu::major;
        properties.minor = gpu::minor;
        properties.multiProcessorCount = gpu::compute_units;
        properties.l2CacheSize = gpu::cache_bytes;
    });
}

// See control.py for these two.
SIM_API int sim_inject(int kind, long spared, long failing) {
    Injector *const injectors[] = {&allocation_injector, &pin_injector, &launch_injector,
                                   &graph_injector};
    return call([&] { *injectors[kind] = {spared, failing}; });
}

SIM_API int sim_usage(long counts[4]) {
    return call([&] {
        counts[0] = 0;
        for (int i = 0; i < gpu::context_count; ++i) counts[0] += memory::bytes_used(i);
        counts[1] = memory::bytes_used(memory::pinned);
        counts[2] = live_events;
        counts[3] = live_modules;
    });
}
