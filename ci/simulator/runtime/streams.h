// Streams whose work is put off until the host waits for it, and then runs in the least expected
// order that its waits allow. See README.md.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>

namespace sim {

struct Stream;

// The moment at which a stream has finished its first `count` tasks.
struct Point {
    Stream *stream = nullptr;
    uint64_t count = 0;

    bool reached() const;
};

struct Task {
    std::function<void()> run;
    Point after;
    uint64_t issued;  // its place in the order of the host's calls, or 0 if it moves no data
};

enum class Capture { none, active, invalidated };

struct Stream {
    int device;
    bool blocking;  // whether it is ordered with the device's null stream
    std::deque<Task> tasks = {};
    uint64_t finished = 0;
    Capture capture = Capture::none;

    Point end() { return {this, finished + tasks.size()}; }
};

namespace streams {

Stream *create(int device, bool blocking);
// Null stands for the null stream of `device`.
Stream &resolve(Stream *handle, int device);

// `run` may throw a Failure, which becomes the device's fault.
void add_work(Stream &stream, std::function<void()> run);
void add_marker(Stream &stream, std::function<void()> run);
void add_wait(Stream &stream, Point point);

void run_until(Point point);
void run_all(int device);
// Throw if a stream is being captured, in this context or on HIP anywhere, and spoil that capture.
void refuse_during_capture(int device);
// Throw the first failure of the device's work, if there is one.
void raise_fault(int device, bool then_forget);

}  // namespace streams
}  // namespace sim
