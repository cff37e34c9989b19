// What a compiled kernel and the runtime know of each other.
#pragma once

struct uint3 {
    unsigned x, y, z;
};

namespace sim {

struct Parameter {
    unsigned size, alignment;
};

// Exported by a module as `sim_kernel_NAME`.
struct Kernel {
    void (*run_thread)(void *const *arguments);  // null if the preprocessor removed the kernel
    const Parameter *parameters;                 // ends with one of size 0
    char *shared_begin, *shared_end;

    unsigned long shared_bytes() const { return shared_end - shared_begin; }
};

// As a shuffle's source, it asks for a ballot: each lane offers a bit, and gets them all.
constexpr unsigned every_lane = ~0u;

}  // namespace sim

#pragma GCC visibility push(default)
extern "C" {
// `site` tells one barrier in the source from another, and `where` is its file and line.
void sim_barrier(int site, const char *where);
// Offer `value` to the warp, and return the one that lane `source` offers.
unsigned long long sim_shuffle(unsigned mask, unsigned long long value, unsigned source);
void sim_check_atomic(const void *address, unsigned size);
}
#pragma GCC visibility pop
