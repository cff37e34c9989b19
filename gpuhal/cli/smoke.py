"""`gpuhal smoke`. Each check compares the current device with NumPy or a published value.

Each compiles few kernels, since the whole run is to be quick from a cold cache.
"""

import os
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.reports import describe
from gpuhal.kernels import background
from gpuhal.runtime.dtypes import HostArray


class WrongResultError(Exception):
    """The device disagrees with a reference, or two libraries with each other."""


def run(spec: str | None, show_progress: Callable[[str], None]) -> dict[str, Any]:
    """Run every check on the device asked for, or else on each."""
    named = spec is not None or os.environ.get("GPUHAL_DEVICE")
    devices = [gh.device(spec)] if named else gh.devices() or [gh.device()]
    reports = [_check_device(device, show_progress) for device in devices]
    return {"passed": all(report["passed"] for report in reports), "devices": reports}


def _check_device(device: gh.Device, show_progress: Callable[[str], None]) -> dict[str, Any]:
    results: list[dict[str, Any]] = []
    figures: dict[str, float] = {}
    with device, gh.emulation("error"):
        for name, check in CHECKS.items():
            show_progress(f"{device.spec} [{len(results) + 1}/{len(CHECKS)}] {name}")
            start, problem = time.perf_counter(), None
            try:
                figures |= check() or {}
                device.synchronize()
            except Exception as error:
                problem = f"{type(error).__name__}: {str(error).strip()}"
            seconds = round(time.perf_counter() - start, 3)
            results.append(
                {"name": name, "passed": not problem, "seconds": seconds, "error": problem}
            )
    passed = all(result["passed"] for result in results)
    return describe(device) | {"passed": passed, "checks": results} | figures


def _values(*shape: int) -> HostArray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise WrongResultError(problem)


def _expect(got: gh.Array | HostArray, want: ArrayLike, tolerance: float = 0) -> None:
    values, reference = np.asarray(got), np.asarray(want)
    _require(values.shape == reference.shape, f"shape {values.shape} should be {reference.shape}")
    wrong = np.count_nonzero(~np.isclose(values, reference, tolerance, tolerance))
    _require(not wrong, f"{wrong} of {values.size} values differ from the host's")


def _memory() -> None:
    memory, host = gh.device().memory, _values(1024)
    before = memory.used
    x = gh.asarray(host)
    _expect(x, host)
    _require(memory.used - before == host.nbytes, "the pool did not count an allocation")
    del x
    _require(memory.used == before, "the pool did not get a block back")


def _streams() -> None:
    host, x = _values(5000), gh.empty(5000, "float32")
    with gh.Stream():
        x.upload(host)
    with gh.Stream():
        y = ops.snapshot(x)
    _expect(y, host)


def _events() -> None:
    host, landing = _values(5000), gh.pinned_empty(5000, "float32")
    with gh.Stream() as stream:
        start = stream.record()
        end = gh.asarray(host).download(landing)
    _require(end.seconds_since(start) >= 0 and end.done, "the events are out of order")
    _expect(landing, host)


def _user_kernel() -> None:
    axpy = gh.Kernel("""
    HAL_KERNEL void axpy(HAL_GLOBAL T *y, HAL_GLOBAL const T *x, T a, i64 n) {
        HAL_FOR(i, n) { y[i] += a * x[i]; }
    }""")
    start, x = _values(2, 5000)
    y = gh.asarray(start)
    axpy(y, x, 0.1, y.size, size=y.size)
    _expect(y, start + np.float32(0.1) * x)


def _select() -> None:
    x, y = _values(2, 5000)
    _expect(ops.select(x > y, x, y), np.maximum(x, y))


def _slices() -> None:
    host = _values(70, 50)
    view = ops.strided_slice(host, [1, 49], [70, 0], [3, -2])
    _expect(ops.snapshot(view), host[1:70:3, 49:0:-2])


