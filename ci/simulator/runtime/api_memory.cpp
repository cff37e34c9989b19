// Allocations and copies, which wait exactly when the real ones are bound to.
#include <cstring>
#include <vector>

#include "api.h"
#include "memory.h"
#include "streams.h"

using namespace sim;

namespace {

enum class Place { pageable, pinned, device };
enum CopyKind { host_to_host, host_to_device, device_to_host, device_to_device, inferred };

Place place_of(const void *address, size_t size) {
    const memory::Allocation *found = memory::find(address);
    if (!found) return Place::pageable;
    require(found->holds(address, size), invalid_value, "a copy is out of its allocation's bounds");
    return found->owner == memory::pinned ? Place::pinned : Place::device;
}

// Return whether the copy is to pageable memory.
bool add_copy(Stream &stream, void *target, const void *source, size_t size, int kind) {
    const Place to = place_of(target, size), from = place_of(source, size);
    const int actual =
        (from == Place::device ? device_to_host : 0) + (to == Place::device ? host_to_device : 0);
    require(kind == actual || kind == inferred, invalid_value,
            "a copy's pointers are not in the kinds of memory that it names");
    require(!Range(target, size).holds(source, 1) && !Range(source, size).holds(target, 1),
            invalid_value, "a copy's ranges overlap");
    if (from == Place::pageable) {  // the driver stages it before the call returns
        auto *bytes = static_cast<const char *>(source);
        streams::add_work(stream, [target, staged = std::vector<char>(bytes, bytes + size)] {
            std::memcpy(target, staged.data(), staged.size());
        });
    } else {
        streams::add_work(stream, [=] { std::memcpy(target, source, size); });
    }
    return to == Place::pageable;
}

// Freeing waits for the device whose memory it is, and for every device if it is pinned.
void release(void *address, bool is_pinned) {
    if (const memory::Allocation *found = memory::find(address)) {
        for (int device = 0; device < gpu::context_count; ++device)
            if (is_pinned || device == found->owner) streams::run_all(device);
    }
    memory::release(address, is_pinned);
}

}  // namespace

SIM_API int hipMalloc(void **address, size_t size) {
    return call([&] {
        allocation_injector.pass(out_of_memory);
        *address = memory::allocate(current_device, size);
    });
}

SIM_API int hipMallocManaged(void **address, size_t size, unsigned) {
    return call([&] { *address = memory::allocate(current_device, size, true); });
}

SIM_API int hipHostMalloc(void **address, size_t size, unsigned) {
    return call([&] {
        pin_injector.pass(out_of_memory);
        *address = memory::allocate(memory::pinned, size);
    });
}

SIM_API int hipFree(void *address) {
    return call([&] { release(address, false); });
}

SIM_API int hipHostFree(void *address) {
    return call([&] { release(address, true); });
}

SIM_API int hipMemGetInfo(size_t *available, size_t *total) {
    return call([&] {
        *total = gpu::memory_bytes;
        *available = *total - memory::bytes_used(current_device);
    });
}

SIM_API int hipMemcpyAsync(void *target, const void *source, size_t size, int kind,
                           Stream *handle) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        if (size && add_copy(stream, target, source, size, kind)) streams::run_until(stream.end());
    });
}

SIM_API int hipMemcpy2DAsync(char *target, size_t target_pitch, const char *source,
                             size_t source_pitch, size_t width, size_t height, int kind,
                             Stream *handle) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        require(width <= target_pitch && width <= source_pitch, invalid_value, "a pitch is short");
        for (size_t row = 0; row < height; ++row)
            add_copy(stream, target + row * target_pitch, source + row * source_pitch, width, kind);
    });
}

SIM_API int hipMemsetAsync(void *target, int value, size_t size, Stream *handle) {
    return call([&] {
        require(place_of(target, size) == Place::device, invalid_value, "not device memory");
        streams::add_work(streams::resolve(handle, current_device),
                          [=] { std::memset(target, value, size); });
    });
}
