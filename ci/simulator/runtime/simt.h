// Runs a launch's groups one after another, and their threads in turns.
#pragma once

#include "launch.h"
#include "status.h"

namespace sim::simt {

// Throws a Failure if the kernel faults, leaving the rest of it undone.
void run(const Launch &launch);

// For the running thread to call: its place in its group, and the end of the launch.
unsigned thread_number();
[[noreturn]] void fault(Status status, std::string detail);

}  // namespace sim::simt
