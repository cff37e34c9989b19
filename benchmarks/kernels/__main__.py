"""Time Python kernels beside the same in the dialect, and on a CPU beside Numba and Warp.

On an OpenCL device, also time unchanged OpenCL C beside PyOpenCL's own launch of it.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import gpuhal as gh
from benchmarks.kernels import ours, unchanged
from gpuhal.cli.bench.timing import Timer, settle

LEAST_OF_DIALECT, LEAST_OF_PEERS = 0.9, 1.0
"""The targets for the other's time over ours."""

Contender = tuple[ours.Kernels, Callable[[Any], Any]]


def inputs(side: int) -> dict[str, tuple[Any, ...]]:
    """Return each kernel's arguments, for a grid of this side."""
    random, count = np.random.default_rng(0), side * side
    grid = random.random((side, side), "float32")
    return {
        "stencil": (np.zeros_like(grid), grid),
        "n_body": (np.zeros((side, 3), "float32"), random.random((side, 4), "float32")),
        "mandelbrot": (np.zeros((side // 4,) * 2, "int32"), np.float32(10 / side)),
        "deposit": (
            np.zeros(side, "float32"),
            grid.ravel() * (side - 1),
            np.ones(count, "float32"),
        ),
    }


def contenders(checks: bool, peers: list[str]) -> dict[str, Contender]:
    """Return ours first. The dialect checks nothing in either case."""
    found: dict[str, Contender] = {
        "python": (ours.in_python(checks), gh.asarray),
        "dialect": (ours.in_the_dialect(), gh.asarray),
    }
    for name in peers:
        try:
            found[name] = import_module(f"benchmarks.kernels.with_{name}").kernels(checks)
        except ImportError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    return found


def measure(name: str, given: tuple[Any, ...], others: dict[str, Contender], turns: int) -> Any:
    """Return each contender's median seconds, having compared its result with ours."""
    timers, results = {}, []
    for label, (kernels, take) in others.items():
        arguments = [take(each) if isinstance(each, np.ndarray) else each for each in given]
        kernels[name](*arguments)
        out = arguments[0]
        results.append(np.array(out if isinstance(out, np.ndarray) else out.numpy()))
        # Warp fuses multiplications and additions, which moves a few points at the set's edge.
        if np.isclose(results[-1], results[0], rtol=1e-3, atol=1e-2).mean() < 0.99:
            raise AssertionError(f"{name}: the result of {label} differs from ours")
        timers[label] = Timer([partial(kernels[name], *arguments)], gh.device().synchronize)
    return medians(timers, turns)


def medians(timers: dict[str, Timer], turns: int) -> dict[str, float]:
    """Return each timer's median seconds. They take turns, so that all meet the same noise."""
    for timer in timers.values():
        timer.calibrate(None)
    for _ in range(turns):
        for timer in timers.values():
            if not timer.has_had_enough():
                settle()
                timer.take_turn()
    return {label: timer.figures()["median"] for label, timer in timers.items()}


def main(arguments: list[str] | None = None) -> None:
    """Print a row for each kernel, with and without checks."""
    parser = argparse.ArgumentParser("python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("--side", type=int, default=2048, help="of the stencil's grid")
    parser.add_argument("--turns", type=int, default=7)
    names = [*inputs(4), "unchanged"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="*", choices=["numba", "warp"])
    options = parser.parse_args(arguments)
    usual = ["numba", "warp"] if gh.device().capabilities.kind == "cpu" else []
    given = inputs(options.side)
    if "unchanged" in options.only and gh.device().platform == "opencl":
        for name, timers in unchanged.timers(options.side):
            own, other = medians(timers, options.turns).values()
            times = f"gpuhal {1e3 * own:.3f} ms, pyopencl {1e3 * other:.3f} ms"
            print(f"{name}, unchanged OpenCL C: {times}; {_verdict(other / own, 'PyOpenCL', 1)}")
    chosen = [name for name in options.only if name in given]
    for checks in (False, True) if chosen else ():
        others = contenders(checks, usual if options.peers is None else options.peers)
        for name in chosen:
            seconds = measure(name, given[name], others, options.turns)
            times = ", ".join(f"{label} {1e3 * each:.2f} ms" for label, each in seconds.items())
            own, dialect, *peers = seconds.values()
            ratios = [_verdict(dialect / own, "the dialect", 0 if checks else LEAST_OF_DIALECT)]
            ratios += [_verdict(min(peers) / own, "the peers", LEAST_OF_PEERS)] if peers else []
            print(f"{name}, {'' if checks else 'un'}checked: {times}; {', '.join(ratios)}")


def _verdict(ratio: float, other: str, target: float) -> str:
    return f"{ratio:.2f}x {other}" + f" (below {target}x)" * (ratio < target)


if __name__ == "__main__":
    main()
