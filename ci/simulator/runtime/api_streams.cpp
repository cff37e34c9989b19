// Streams and events.
#include <chrono>
#include <map>
#include <memory>

#include "api.h"
#include "streams.h"

using namespace sim;

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned non_blocking_flag = 1, disable_timing_flag = 2;
constexpr int polls_to_finish = 4;  // polling alone must end an event, but need not at once

struct Event {
    int device;
    bool timed;
    Point point = {};
    int polls = 0;
    std::shared_ptr<Clock::time_point> time = {};  // its marker may outlive the event
};

auto &events = *new std::map<uintptr_t, Event>;
uintptr_t last_handle = 0;  // handles are not reused, so a stale one is always noticed

Event &resolve(uintptr_t handle) {
    auto found = events.find(handle);
    require(found != events.end(), invalid_handle, "not a live event");
    return found->second;
}

void wait_for(Point point, int device) {
    streams::run_until(point);
    streams::raise_fault(device, true);
}

}  // namespace

SIM_API int hipStreamCreateWithFlags(Stream **stream, unsigned flags) {
    return call([&] { *stream = streams::create(current_device, !(flags & non_blocking_flag)); });
}

SIM_API int hipStreamWaitEvent(Stream *stream, uintptr_t event, unsigned) {
    return call(
        [&] { streams::add_wait(streams::resolve(stream, current_device), resolve(event).point); });
}

SIM_API int hipStreamSynchronize(Stream *handle) {
    return call([&] {
        Stream &stream = streams::resolve(handle, current_device);
        streams::add_marker(stream, {});  // brings in the null stream's implicit waits
        wait_for(stream.end(), stream.device);
    });
}

SIM_API int hipEventCreateWithFlags(uintptr_t *event, unsigned flags) {
    return call([&] {
        events[ *event = ++last_handle] = {current_device, !(flags & disable_timing_flag)};
        ++live_events;
    });
}

SIM_API int hipEventDestroy(uintptr_t event) {
    return call([&] {
        require(events.erase(event), invalid_handle, "not a live event");
        --live_events;
    });
}

SIM_API int hipEventRecord(uintptr_t event_handle, Stream *stream_handle) {
    return call([&] {
        Event &event = resolve(event_handle);
        Stream &stream = streams::resolve(stream_handle, current_device);
        require(event.device == stream.device, invalid_handle,
                "the event and the stream are of different devices");
        event.time = std::make_shared<Clock::time_point>();
        streams::add_marker(stream, [time = event.time] { *time = Clock::now(); });
        event.point = stream.end();
        event.polls = 0;
    });
}

SIM_API int hipEventQuery(uintptr_t handle) {
    bool reached = false;
    Status status = call([&] {
        Event &event = resolve(handle);
        if (++event.polls >= polls_to_finish) streams::run_until(event.point);
        streams::raise_fault(event.device, false);
        reached = event.point.reached();
    });
    return status == success && !reached ? not_ready : status;
}

SIM_API int hipEventSynchronize(uintptr_t handle) {
    return call([&] { wait_for(resolve(handle).point, resolve(handle).device); });
}

SIM_API int hipEventElapsedTime(float *milliseconds, uintptr_t first, uintptr_t second) {
    return call([&] {
        const Event &start = resolve(first), &end = resolve(second);
        require(start.timed && end.timed && start.time && end.time && start.device == end.device,
                invalid_handle, "the events must be timed, recorded and of one device");
        require(start.point.reached() && end.point.reached(), not_ready, "an event has not ended");
        *milliseconds = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
    });
}
