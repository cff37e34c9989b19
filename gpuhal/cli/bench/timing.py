"""Timing several libraries in turn, by one rule for all of them and for every device."""

import itertools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from gpuhal.cli.bench.case import Work

_SAMPLE_SECONDS = 0.003  # the wait that ends a sample takes under a hundredth of this on a GPU
_MOST_CALLS = 200
_SAMPLES_A_TURN = 3
_SLOW_SECONDS = 0.05
_BUDGET_SECONDS = 1.0
_LEAST_SAMPLES = 3
_NAP_SECONDS, _MOST_NAPS = 0.01, 30


class Timer:
    """Times a batch of calls on the wall clock, taking `works` in rotation.

    A sample ends when the device has finished, so queueing work earns nothing. With `host_only`
    it ends when the last call returns.
    """

    def __init__(
        self, works: Sequence[Work], finish: Callable[[], object], *, host_only: bool = False
    ) -> None:
        self.samples: list[float] = []
        self.estimate = math.inf
        """The seconds of one call and its wait."""
        self._works = itertools.cycle(works)
        self._finish = finish
        self._host_only = host_only

    def batch(self, calls: int) -> tuple[float, float]:
        """Return the seconds a call, until the last has returned and until it has finished."""
        works = list(itertools.islice(self._works, calls))
        start = time.perf_counter()
        for work in works:
            work()
        issued = time.perf_counter()
        self._finish()
        return (issued - start) / calls, (time.perf_counter() - start) / calls

    def calibrate(self, first_call: float | None) -> None:
        """Set `estimate`. A slow call counts as a sample, even the first if it compiled nothing."""
        if first_call is not None and first_call > _BUDGET_SECONDS / 2:
            self.estimate = first_call
        else:
            self.estimate = self.batch(1)[1]
        if self.estimate < _SLOW_SECONDS:
            self.estimate = min(self.estimate, self.batch(1)[1])
        elif not self._host_only:
            self.samples.append(self.estimate)

    def has_had_enough(self) -> bool:
        """Say whether slow work has used its time."""
        return len(self.samples) >= _LEAST_SAMPLES and sum(self.samples) > _BUDGET_SECONDS

    def take_turn(self) -> None:
        """Add samples. Quick work first runs untimed, to wake its threads and fill its caches."""
        calls = min(math.ceil(_SAMPLE_SECONDS / self.estimate), _MOST_CALLS)
        quick = self.estimate < _SLOW_SECONDS
        if quick:
            self.batch(math.ceil(calls / 4))
        for _ in range(_SAMPLES_A_TURN if quick else 1):
            issued, finished = self.batch(calls)
            self.samples.append(issued if self._host_only else finished)

    def figures(self) -> dict[str, float]:
        """Return the median and the quartiles, in seconds."""
        low, median, high = np.percentile(self.samples, [25, 50, 75]).tolist()
        return {"median": median, "low": low, "high": high, "samples": len(self.samples)}


def settle() -> None:
    """Wait until the last library's threads have stopped spinning. OpenBLAS's go on for 0.1 s."""
    for _ in range(_MOST_NAPS):
        before = time.process_time()
        time.sleep(_NAP_SECONDS)
        if time.process_time() - before < _NAP_SECONDS / 4:
            return
