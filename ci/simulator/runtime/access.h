// Checks each load and store that a kernel makes: its bounds, its alignment, and in shared memory
// its races. g++ inserts the calls, taking this for the runtime of its sanitizers.
#pragma once

#include "launch.h"

namespace sim::access {

void begin_launch(const Launch &launch);
// A phase is one group's work between two barriers, in which its threads are unordered.
void begin_phase();

}  // namespace sim::access
