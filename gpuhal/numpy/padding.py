"""`np.pad`."""

from collections.abc import Callable
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.numpy.ranges import linspace
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import HostArray

_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}
# Each mode's keyword, with its default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "constant": {"constant_values": 0},
    "linear_ramp": {"end_values": 0},
    **{mode: {"stat_length": None} for mode in _STATISTICS},
    **{mode: {"reflect_type": "even"} for mode in ("reflect", "symmetric")},
    **{mode: {} for mode in ("edge", "wrap", "empty")},
}


@as_numpy
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    x = on_common_device("pad", array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _by_function(x, widths, mode, kwargs)
    operands.choice(mode, tuple(_OPTIONS), "pad: mode")
    if unknown := kwargs.keys() - _OPTIONS[mode].keys():
        raise ValueError(f"pad: {min(unknown)} does not go with mode={mode!r}")
    options = _pairs(next(iter((_OPTIONS[mode] | kwargs).values()), None), x.ndim)
    inner = [slice(before, before + n) for (before, _), n in zip(widths, x.shape, strict=True)]
    shape = [own.stop + after for own, (_, after) in zip(inner, widths, strict=True)]
    padded = gh.empty(shape, x.dtype, x.device)
    padded[*inner, ...] = x
    for axis, own in enumerate(inner if mode != "empty" else ()):
        # The axes before this one are padded already, so their corners are made from their borders.
        lines = gh.moveaxis(padded[..., *inner[axis + 1 :]], axis, 0)
        # Seen backwards, the border in front is one more that follows the elements.
        sides = (lines[: own.start][::-1], lines[own][::-1]), (lines[own.stop :], lines[own])
        for (border, middle), option in zip(sides, options[axis], strict=True):
            if len(border):
                if not len(middle) and mode != "constant":
                    raise ValueError(
                        f"pad: mode={mode!r} cannot extend axis {axis}, which is empty"
                    )
                border[...] = _following(middle, len(border), mode, option)
    return padded


def _by_function(
    x: Array, widths: list[list[int]], fill: Callable[..., Any], options: dict[str, Any]
) -> Array:
    padded = pad(x, widths)
    for axis, ends in enumerate(widths):
        lines = gh.moveaxis(padded, axis, -1)
        for place in np.ndindex(lines.shape[:-1]):
            fill(lines[*place, ...], tuple(ends), axis, options)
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


def _following(middle: Array, width: int, mode: str, option: Any) -> Any:
    """Return what a mode puts after the first axis of `middle`."""
    if mode == "constant":
        return option
    if mode == "linear_ramp":
        return linspace(option, middle[-1], width, False, dtype=middle.dtype)[::-1]
    if mode in _STATISTICS:
        if option is not None and option < 1:
            raise ValueError(f"pad: stat_length must be positive, got {option}")
        nearest = middle if option is None else middle[-round(option) :]
        found = FUNCTIONS[f"numpy.{_STATISTICS[mode]}"](nearest, 0)
        return found.round() if middle.dtype.kind in "iu" else found
    if mode in ("reflect", "symmetric"):
        operands.choice(option, ("even", "odd"), "pad: reflect_type")
    if mode == "edge" or len(middle) == 1:
        return middle[-1]
    if mode == "wrap":
        return middle[np.arange(width) % len(middle)]
    return _mirrored(middle, width, repeats_edge=mode == "symmetric", odd=option == "odd")


def _mirrored(middle: Array, width: int, *, repeats_edge: bool, odd: bool) -> Array:
    """Return the mirror images that follow `middle`. Odd ones are also turned about the edge."""
    extent = len(middle)
    period = 2 * extent if repeats_edge else 2 * extent - 2
    laps, phases = divmod(np.arange(extent, extent + width), period)
    backwards = phases >= extent
    values = middle[np.where(backwards, period - phases - repeats_edge, phases)]
    if not odd:
        return values
    column = (width, *[1] * (middle.ndim - 1))
    values = gh.where(backwards.reshape(column), 2 * middle[-1] - values, values)
    if laps[-1]:
        rise = 2 * laps.reshape(column) * (middle[-1] - middle[0])
        values = gh.where(laps.reshape(column) > 0, values + rise, values)
    return values
