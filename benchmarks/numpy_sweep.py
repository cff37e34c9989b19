"""Time each function of `gpuhal.numpy` beside NumPy's, at two sizes, with its peak memory.

The calls are in `benchmarks/numpy_calls`, and docs/performance.md has the method.
"""

import argparse
import json
import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from math import isqrt
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import gpuhal as gh
import gpuhal.numpy
from benchmarks import allocator, numpy_calls, results
from benchmarks.numpy_calls import INPUTS, Call
from gpuhal.cli.bench.measure import describe
from gpuhal.cli.bench.timing import Timer, settle
from gpuhal.cli.smoke import WrongResultError
from gpuhal.kernels import background

LEAST_RATIO = 0.5
"""The target for NumPy's time over ours."""
_NOISE = 1.5  # how much faster than NumPy's a time may grow before that counts
_ROUNDING = 1.25  # the same for memory, which the pool rounds up
_LEAST_SECONDS = 1e-3  # a call that is quicker in both libraries makes only views or metadata
_LEAST_BYTES = 1 << 20
_HEAP_BYTES_AN_ELEMENT = 128


@dataclass(frozen=True)
class Cost:
    """What one library spends on one call."""

    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Row:
    """A call's costs, at a tenth of the size and then at the size."""

    code: str
    ours: list[Cost]
    numpys: list[Cost]

    @property
    def ratio(self) -> float:
        """NumPy's time over ours, at the full size."""
        return self.numpys[-1].seconds / self.ours[-1].seconds

    def growth(self, field: str, floor: float) -> tuple[float, float]:
        """Return how many times a cost grows for us and for NumPy, counted from `floor` up."""
        ours, numpys = (
            max(getattr(large, field), floor) / max(getattr(small, field), floor)
            for small, large in (self.ours, self.numpys)
        )
        return ours, numpys

    def misses(self) -> Iterator[str]:
        """Yield the targets that it misses."""
        if self.ratio < LEAST_RATIO and self.ours[-1].seconds > _LEAST_SECONDS:
            yield "slow"
        ours, numpys = self.growth("seconds", _LEAST_SECONDS / 10)
        if ours > _NOISE * numpys and self.ours[-1].seconds > _LEAST_SECONDS:
            yield "time grows"
        ours, numpys = self.growth("peak_bytes", _LEAST_BYTES)
        if ours > _ROUNDING * numpys and self.ours[-1].peak_bytes > self.numpys[-1].peak_bytes:
            yield "memory grows"

    def cells(self) -> list[str]:
        """Return its line of the table."""
        both = self.ours[-1], self.numpys[-1]
        return [
            f"`{self.code}`".replace("|", r"\|"),
            ", ".join(self.misses()),
            *(f"{each.seconds * 1e3:.2f}" for each in both),
            f"{self.ratio:.2f}x",
            "{:.0f}x / {:.0f}x".format(*self.growth("seconds", 1e-9)),
            " / ".join(f"{each.peak_bytes / 2**20:.0f}" for each in both),
            "{:.0f}x / {:.0f}x".format(*self.growth("peak_bytes", _LEAST_BYTES)),
        ]


def uncovered() -> list[str]:
    """Return the functions that no call uses under any of their names, and that have no excuse."""
    calls = [call for family in numpy_calls.families().values() for call in family]
    known = numpy_calls.not_timed().union(*(call.functions() for call in calls))
    numpys = {name: vars(np).get(name) for name in gpuhal.numpy.__all__}
    for part in "linalg", "fft":
        module = getattr(np, part)
        numpys |= {f"{part}.{name}": getattr(module, name) for name in module.__all__}
    aliases = {id(numpys.get(name)) for name in known}
    return [
        name
        for name, theirs in numpys.items()
        if isinstance(theirs, np.ufunc | type(np.sum)) and id(theirs) not in aliases
    ]


@lru_cache(8)
def _input(name: str, n: int) -> Any:
    return INPUTS[name](np.random.default_rng(list(name.encode())), n)


def _scope(call: Call, n: int, library: Any) -> dict[str, Any]:
    """Return a call's variables. The arrays are the library's own copies, so it may write them."""
    arrays = {name: library.array(_input(name, n)) for name in call.variables() & INPUTS.keys()}
    return arrays | {"np": library, "n": n, "side": isqrt(n)}


