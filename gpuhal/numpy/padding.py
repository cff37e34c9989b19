"""`np.pad`."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.dispatch.numpy_calls import lacking
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import HostArray

_COPYING = ("edge", "reflect", "symmetric", "wrap")
_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean"}


@as_numpy
def pad(
    array: Array, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> Array:
    if mode not in ("constant", "empty", *_COPYING, *_STATISTICS):
        raise lacking(np.pad, f" with mode={mode!r}")
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: constant_values does not go with mode={mode!r}")
    widths = _widths(pad_width, array.ndim)
    constants = _pairs(0 if constant_values is None else constant_values, array.ndim)
    inner = [slice(before, before + n) for (before, _), n in zip(widths, array.shape, strict=True)]
    shape = [own.stop + after for own, (_, after) in zip(inner, widths, strict=True)]
    padded = gh.empty(shape, array.dtype, array.device)
    padded[*inner, ...] = array
    for axis, (before, after) in enumerate(widths):
        # The axes before this one are padded already, so their corners are made from their borders.
        lines = gh.moveaxis(padded[..., *inner[axis + 1 :]], axis, 0)
        middle, extent = lines[inner[axis]], array.shape[axis]
        sides = range(-before, 0), range(extent, extent + after)
        for places, constant in zip(sides, constants[axis], strict=True):
            border = lines[before + places.start : before + places.stop]
            if places and mode == "constant":
                border[...] = constant
            elif places and mode != "empty":
                if not extent:
                    raise ValueError(
                        f"pad: mode={mode!r} cannot extend axis {axis}, which is empty"
                    )
                border[...] = _border(middle, places, mode)
    return padded


def _pairs(given: Any, rank: int) -> HostArray:
    """Return a value for each end of each axis."""
    values = np.asarray(given)
    layout.require_broadcast(values.shape, (rank, 2), "pad: the values for the ends of the axes")
    return np.broadcast_to(values, (rank, 2))


def _widths(given: Any, rank: int) -> list[list[int]]:
    if isinstance(given, dict):
        by_axis = {layout.checked_axis(k, rank, "pad: an axis"): v for k, v in given.items()}
        given = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(rank)]
    pairs = _pairs(given, rank)
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must be integers, got {given!r}")
    if (pairs < 0).any():
        raise ValueError(f"pad: pad_width must not be negative, got {given!r}")
    widths: list[list[int]] = pairs.tolist()
    return widths


def _border(middle: Array, places: range, mode: str) -> Array:
    """Return what a mode puts at places that lie outside the first axis of `middle`."""
    extent = len(middle)
    if mode in _STATISTICS:
        found: Array = getattr(middle, _STATISTICS[mode])(0)
        return found.round() if mode == "mean" and middle.dtype.kind in "iu" else found
    if mode == "edge" or extent == 1:
        return middle[0 if places.start < 0 else -1]
    period = {"wrap": extent, "symmetric": 2 * extent, "reflect": 2 * extent - 2}[mode]
    phases = np.arange(places.start, places.stop) % period
    return middle[np.where(phases < extent, phases, period - phases - (mode == "symmetric"))]
