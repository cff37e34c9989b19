// Graphs, made by capturing a stream. As on a GPU, they hold addresses and keep nothing alive.
#include <map>
#include <memory>

#include "api.h"
#include "streams.h"

using namespace sim;

namespace {

constexpr int relaxed_capture = 2;

struct Captured {
    int device;
    std::shared_ptr<Graph> steps;
};

auto &graphs = *new std::map<uintptr_t, Captured>, &executables = *new std::map<uintptr_t, Captured>;
uintptr_t last_graph_handle = 0;
long graphs_instantiated = 0, graphs_launched = 0;

Captured &resolve_graph(std::map<uintptr_t, Captured> &among, uintptr_t handle) {
    auto found = among.find(handle);
    require(found != among.end(), invalid_handle, "not a live graph");
    return found->second;
}

}  // namespace

SIM_API int hipStreamBeginCapture(Stream *handle, int mode) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        require(mode == relaxed_capture && !stream.blocking, not_supported,
                "other threads' calls would break a capture that is strict, or of a blocking stream");
        require(!stream.capture, invalid_value, "the stream is already being captured");
        stream.capture.emplace();
    });
}

SIM_API int hipStreamEndCapture(Stream *handle, uintptr_t *graph) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        require(stream.capture.has_value(), invalid_value, "the stream is not being captured");
        auto steps = std::make_shared<Graph>(std::move(*stream.capture));
        stream.capture.reset();
        capture_injector.pass(not_supported);
        graphs[ *graph = ++last_graph_handle] = {stream.device, steps};
    });
}

SIM_API int hipGraphInstantiate(uintptr_t *executable, uintptr_t graph, void *, char *, size_t) {
    return call([&] {
        const Captured &source = resolve_graph(graphs, graph);
        executables[ *executable = ++last_graph_handle] = {source.device,
                                                          std::make_shared<Graph>(*source.steps)};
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
        const Captured &graph = resolve_graph(executables, executable);
        Stream &stream = streams::resolve(handle, current_device);
        require(graph.device == current_device && stream.device == current_device, invalid_handle,
                "the graph and the stream must be of the thread's current device");
        launch_injector.pass(out_of_resources);
        streams::add_work(stream, [weak = std::weak_ptr<Graph>(graph.steps)] {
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
