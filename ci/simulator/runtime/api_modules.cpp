// Modules and launches. An unloaded module is never deleted, so any later use of it is noticed.
#include <memory>

#include "api.h"
#include "simt.h"
#include "streams.h"

using namespace sim;

namespace {

constexpr int max_threads_attribute = 0, shared_bytes_attribute = 1;

void check_loaded(const Module *module) {
    require(module && module->library, invalid_handle, "the module is not loaded");
}

}  // namespace

SIM_API int hipModuleLoadData(Module **module, const void *image) {
    return call([&] {
        *module = new Module(current_device, image);
        ++live_modules;
    });
}

// Neither vendor promises to wait for the module's pending launches, so here those fault.
SIM_API int hipModuleUnload(Module *module) {
    return call([&] {
        check_loaded(module);
        module->unload();
        --live_modules;
    });
}

SIM_API int hipModuleGetFunction(Function **function, Module *module, const char *name) {
    return call([&] {
        check_loaded(module);
        *function = &module->function(name);
    });
}

SIM_API int hipFuncGetAttribute(int *value, int attribute, Function *function) {
    return call([&] {
        check_loaded(function->module);
        require(attribute == max_threads_attribute || attribute == shared_bytes_attribute,
                not_supported, "the simulator lacks this attribute");
        *value = attribute == max_threads_attribute ? gpu::max_group_size
                                                    : function->kernel->shared_bytes();
    });
}

SIM_API int hipModuleLaunchKernel(Function *function, unsigned grid_x, unsigned grid_y,
                                  unsigned grid_z, unsigned block_x, unsigned block_y,
                                  unsigned block_z, unsigned dynamic_shared_bytes, Stream *handle,
                                  void **arguments, void **extra) {
    return call([&] {
        check_loaded(function->module);
        Stream &stream = streams::resolve(handle, current_device);
        require(function->module->device == current_device && stream.device == current_device,
                invalid_handle, "the kernel and the stream must be of the thread's current device");
        require(!extra, not_supported, "the simulator lacks packed arguments");
        auto launch = std::make_shared<Launch>(*function, uint3{grid_x, grid_y, grid_z},
                                               uint3{block_x, block_y, block_z},
                                               dynamic_shared_bytes, arguments);
        launch_injector.pass(out_of_resources);
        streams::add_work(stream, [launch] { simt::run(*launch); });
    });
}
