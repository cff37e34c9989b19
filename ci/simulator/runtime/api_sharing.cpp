// What sharing memory with other libraries needs.
#include "api.h"
#include "memory.h"
#include "streams.h"

using namespace sim;

SIM_API int hipDeviceSynchronize() {
    return call([&] {
        streams::run_all(current_device);
        streams::raise_fault(current_device, true);
    });
}

// The leading fields of HIP's struct: the kind of memory, and the device.
SIM_API int hipPointerGetAttributes(int attributes[2], const void *address) {
    enum Kind { unregistered, host, device };
    return call([&] {
        const memory::Allocation *found = memory::find(address);
        attributes[0] = !found ? unregistered : found->owner == memory::pinned ? host : device;
        attributes[1] = attributes[0] == device ? found->owner : 0;
    });
}
