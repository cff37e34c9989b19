#include "access.h"

#include <algorithm>
#include <iterator>

#include "fiber.h"
#include "simt.h"

namespace sim::access {
namespace {

enum Kind { load, store, atomic, kind_count };
constexpr const char *verbs[] = {"reads", "writes", "atomically updates"};

// The threads that have touched a byte of shared memory in one way, during one phase.
struct Touch {
    uint64_t phase : 40, first : 12, last : 12;  // `last` differs from `first` if any thread does
};

int device;
Range stacks, shared, dynamic_shared, image, arguments;
Range recent[8];  // allocations that this launch has used
unsigned next_recent;
uint64_t phase;
Touch touches[gpu::shared_bytes + 4096][kind_count];  // the linker pads the ends of .bss

// Accesses of one kind do not race with each other. That allows many threads to set one flag.
void check_shared(size_t offset, size_t size, Kind kind) {
    const unsigned thread = simt::thread_number();
    for (size_t byte = offset; byte < offset + size; ++byte) {
        for (int way = 0; way < kind_count; ++way) {
            Touch &touch = touches[byte][way];
            if (touch.phase != phase) {
                if (way == kind) touch = {phase, thread, thread};
            } else if (way == kind) {
                if (touch.first != thread) touch.last = thread;
            } else if (touch.first != thread || touch.last != thread) {
                simt::fault(
                    launch_failure,
                    format("%s byte %zu of shared memory, which thread %u %s with no "
                           "barrier between",
                           verbs[kind], byte,
                           unsigned(touch.first != thread ? touch.first : touch.last), verbs[way]));
            }
        }
    }
}

[[gnu::noinline]] void check_allocation(const void *address, size_t size, Kind kind) {
    const memory::Allocation *found = memory::find(address);
    if (!found) {
        simt::fault(illegal_address, format("%s %zu bytes out of bounds, at %p, in no allocation",
                                            verbs[kind], size, address));
    }
    if (!found->holds(address, size)) {
        simt::fault(
            illegal_address,
            format("%s %zu bytes out of bounds, at offset %td of an allocation of %zu", verbs[kind],
                   size, ptrdiff_t(uintptr_t(address) - found->begin), found->size()));
    }
    if (found->owner != device && found->owner != memory::pinned && !found->managed) {
        simt::fault(illegal_address, format("of device %d %s the memory of device %d", device,
                                            verbs[kind], found->owner));
    }
    recent[next_recent++ % std::size(recent)] = *found;
}

void check(const void *address, size_t size, Kind kind) {
    if (stacks.holds(address, size)) return;
    if (kind == load && arguments.holds(address, size)) return;
    if (shared.holds(address, size))
        return check_shared(uintptr_t(address) - shared.begin, size, kind);
    if (dynamic_shared.holds(address, size))
        return check_shared(shared.size() + uintptr_t(address) - dynamic_shared.begin, size, kind);
    for (const Range &range : recent)
        if (range.holds(address, size)) return;
    if (kind == load && image.holds(address, size)) return;
    check_allocation(address, size, kind);
}

// The start of what -fsanitize=alignment says about an access.
struct Site {
    const char *file;
    unsigned line, column;
    const void *type;
    unsigned char log2_alignment;
};

}  // namespace

void begin_launch(const Launch &launch) {
    const Kernel &kernel = *launch.function.kernel;
    device = launch.function.module->device;
    image = launch.function.module->image;
    stacks = fiber::stacks();
    shared = {kernel.shared_begin, kernel.shared_bytes()};
    dynamic_shared = {sim_dynamic_shared, launch.dynamic_shared_bytes};
    arguments = {&launch.arguments, sizeof launch.arguments};
    std::fill(std::begin(recent), std::end(recent), Range{});
    next_recent = 0;
}

void begin_phase() { ++phase; }

#pragma GCC visibility push(default)
extern "C" {

#define SIM_HOOKS(size)                                                         \
    void __tsan_read##size(const void *address) { check(address, size, load); } \
    void __tsan_write##size(const void *address) { check(address, size, store); }
SIM_HOOKS(1)
SIM_HOOKS(2)
SIM_HOOKS(4)
SIM_HOOKS(8)
SIM_HOOKS(16)
void __tsan_read_range(const void *address, size_t size) { check(address, size, load); }
void __tsan_write_range(const void *address, size_t size) { check(address, size, store); }
void __tsan_init() {}

void __ubsan_handle_type_mismatch_v1_abort(const void *data, const void *address) {
    const Site &site = *static_cast<const Site *>(data);
    simt::fault(misaligned, format("makes a misaligned access at %s:%u: %p is no multiple of %u",
                                   site.file, site.line, address, 1u << site.log2_alignment));
}
}
#pragma GCC visibility pop

SIM_API void sim_check_atomic(const void *address, unsigned size) { check(address, size, atomic); }

}  // namespace sim::access
