"""Checking and timing."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np

import gpuhal as gh
from benchmarks.cases import Case, floats
from benchmarks.contenders import Contender, Work
from gpuhal import ops

_RUNS_A_ROUND = 3


def in_turn(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return each timer's median. They take turns, so that a noisy spell hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            time.sleep(0.02)  # the last contender's threads may still be spinning
            timer()
            times[name] += (timer() for _ in range(_RUNS_A_ROUND))
    return {name: median(each) for name, each in times.items()}


def _agree(case: Case, got: Any, want: Any) -> bool:
    if case.random:
        limit = 8 / np.sqrt(want.size)
        return np.allclose([got.mean(), got.std()], [want.mean(), want.std()], atol=limit)
    return got.shape == want.shape and np.allclose(got, want, case.tolerance, case.tolerance)


def compare(case: Case, contenders: Sequence[Contender], size: int, rounds: int) -> dict[str, Any]:
    """Check that every contender gives the first one's result, and then time them."""
    inputs, timers, want = case.inputs(size), {}, None
    for contender in contenders:
        if function := contender.function(case):
            placed = {
                k: contender.place(v) if hasattr(v, "shape") else v for k, v in inputs.items()
            }
            work = partial(function, SimpleNamespace(**placed))
            got = contender.fetch(work())
            want = got if want is None else want
            if not _agree(case, got, want):
                raise AssertionError(f"{contender.name} and {contenders[0].name} disagree")
            timers[contender.name] = partial(contender.seconds, work)
    seconds = in_turn(timers, rounds)
    ours, *peers = seconds.values()
    return {
        "name": case.name,
        "seconds": seconds,
        "ratio": min(peers) / ours if peers else None,
        "gb_per_s": case.passes * 4 * size / ours / 1e9,
    }


def gradient_gain(name: str, ours: Contender, size: int, rounds: int) -> float:
    """Return how many times faster a gradient is from the output than from the input."""
    forward, backward = getattr(ops, name), getattr(ops, f"{name}_grad")
    x, dy, out = (gh.asarray(floats(size, seed=seed)) for seed in range(3))
    y = forward(x)
    works = {
        "output": lambda: backward(y, dy, out=out),
        "input": lambda: backward(forward(x, out=out), dy, out=out),
    }
    seconds = in_turn({key: partial(ours.seconds, work) for key, work in works.items()}, rounds)
    return seconds["input"] / seconds["output"]


def host_microseconds(
    stream: gh.Stream, peers: Sequence[Contender], calls: int
) -> dict[str, float]:
    """Return the host's time to issue one small, warm op, leaving out the wait for the device."""
    host = floats(256)
    x, y, mask = gh.asarray(host), gh.asarray(host), gh.asarray(host > 0)
    works: dict[str, tuple[Work, Work]] = {
        "snapshot": (lambda: ops.snapshot(x), stream.synchronize),
        "select": (lambda: ops.select(mask, x, y), stream.synchronize),
        "relu": (lambda: ops.relu(x), stream.synchronize),
        "add_": (lambda: ops.add_(y, x), stream.synchronize),
    }
    for peer in peers:
        if peer.name == "CuPy":
            a = peer.place(host)
            works["CuPy a + a"] = partial(a.__add__, a), a.device.synchronize
    if stream.device.platform == "opencl":
        import pyopencl
        import pyopencl.array

        found = [d for p in pyopencl.get_platforms() for d in p.get_devices()]
        same = next(d for d in found if d.name.strip() == stream.device.name)
        queue = pyopencl.CommandQueue(pyopencl.Context([same]))
        b = pyopencl.array.to_device(queue, host)
        works["pyopencl.array a + a"] = lambda: b + b, queue.finish

    def timer(work: Work, finish: Work) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        seconds = time.perf_counter() - start
        finish()
        return seconds / calls * 1e6

    return in_turn({name: partial(timer, *pair) for name, pair in works.items()}, 5)