def _gather() -> None:
    host, indices = _values(70, 8), np.arange(-70, 70, 3)
    _expect(ops.gather(host, indices), host[indices])
    try:
        ops.gather(host, [70]).numpy()
    except IndexError:
        return
    raise WrongResultError("an index out of range went unreported")


def _scatter() -> None:
    want, updates = _values(300, 8), _values(3000, 8)
    indices = np.random.default_rng(0).integers(0, 300, 3000)
    got = ops.scatter(gh.asarray(want), indices, updates, op="add")
    np.add.at(want, indices, updates)
    _expect(got, want)


def _lists() -> None:
    host = _values(20, 8)
    _expect(ops.TensorList.from_array(host).gather([7, 3, -1]), host[[7, 3, -1]])


def _random() -> None:
    published = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])  # Philox, from zeros
    _expect(
        gh.random.Generator.from_state(key=0, counter=0).uniform(4), (published & 2**23 - 1) / 2**23
    )


def _adam() -> None:
    start, grad = _values(2, 5000)
    var, m, v = gh.asarray(start), gh.asarray(0 * start), gh.asarray(0 * start)
    ops.apply_adam(var, m, v, grad, lr=0.1, step=1, epsilon=0)
    _expect(var, start - 0.1 * np.sign(grad), 1e-6)


def _batch_norm() -> None:
    host = _values(8, 4, 64) + 100
    exact = host.astype(np.float64)
    want = (exact - exact.mean((0, 2), keepdims=True)) / exact.std((0, 2), keepdims=True)
    _expect(ops.batch_norm_training(host, [1] * 4, [0] * 4, epsilon=0).y, want, 1e-5)


def _activations() -> None:
    host = _values(5000)
    _expect(ops.tanh(host), np.tanh(host.astype(np.float64)), 1e-6)


def _in_place() -> None:
    x, y = _values(2, 5000)
    _expect(ops.add_(gh.asarray(x), y, alpha=2), x + 2 * y)


def _seconds(work: Callable[[], object], *, wait: bool) -> float:
    """Return the median of up to 200 runs, stopping early on a slow device."""
    device, times = gh.device(), list[float]()
    work()
    device.synchronize()
    while len(times) < 3 or (len(times) < 200 and sum(times) < 0.2):
        start = time.perf_counter()
        work()
        if wait:
            device.synchronize()
        times.append(time.perf_counter() - start)
    return median(times)


def _bandwidth() -> dict[str, float]:
    limits = gh.device().capabilities
    nbytes = min(max(4 * limits.cache_bytes, 16 << 20), limits.memory_bytes // 16, 256 << 20)
    x = gh.asarray(np.ones(nbytes // 4, "float32"))
    y = gh.empty(x.shape, x.dtype)
    with background.using("wait"):  # for the tuned copy alone, unlike `finish_compiling`
        seconds = _seconds(lambda: ops.snapshot(x, out=y), wait=True)
    _expect(y[-4:], np.ones(4))
    return {"copy_gb_per_s": 2 * x.nbytes / seconds / 1e9}


def _latency() -> dict[str, float]:
    x, y = gh.asarray(_values(16)), gh.empty(16, "float32")
    launch, trip = (_seconds(lambda: ops.snapshot(x, out=y), wait=w) for w in (False, True))
    return {"launch_us": launch * 1e6, "round_trip_us": trip * 1e6}


CHECKS: dict[str, Callable[[], dict[str, float] | None]] = {
    "memory": _memory,
    "streams": _streams,
    "events": _events,
    "user kernel": _user_kernel,
    "select": _select,
    "snapshot and slices": _slices,
    "gather": _gather,
    "scatter": _scatter,
    "lists": _lists,
    "random": _random,
    "adam": _adam,
    "batch norm": _batch_norm,
    "activations": _activations,
    "in-place ops": _in_place,
    "copy bandwidth": _bandwidth,
    "launch latency": _latency,
}
