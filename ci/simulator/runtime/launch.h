// A launch that has passed a real GPU's limits, with its own copy of the arguments.
#pragma once

#include "../device/gpu.h"
#include "module.h"

namespace sim {

struct Launch {
    const Function &function;
    const uint3 grid, block;

    // A kernel reads its arguments through `pointers`, which point into `values`.
    struct Arguments {
        void *pointers[256];
        alignas(64) char values[gpu::max_parameter_bytes];
    } arguments;

    Launch(const Function &function, uint3 grid, uint3 block, void *const *given);
    Launch(const Launch &) = delete;
};

}  // namespace sim
