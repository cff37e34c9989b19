// Graphs, made node by node. As on a GPU, they hold addresses and keep nothing alive.
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "api.h"
#include "memory.h"
#include "simt.h"
#include "streams.h"

using namespace sim;

namespace {

using Steps = std::vector<std::function<void()>>;

struct Graph {
    int device;
    std::shared_ptr<Steps> steps;
};

auto &graphs = *new std::map<uintptr_t, Graph>, &executables = *new std::map<uintptr_t, Graph>;
uintptr_t last_graph_handle = 0;
long graphs_instantiated = 0, graphs_launched = 0;

Graph &resolve_graph(std::map<uintptr_t, Graph> &among, uintptr_t handle) {
    auto found = among.find(handle);
    require(found != among.end(), invalid_handle, "not a live graph");
    return found->second;
}

// A node's handle is its number, from 1. Nodes that need not follow the last one could overtake it.
uintptr_t add_node(uintptr_t graph, const uintptr_t *after, size_t count,
                   std::function<void()> run) {
    Steps &steps = *resolve_graph(graphs, graph).steps;
    require(steps.empty() ? !count : count == 1 && *after == steps.size(), not_supported,
            "the simulator runs only graphs in which each node follows the last");
    steps.push_back(std::move(run));
    return steps.size();
}

std::function<void()> launch_step(const Function &function, uint3 grid, uint3 block,
                                  unsigned shared_bytes, void **arguments, bool is_packed) {
    require(function.module->library && function.module->device == current_device, invalid_handle,
            "the kernel must be loaded on the thread's current device");
    require(!is_packed, not_supported, "the simulator lacks packed arguments");
    auto launch = std::make_shared<Launch>(function, grid, block, shared_bytes, arguments);
    launch_injector.pass(out_of_resources);
    return [launch] { simt::run(*launch); };
}

std::function<void()> copy_step(void *target, const void *source, size_t size) {
    for (const void *address : {static_cast<const void *>(target), source}) {
        const memory::Allocation *found = memory::find(address);
        require(size && found && found->holds(address, size), invalid_value,
                "a copy is empty, or out of its allocation's bounds");
    }
    return [=] { std::memcpy(target, source, size); };
}

}  // namespace

SIM_API int hipGraphCreate(uintptr_t *graph, unsigned) {
    return call([&] {
        graphs[ *graph = ++last_graph_handle] = {current_device, std::make_shared<Steps>()};
    });
}

// CuPy has no binding for adding nodes, so here each vendor has its own names and structs.
#ifdef SIM_CUDA
struct KernelNode {
    Function *func;
    uint3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra, *kern, *ctx;
};

struct CopyNode {
    size_t srcXInBytes, srcY, srcZ, srcLOD;
    int srcMemoryType;
    void *srcHost, *srcDevice, *srcArray, *reserved0;
    size_t srcPitch, srcHeight, dstXInBytes, dstY, dstZ, dstLOD;
    int dstMemoryType;
    void *dstHost, *dstDevice, *dstArray, *reserved1;
    size_t dstPitch, dstHeight, WidthInBytes, Height, Depth;
};
static_assert(sizeof(KernelNode) == 72 && sizeof(CopyNode) == 200);

SIM_API int cuGraphCreate(uintptr_t *graph, unsigned flags) { return hipGraphCreate(graph, flags); }

SIM_API int cuGraphAddMemcpyNode(uintptr_t *node, uintptr_t graph, const uintptr_t *after,
                                 size_t count, const CopyNode *copy, intptr_t context) {
    constexpr int device_memory = 2;
    return call([&] {
        require(context == current_device + 1, invalid_value, "not the current context");
        require(copy->srcMemoryType == device_memory && copy->dstMemoryType == device_memory &&
                    copy->Height == 1 && copy->Depth == 1 && !copy->srcXInBytes &&
                    !copy->dstXInBytes,
                not_supported, "the simulator copies only one whole row of device memory");
        require(copy->srcPitch >= copy->WidthInBytes && copy->dstPitch >= copy->WidthInBytes,
                invalid_value, "a pitch is less than the width");
        *node = add_node(graph, after, count,
                         copy_step(copy->dstDevice, copy->srcDevice, copy->WidthInBytes));
    });
}

#define ADD_KERNEL_NODE cuGraphAddKernelNode_v2
#else
struct KernelNode {
    uint3 blockDim;
    void **extra;
    Function *func;
    uint3 gridDim;
    void **kernelParams;
    unsigned sharedMemBytes;
};

SIM_API int hipGraphAddMemcpyNode1D(uintptr_t *node, uintptr_t graph, const uintptr_t *after,
                                    size_t count, void *target, const void *source, size_t size,
                                    int) {
    return call([&] { *node = add_node(graph, after, count, copy_step(target, source, size)); });
}

#define ADD_KERNEL_NODE hipGraphAddKernelNode
#endif

SIM_API int ADD_KERNEL_NODE(uintptr_t *node, uintptr_t graph, const uintptr_t *after, size_t count,
                            const KernelNode *kernel) {
    return call([&] {
        *node = add_node(graph, after, count,
                         launch_step(*kernel->func, kernel->gridDim, kernel->blockDim,
                                     kernel->sharedMemBytes, kernel->kernelParams, kernel->extra));
    });
}

SIM_API int hipGraphInstantiate(uintptr_t *executable, uintptr_t graph, void *, char *, size_t) {
    return call([&] {
        const Graph &source = resolve_graph(graphs, graph);
        graph_injector.pass(not_supported);
        executables[ *executable = ++last_graph_handle] = {source.device,
                                                          std::make_shared<Steps>(*source.steps)};
        ++graphs_instantiated;
    });
}

SIM_API int hipGraphDestroy(uintptr_t graph) {
    return call([&] { require(graphs.erase(graph), invalid_handle, "not a live graph"); });
}

// HIP does not promise to wait for the graph's pending launches, so here those fault.
SIM_API int hipGraphExecDestroy(uintptr_t executable) {
    return call(
        [&] { require(executables.erase(executable), invalid_handle, "not a live graph"); });
}

SIM_API int hipGraphLaunch(uintptr_t executable, Stream *handle) {
    return call([&] {
        const Graph &graph = resolve_graph(executables, executable);
        Stream &stream = streams::resolve(handle, current_device);
        require(graph.device == current_device && stream.device == current_device, invalid_handle,
                "the graph and the stream must be of the thread's current device");
        launch_injector.pass(out_of_resources);
        streams::add_work(stream, [weak = std::weak_ptr<Steps>(graph.steps)] {
            const auto steps = weak.lock();
            require(bool(steps), launch_failure, "a graph was destroyed under a pending launch");
            for (const auto &run : *steps) run();
        });
        ++graphs_launched;
    });
}

// See control.py.
SIM_API int sim_graphs(long counts[3]) {
    return call([&] {
        counts[0] = graphs.size() + executables.size();
        counts[1] = graphs_instantiated;
        counts[2] = graphs_launched;
    });
}
