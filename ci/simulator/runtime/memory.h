// Device memory and pinned host memory. To the host, both are ordinary pages.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sim {

struct Range {
    uintptr_t begin = 0, end = 0;

    Range() = default;
    Range(const void *start, size_t size) : begin(uintptr_t(start)), end(begin + size) {}
    size_t size() const { return end - begin; }
    bool holds(const void *address, size_t count) const {
        return uintptr_t(address) - begin < size() && count <= end - uintptr_t(address);
    }
};

namespace memory {

constexpr int pinned = -1;  // an owner, as each device is

struct Allocation : Range {
    int owner;
    bool managed;  // if so, every device can reach it
};

void *allocate(int owner, size_t size, bool managed = false);
void release(void *address, bool is_pinned);
// The allocation that holds an address or is just beside it, or null.
const Allocation *find(const void *address);
size_t bytes_used(int owner);

}  // namespace memory
}  // namespace sim
