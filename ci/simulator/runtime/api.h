// What the C interface's files share. The interface is HIP's, which the double of CuPy for CUDA
// calls too; it also has the sim_ functions that tests control the simulator with.
#pragma once

#include <mutex>

#include "status.h"

namespace sim {

inline std::mutex api_lock;
inline thread_local int current_device = 0;
inline thread_local Failure last_failure{success, {}};

// Run the body of an API function, alone. Kernels run within the call that waits for them.
template <typename Body>
Status call(Body body) {
    std::lock_guard<std::mutex> held(api_lock);
    try {
        body();
        return success;
    } catch (const Failure &failure) {
        last_failure = failure;
        return failure.status;
    }
}

// Makes calls of one kind fail on request.
struct Injector {
    long spared = 0, failing = 0;

    void pass(Status status) {
        if (spared > 0) {
            --spared;
        } else if (failing > 0) {
            --failing;
            throw Failure{status, "an injected failure"};
        }
    }
};

inline Injector allocation_injector, pin_injector, launch_injector, graph_injector;
inline long live_events = 0, live_modules = 0;

}  // namespace sim
