// Stacks that take turns on one host thread.
#pragma once

#include "memory.h"

namespace sim::fiber {

// Make fiber `index`, below gpu::max_group_size, begin with `entry`, which must not return.
void prepare(unsigned index, void (*entry)());
// Run a fiber until it suspends.
void resume(unsigned index);
void suspend();
// The addresses of all their stacks.
Range stacks();

}  // namespace sim::fiber
