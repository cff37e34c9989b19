#include "simt.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>

#include "access.h"
#include "fiber.h"

#pragma GCC visibility push(default)
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

namespace sim::simt {
namespace {

enum class State { ready, at_shuffle, at_barrier, finished };

struct Thread {
    uint3 id;
    State state;
    int site;  // of its barrier
    const char *where;
    unsigned mask, source;  // of its shuffle
    unsigned long long offered, received;
};

const Launch *launch;
Thread threads[gpu::max_group_size];
unsigned group_size, current;
auto &failure = *new std::optional<Failure>;

// Each launch tosses for the order of its groups, and each group for that of its threads. Plain
// alternation would give the same order every time to an op that makes two launches.
std::mt19937 coin;
bool backward;

uint64_t in_order(uint64_t i, uint64_t count, bool reverse) { return reverse ? count - 1 - i : i; }

uint3 coordinates(uint64_t i, uint3 extent) {
    return {unsigned(i % extent.x), unsigned(i / extent.x % extent.y),
            unsigned(i / extent.x / extent.y)};
}

void select_thread(unsigned number) { threadIdx = threads[current = number].id; }

void run_kernel() { launch->function.kernel->run_thread(launch->arguments.pointers); }

void resume(unsigned index) {
    fiber::resume(index);
    if (failure) throw *failure;
}

void pause_in(State state) {
    threads[current].state = state;
    fiber::suspend();
}

// Threads that never wait for each other need no stacks of their own.
void run_independent_threads() {
    fiber::prepare(0, [] {
        for (unsigned i = 0; i < group_size; ++i) {
            select_thread(in_order(i, group_size, backward));
            run_kernel();
        }
        fiber::suspend();
    });
    resume(0);
}

// On CUDA a lane's mask names the lanes that shuffle with it. Say whether they have all arrived.
bool mask_is_met(const Thread *warp, unsigned lanes, unsigned lane) {
    const unsigned mask = warp[lane].mask;
    bool met = mask >> lane & 1;
    for (unsigned other = 0; met && other < gpu::warp_size; ++other) {
        if (mask >> other & 1)
            met =
                other < lanes && warp[other].state == State::at_shuffle && warp[other].mask == mask;
    }
    return met;
}

// Complete the shuffles that a warp's lanes wait in, and say whether there were any.
bool exchange(Thread *warp, unsigned lanes) {
    uint64_t waiting = 0, released = 0;
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if (warp[lane].state != State::at_shuffle) continue;
        waiting |= 1ull << lane;
        if (!gpu::is_cuda) released = waiting;
        else if (!(released >> lane & 1) && mask_is_met(warp, lanes, lane))
            released |= warp[lane].mask;
    }
    if (waiting && !released) {
        throw Failure{launch_failure,
                      format("a shuffle's mask is %#x, but the lanes that make it are %#lx",
                             warp[__builtin_ctzll(waiting)].mask, waiting)};
    }
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if (!(released >> lane & 1)) continue;
        Thread &thread = warp[lane];
        const uint64_t callers = gpu::is_cuda ? thread.mask : released;
        if (thread.source == every_lane) {
            thread.received = 0;
            for (unsigned other = 0; other < lanes; ++other)
                thread.received |= (callers >> other & warp[other].offered & 1) << other;
        } else {
            const bool defined = callers >> thread.source & 1;
            thread.received = defined ? warp[thread.source].offered : gpu::poison * (~0ull / 255);
        }
        thread.state = State::ready;
    }
    return waiting;
}

// A warp runs as far ahead of the others as it can: to a barrier or to its end.
void run_warp(unsigned first) {
    const unsigned lanes = std::min(gpu::warp_size, group_size - first);
    do {
        for (unsigned i = 0; i < lanes; ++i) {
            select_thread(first + in_order(i, lanes, backward));
            if (threads[current].state == State::ready) resume(current);
        }
    } while (exchange(threads + first, lanes));
}

std::string whereabouts(const Thread &thread) {
    if (thread.state == State::finished) return format("thread %td has ended", &thread - threads);
    return format("thread %td waits at %s", &thread - threads, thread.where);
}

// Let the group past the barrier that it has reached, or return false if it has ended.
bool pass_barrier() {
    const Thread &first = threads[0];
    const bool ended = first.state == State::finished;
    for (unsigned i = 1; i < group_size; ++i) {
        if (threads[i].state != first.state || (!ended && threads[i].site != first.site)) {
            throw Failure{launch_failure, "divergent barrier: " + whereabouts(first) + ", but " +
                                              whereabouts(threads[i])};
        }
    }
    for (unsigned i = 0; i < group_size; ++i) threads[i].state = State::ready;
    access::begin_phase();
    return !ended;
}

void run_cooperating_threads() {
    for (unsigned i = 0; i < group_size; ++i) {
        threads[i].state = State::ready;
        fiber::prepare(i, [] {
            run_kernel();
            pause_in(State::finished);
        });
    }
    const unsigned warps = (group_size + gpu::warp_size - 1) / gpu::warp_size;
    do {
        for (unsigned i = 0; i < warps; ++i)
            run_warp(in_order(i, warps, backward) * gpu::warp_size);
    } while (pass_barrier());
}

void run_groups() {
    const Kernel &kernel = *launch->function.kernel;
    const uint64_t groups = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
    const bool last_group_first = coin() & 1;
    for (uint64_t i = 0; i < groups; ++i) {
        blockIdx = coordinates(in_order(i, groups, last_group_first), gridDim);
        backward = coin() & 1;
        std::memset(kernel.shared_begin, gpu::poison, kernel.shared_bytes());
        std::memset(sim_dynamic_shared, gpu::poison, launch->dynamic_shared_bytes);
        access::begin_phase();
        if (launch->function.module->cooperative) run_cooperating_threads();
        else run_independent_threads();
    }
}

}  // namespace

void run(const Launch &given) {
    const char *name = given.function.name.c_str();
    if (!given.function.module->library)
        throw Failure{illegal_address, format("%s was unloaded before its launch had ended", name)};
    launch = &given;
    gridDim = given.grid;
    blockDim = given.block;
    group_size = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned i = 0; i < group_size; ++i) threads[i].id = coordinates(i, blockDim);
    failure.reset();
    access::begin_launch(given);
    try {
        run_groups();
    } catch (Failure &found) {
        found.detail.insert(
            0, format("in %s, group (%u, %u, %u): ", name, blockIdx.x, blockIdx.y, blockIdx.z));
        throw;
    }
}

unsigned thread_number() { return current; }

void fault(Status status, std::string detail) {
    failure = Failure{status, std::move(detail.insert(0, format("thread %u ", current)))};
    for (;;) fiber::suspend();  // an exception could not leave the fiber's stack
}

SIM_API void sim_barrier(int site, const char *where) {
    threads[current].site = site;
    threads[current].where = where;
    pause_in(State::at_barrier);
}

SIM_API unsigned long long sim_shuffle(unsigned mask, unsigned long long value, unsigned source) {
    Thread &thread = threads[current];
    thread.mask = mask;
    thread.offered = value;
    thread.source = source;
    pause_in(State::at_shuffle);
    return thread.received;
}

}  // namespace sim::simt
