// What sharing memory with other libraries needs.
#include <utility>

#include "api.h"
#include "memory.h"
#include "streams.h"

using namespace sim;

SIM_API int hipDeviceSynchronize() {
    return call([&] {
        streams::refuse_during_capture(current_device);
        streams::run_all(current_device);
        streams::raise_fault(current_device, true);
    });
}

// Another library's capture. It holds no work: only what it forbids meanwhile is simulated.
SIM_API int hipStreamBeginCapture(Stream *handle, int) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        require(stream.capture == Capture::none, invalid_value, "the stream is being captured");
        stream.capture = Capture::active;
    });
}

SIM_API int hipStreamEndCapture(Stream *handle, void **graph) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        const Capture capture = std::exchange(stream.capture, Capture::none);
        require(capture != Capture::none, invalid_value, "the stream is not being captured");
        require(capture == Capture::active, capture_invalidated, "the capture was spoilt");
        *graph = nullptr;
    });
}

// The leading fields of HIP's and CUDA's struct.
struct PointerAttributes {
    enum Kind : int { unregistered, host, on_device, managed } kind;
    int device;
    const void *for_kernels;  // null if those of the current context cannot reach it
};

SIM_API int hipPointerGetAttributes(PointerAttributes *result, const void *address) {
    return call([&] {
        const memory::Allocation *found = memory::find(address);
        if (!found) {
            *result = {result->unregistered, 0, nullptr};
        } else if (found->owner == memory::pinned) {
            *result = {result->host, 0, address};
        } else {
            const bool reachable = found->managed || found->owner == current_device;
            *result = {found->managed ? result->managed : result->on_device,
                       found->owner % gpu::device_count, reachable ? address : nullptr};
        }
    });
}
