"""The libraries that are timed: how each takes data, gives it back, and measures itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import gpuhal as gh
from benchmarks.cases import Case

Work = Callable[[], Any]


@dataclass(frozen=True)
class Contender:
    name: str
    version: str
    place: Callable[[Any], Any]
    """Copies a host array to the contender, in the same order of axes in memory."""
    fetch: Callable[[Any], Any]
    seconds: Callable[[Work], float]
    function: Callable[[Case], Callable[..., Any] | None]


def _wall_clock(work: Work, finish: Work = lambda: None) -> float:
    start = time.perf_counter()
    work()
    finish()
    return time.perf_counter() - start


def _between_events(record: Work, elapsed: Callable[[Any, Any], float], work: Work) -> float:
    work()  # keeps the device busy, so that the host's time for the next call is not counted
    start = record()
    work()
    return elapsed(start, record())


def ours(stream: gh.Stream) -> Contender:
    """gpuhal, on the stream that is current."""

    def place(host: Any) -> gh.Array:
        order = np.argsort([-stride for stride in host.strides], kind="stable")
        return gh.permute_dims(gh.asarray(host.transpose(order)), np.argsort(order))

    seconds = partial(_between_events, stream.record, lambda start, end: end.seconds_since(start))
    if stream.device.capabilities.kind == "cpu":
        seconds = partial(_wall_clock, finish=stream.synchronize)
    return Contender("gpuhal", gh.__version__, place, gh.Array.numpy, seconds, lambda c: c.ours)


def _copy(host: Any) -> Any:
    return host.copy(order="K")


def numpy() -> Contender:
    def function(case: Case) -> Any:
        return case.numpy and partial(case.numpy, np)

    return Contender("NumPy", np.__version__, _copy, np.asarray, _wall_clock, function)


def cupy() -> Contender:
    import cupy

    def record() -> Any:
        event = cupy.cuda.Event()
        event.record()
        return event

    def elapsed(start: Any, end: Any) -> float:
        end.synchronize()
        return cupy.cuda.get_elapsed_time(start, end) / 1000

    def place(host: Any) -> Any:
        order = np.argsort([-stride for stride in host.strides], kind="stable")
        return cupy.asarray(host.transpose(order)).transpose(np.argsort(order).tolist())

    def function(case: Case) -> Any:
        return None if case.deterministic else case.numpy and partial(case.numpy, cupy)

    seconds = partial(_between_events, record, elapsed)
    return Contender("CuPy", cupy.__version__, place, cupy.asnumpy, seconds, function)


def pytorch(*, on_gpu: bool) -> Contender:
    import torch

    def record() -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def elapsed(start: Any, end: Any) -> float:
        end.synchronize()
        return start.elapsed_time(end) / 1000

    def place(host: Any) -> Any:
        # NumPy's memory has huge pages, as ours has, and PyTorch's own has not.
        return torch.from_numpy(_copy(host)).to("cuda" if on_gpu else "cpu")

    def function(case: Case) -> Any:
        torch.use_deterministic_algorithms(on_gpu and case.deterministic)
        return case.torch and partial(case.torch, torch)

    seconds = partial(_between_events, record, elapsed) if on_gpu else _wall_clock
    return Contender(
        "PyTorch", torch.__version__, place, lambda x: x.cpu().numpy(), seconds, function
    )