def _each_array(function: Callable[[gh.Array], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_each_array(function, each) for each in value]
    return function(value) if isinstance(value, gh.Array) else value


def _launched(work: Callable[[], Any]) -> Any:
    """Run work whose results may be pending, and keep those until they have been launched."""
    found = work()
    _each_array(lambda x: x._view.settle(), found)
    return found


def require_agreement(ours: Any, numpys: Any) -> None:
    """Compare results on the host. Floats must agree in half their digits, of a typical value."""
    if isinstance(numpys, list | tuple):
        if len(ours) != len(numpys):
            raise WrongResultError(f"it gives {len(ours)} results, and NumPy {len(numpys)}")
        for pair in zip(ours, numpys, strict=True):
            require_agreement(*pair)
        return
    got, want = np.asarray(ours), np.asarray(numpys)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise WrongResultError(
            f"it gives {got.shape} of {got.dtype}, not {want.shape} {want.dtype}"
        )
    if np.array_equal(got, want):
        return
    if want.dtype.kind in "fc":
        error = np.finfo(want.dtype).eps ** 0.5
        sample = abs(want.flat[:: max(want.size // 1000, 1)])
        typical = np.median(finite) if (finite := sample[np.isfinite(sample)]).size else 0
        if np.allclose(got, want, error, error * typical, equal_nan=True):
            return
    raise WrongResultError("its values differ from NumPy's")


def _measure(call: Call, n: int, rounds: int) -> tuple[Cost, Cost]:
    """Check one call at one size, and return our cost and NumPy's."""
    device, missing = gh.device(), -1
    while missing != (missing := background.counts.missing):  # until it has the tuned kernels
        _launched(call.bound(_scope(call, n, gpuhal.numpy)))
        gh.finish_compiling()
    ours = partial(_launched, call.bound(_scope(call, n, gpuhal.numpy)))
    numpys = call.bound(_scope(call, n, np))

    device.synchronize()
    before = device.memory.used
    device.memory.reset_peak()
    got = ours()
    peaks = [device.memory.peak - before]
    got = _each_array(gh.Array.numpy, got)
    tracemalloc.start()
    try:
        want = numpys()
        peaks.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    require_agreement(*(eval(call.check, {"np": np, "n": n, "result": x}) for x in (got, want)))
    del got, want

    timers = Timer([ours], device.synchronize), Timer([numpys], lambda: None)
    for turn in range(rounds + 1):
        for timer in timers:
            settle()
            if not turn:
                timer.calibrate(None)
            elif sum(timer.samples) < rounds / 5:  # a slow call is timed only once a round
                timer.take_turn()
    first, second = (Cost(t.figures()["median"], p) for t, p in zip(timers, peaks, strict=True))
    return first, second


def _report(rows: Sequence[Row], failures: Sequence[str], size: int) -> Iterator[str]:
    headings = "Call", "Misses", "gpuhal, ms", "NumPy, ms", "Speed"
    pairs = "Growth of time", "Peak, MiB", "Growth of memory"
    title = f"10^{size} elements on {gh.device().name}; each pair is gpuhal's and NumPy's"
    yield from results.table(title, (*headings, *pairs), [row.cells() for row in rows], 2)
    if ratios := [row.ratio for row in rows if row.ours[-1].seconds > _LEAST_SECONDS]:
        yield f"\nCalls of over 1 ms: {geometric_mean(ratios):.2f}x NumPy by the geometric mean."
    yield f"\n{sum(any(row.misses()) for row in rows)} of {len(rows)} calls miss a target."
    if failures:
        yield "\n## Failures\n"
        yield from (f"- {each}" for each in failures)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.numpy_sweep", description=__doc__)
    add: Any = parser.add_argument
    add("--device", metavar="SPEC")
    add("--only", nargs="+", default=[], metavar="NAME", help="families or functions")
    add("--log10-size", type=int, default=7, choices=range(3, 10), help="default: 7")
    add("--rounds", type=int, default=1, metavar="N", help="turns each (default: 1)")
    add("--plain-malloc", action="store_true", help="let NumPy pay for fresh pages")
    add("--json", type=Path, metavar="FILE", help="rewritten after each row")
    add("--uncovered", action="store_true", help="only list the functions that have no call")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 if a call fails or is wrong. A missed target is a finding, not a failure."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.uncovered:
        print(*uncovered())
        return 0
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    families = numpy_calls.families().items()
    named = [(call, {family, *call.functions()}) for family, calls in families for call in calls]
    if unknown := set(options.only).difference(*(names for _, names in named)):
        parser.error(f"--only: no call or family is named {', '.join(sorted(unknown))}")
    size = 10**options.log10_size
    if not options.plain_malloc:
        allocator.keep_freed_memory(_HEAP_BYTES_AN_ELEMENT * size)
    rows, failures = [], []
    with gh.device(options.device), warnings.catch_warnings(action="ignore"):
        for call, names in named:
            if options.only and names.isdisjoint(options.only):
                continue
            try:
                sizes = [max(n // call.divisor, 100) for n in (size // 10, size)]
                costs = [_measure(call, n, options.rounds) for n in sizes]
            except Exception as error:
                failures.append(f"`{call.code}`: {describe(error)}")
                print(failures[-1], file=sys.stderr)
                continue
            rows.append(Row(call.code, *map(list, zip(*costs, strict=True))))
            print(" | ".join(rows[-1].cells()), file=sys.stderr)
            if options.json:
                options.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
        print("\n".join(_report(rows, failures, options.log10_size)))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
