// A launch that has passed a real GPU's limits, with its own copy of the arguments.
#pragma once

#include "../device/gpu.h"
#include "module.h"

// What every `extern __shared__` array names. The compiler sees to that.
extern "C" __attribute__((visibility("default"))) char sim_dynamic_shared[sim::gpu::shared_bytes];

namespace sim {

struct Launch {
    const Function &function;
    const uint3 grid, block;
    const unsigned dynamic_shared_bytes;

    // A kernel reads its arguments through `pointers`, which point into `values`.
    struct Arguments {
        void *pointers[256];
        alignas(64) char values[gpu::max_parameter_bytes];
    } arguments;

    Launch(const Function &function, uint3 grid, uint3 block, unsigned dynamic_shared_bytes,
           void *const *given);
    Launch(const Launch &) = delete;
};

}  // namespace sim
