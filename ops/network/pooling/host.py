"""Pooling on the host, computed in float64, one tap of all the windows at a time."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from gpuhal.ops.network.pooling.windows import Slide, Windows
from gpuhal.runtime.dtypes import HostArray

_Key = tuple[slice, ...]


def _along(slide: Slide) -> Iterator[tuple[slice, slice]]:
    for shift in range(-slide.padding, slide.taps - slide.padding):
        first = max(-(shift // slide.stride), 0)
        stop = min((slide.extent - 1 - shift) // slide.stride + 1, slide.positions)
        if first < stop:
            start, end = (position * slide.stride + shift for position in (first, stop))
            yield slice(first, stop), slice(start, end, slide.stride)


def _taps(windows: Windows) -> Iterator[tuple[_Key, _Key]]:
    """Yield for each tap the windows in which it is not padding, and where it lies in the input."""
    whole = (slice(None),) * len(windows.before)
    for pairs in product(*map(_along, windows.slides)):
        positions, places = zip(*pairs, strict=True)
        yield whole + positions, whole + places


def _counts(windows: Windows) -> Any:
    counts: Any = np.ones(())
    for slide in windows.slides:
        starts = np.arange(slide.positions) * slide.stride
        own = np.minimum(slide.taps, slide.extent + 2 * slide.padding - starts)
        counts = np.multiply.outer(counts, own)
    return counts.reshape(counts.shape + (1,) * len(windows.after))


def _winners(x: HostArray, windows: Windows) -> tuple[HostArray, HostArray]:
    """Return each window's greatest value, and the number of its tap."""
    best, winners = np.zeros(windows.shape), np.full(windows.shape, -1)
    for number, (positions, places) in enumerate(_taps(windows)):
        values = x[places].astype(np.float64)
        wins = (values > best[positions]) | np.isnan(values) | (winners[positions] < 0)
        np.copyto(best[positions], values, where=wins)
        winners[positions][wins] = number
    return best, winners


def forward(y: HostArray, x: HostArray, *, windows: Windows, greatest: bool) -> None:
    """See `native.forward`."""
    if greatest:
        y[...] = _winners(x, windows)[0]
        return
    sums = np.zeros(y.shape)
    for positions, places in _taps(windows):
        sums[positions] += x[places].astype(np.float64)
    y[...] = sums / _counts(windows)


def gradient(dx: HostArray, dy: HostArray, x: HostArray | None, *, windows: Windows) -> None:
    """See `native.gradient`."""
    sums, shares = np.zeros(dx.shape), dy.astype(np.float64)
    winners = None if x is None else _winners(x, windows)[1]
    if winners is None:
        shares /= _counts(windows)
    for number, (positions, places) in enumerate(_taps(windows)):
        chosen = winners is None or winners[positions] == number
        sums[places] += np.where(chosen, shares[positions], 0)
    dx[...] = sums
