#include "streams.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "status.h"

namespace sim {

bool Point::reached() const { return !stream || stream->finished >= count; }

namespace streams {
namespace {

struct Device {
    std::vector<Stream *> streams;  // the null stream first
    std::optional<Failure> fault;
};

Device *const devices = [] {
    auto *made = new Device[gpu::context_count];
    for (int i = 0; i < gpu::context_count; ++i) made[i].streams.push_back(new Stream{i, true});
    return made;
}();
uint64_t calls = 0;

bool can_step(const Stream &stream) {
    return !stream.tasks.empty() && stream.tasks.front().after.reached();
}

void step(Stream &stream) {
    Task task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    try {
        if (task.run) task.run();
    } catch (const Failure &failure) {
        if (!devices[stream.device].fault) devices[stream.device].fault = failure;
    }
    ++stream.finished;
}

// The stream whose next work was issued last. It is `needed`, or one that overtakes `needed`.
Stream &latest_ready(Stream &needed) {
    Stream *latest = &needed;
    for (Stream *other : devices[needed.device].streams) {
        if (other == &needed) continue;
        while (can_step(*other) && !other->tasks.front().issued) step(*other);
        if (can_step(*other) && other->tasks.front().issued > latest->tasks.front().issued)
            latest = other;
    }
    return *latest;
}

// The null stream waits for every blocking stream, and each of those for the null stream.
void add(Stream &stream, Task task) {
    require(stream.capture == Capture::none, not_supported, "the simulator captures no work");
    const auto &all = devices[stream.device].streams;
    if (stream.blocking) {
        for (Stream *other : all) {
            bool ordered = other->blocking && (&stream == all[0]) != (other == all[0]);
            if (ordered && !other->tasks.empty()) stream.tasks.push_back({{}, other->end(), 0});
        }
    }
    stream.tasks.push_back(std::move(task));
}

}  // namespace

Stream *create(int device, bool blocking) {
    return devices[device].streams.emplace_back(new Stream{device, blocking});
}

Stream &resolve(Stream *handle, int device) {
    if (!handle) return *devices[device].streams[0];
    bool known = std::any_of(devices, devices + gpu::context_count, [&](const Device &each) {
        return std::find(each.streams.begin(), each.streams.end(), handle) != each.streams.end();
    });
    require(known, invalid_handle, "not a stream");
    return *handle;
}

void add_work(Stream &stream, std::function<void()> run) {
    add(stream, {std::move(run), {}, ++calls});
}

void add_marker(Stream &stream, std::function<void()> run) { add(stream, {std::move(run), {}, 0}); }

void add_wait(Stream &stream, Point point) { add(stream, {{}, point, 0}); }

void run_until(Point point) {
    while (!point.reached()) {
        Stream *needed = point.stream;
        while (!can_step(*needed)) needed = needed->tasks.front().after.stream;
        step(needed->tasks.front().issued ? latest_ready(*needed) : *needed);
    }
}

void run_all(int device) {
    for (Stream *stream : devices[device].streams) run_until(stream->end());
}

void refuse_during_capture(int device) {
    bool found = false;
    for (int other = 0; other < gpu::context_count; ++other) {
        if (gpu::is_cuda && other != device) continue;
        for (Stream *stream : devices[other].streams) {
            if (stream->capture == Capture::none) continue;
            stream->capture = Capture::invalidated;
            found = true;
        }
    }
    require(!found, capture_unsupported, "operation not permitted when stream is capturing");
}

void raise_fault(int device, bool then_forget) {
    auto &fault = devices[device].fault;
    if (!fault) return;
    Failure failure = *fault;
    if (then_forget) fault.reset();
    throw failure;
}

}  // namespace streams
}  // namespace sim
