#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "status.h"

namespace sim::memory {
namespace {

// Unused addresses on both sides, so that an overrun does not land in another allocation. Their
// number leaves allocations aligned to 256 bytes and no more, which is all that a GPU promises.
constexpr size_t gap = (64 << 10) + 256;
constexpr size_t most_poisoned = 64 << 20;  // the rest takes no real memory until it is used

// Never destroyed, like all the runtime's state: other threads may call while the process exits.
auto &allocations = *new std::map<uintptr_t, Allocation>;
auto &used = *new std::map<int, size_t>;

}  // namespace

void *allocate(int owner, size_t size, bool managed) {
    if (size == 0) return nullptr;
    require(size <= gpu::memory_bytes - used[owner], out_of_memory, "out of memory");
    void *pages = mmap(nullptr, size + 2 * gap, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED, out_of_memory, "the host is out of memory");
    char *start = static_cast<char *>(pages) + gap;
    std::memset(start, gpu::poison, std::min(size, most_poisoned));
    allocations[uintptr_t(start)] = {{start, size}, owner, managed};
    used[owner] += size;
    return start;
}

void release(void *address, bool is_pinned) {
    if (!address) return;
    auto found = allocations.find(uintptr_t(address));
    require(found != allocations.end() && (found->second.owner == pinned) == is_pinned,
            invalid_value, "freed a pointer that is not a live allocation of that kind");
    used[found->second.owner] -= found->second.size();
    munmap(static_cast<char *>(address) - gap, found->second.size() + 2 * gap);
    allocations.erase(found);
}

const Allocation *find(const void *address) {
    auto after = allocations.upper_bound(uintptr_t(address) + gap);
    if (after == allocations.begin()) return nullptr;
    const Allocation &nearest = std::prev(after)->second;
    return uintptr_t(address) < nearest.end + gap ? &nearest : nullptr;
}

size_t bytes_used(int owner) { return used[owner]; }

}  // namespace sim::memory
