// SIM_EXPORT(name), which the compiler appends for each kernel, describes it to the runtime.
#pragma once

#include "abi.h"

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

namespace sim {

template <auto kernel> struct Entry {
    static constexpr Kernel description{};
};

template <typename... Types, void (*kernel)(Types...)> struct Entry<kernel> {
    template <unsigned... places> static void run_thread(void *const *arguments) {
        kernel(*static_cast<Types *>(arguments[places])...);
    }
    static constexpr Parameter parameters[] = {{sizeof(Types), alignof(Types)}..., {0, 0}};
    static constexpr Kernel description{
        run_thread<__integer_pack(sizeof...(Types))...>, parameters, __bss_start, _end};
};

}  // namespace sim

// The source may name a kernel that an #if removes. `::name` then finds the placeholder.
namespace sim_placeholders {}
using namespace sim_placeholders;

#define SIM_EXPORT(name)                                                                 \
    namespace sim_placeholders { constexpr int name = 0; }                               \
    extern "C" __attribute__((visibility("default"))) const sim::Kernel sim_kernel_##name = \
        sim::Entry<::name>::description;
