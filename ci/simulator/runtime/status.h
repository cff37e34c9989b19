// Failures. HIP and CUDA give them the same numbers, except that only CUDA has `misaligned`.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <string>

#include "../device/gpu.h"

#define SIM_API extern "C" __attribute__((visibility("default")))

namespace sim {

enum Status {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    no_device = 100,
    invalid_device = 101,
    invalid_image = 200,
    invalid_handle = 400,
    not_found = 500,
    not_ready = 600,
    illegal_address = 700,
    out_of_resources = 701,
    misaligned = gpu::is_cuda ? 716 : 700,
    launch_failure = 719,
    not_supported = 801,
    capture_unsupported = 900,
    capture_invalidated = 901,
};

// Thrown within the runtime, and turned into a status at its C interface.
struct Failure {
    Status status;
    std::string detail;
};

[[gnu::format(printf, 1, 2)]] inline std::string format(const char *pattern, ...) {
    char text[1024];
    va_list values;
    va_start(values, pattern);
    std::vsnprintf(text, sizeof text, pattern, values);
    va_end(values);
    return text;
}

inline void require(bool condition, Status status, const char *detail) {
    if (!condition) throw Failure{status, detail};
}

}  // namespace sim
