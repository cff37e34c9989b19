"""The methods of ufuncs that fold: `reduce`, `accumulate`, `reduceat` and `at`.

Sums, products and extremes go to their own ops. Any other function is folded in order by
`fold_segments`. If it is associative, a long axis is first cut into blocks that run in parallel.
"""

from math import isqrt, prod
from typing import Any

import numpy as np

import gpuhal as gh
import gpuhal.numpy.masked as masked
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names, ufunc_of
from gpuhal.numpy.conversion import with_rank
from gpuhal.ops.reductions.segments import Blocks, Segments, fold_segments
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, FLOAT64, DType

_REDUCTIONS = {
    np.add: "sum",
    np.multiply: "prod",
    np.minimum: "min",
    np.maximum: "max",
    np.fmin: "nanmin",
    np.fmax: "nanmax",
    np.logical_and: "all",
    np.logical_or: "any",
}
_SCANS = {np.add: "cumulative_sum", np.multiply: "cumulative_prod"}
_SCATTERS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "div",
    np.minimum: "min",
    np.maximum: "max",
}
_ASSOCIATIVE = {
    *_REDUCTIONS,
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor, np.gcd, np.lcm),
    *(np.hypot, np.logaddexp, np.logaddexp2),
}

_BLOCK = 64  # rows; it also bounds the rounding error of a sum
_CPU_BLOCK = 4096
_LEAST_BLOCKS = 4
_ENOUGH_LINES = 16384  # to fill a device without blocks


def _result_dtype(ufunc: np.ufunc, x: Array, dtype: Any) -> DType:
    found = ufunc.reduce(np.ones(1, x.dtype), dtype=dtype)
    return dtypes.supported(found.dtype, f"{ufunc.__name__}: dtype")


def _fold(ufunc: np.ufunc, totals: Array, x: Array, segments: Segments, **options: Any) -> None:
    if ufunc is np.power and totals.dtype.kind in "iu" and x.dtype.kind == "i":
        least = gh.zeros(totals.shape, x.dtype, x.device)
        fold_segments(ufunc_of("minimum"), least, x, segments, chosen=options.get("chosen"))
        gh.pow(1, least)  # which refuses a negative exponent
    fold_segments(ufunc_of(ufunc_names()[ufunc]), totals, x, segments, **options)


def _as_sheets(x: Array, axis: int, count: int = 1) -> Array:
    """Return `x` with three axes, of which the middle one is `count` axes from `axis` on."""
    shape, stop = x.shape, axis + count
    return x.reshape(prod(shape[:axis]), prod(shape[axis:stop]), prod(shape[stop:]))


def _needs_blocks(ufunc: np.ufunc, x: Array) -> bool:
    sheets, rows, columns = x.shape
    return (
        ufunc in _ASSOCIATIVE and rows > _LEAST_BLOCKS * _BLOCK and sheets * columns < _ENOUGH_LINES
    )


def _block_totals(ufunc: np.ufunc, x: Array, length: int = _BLOCK) -> Array:
    totals = x[:, ::length].copy()
    _fold(ufunc, totals, x, Blocks(length, skip=1))
    return totals


def reduce(
    ufunc: np.ufunc, x: Array, axis: Any, dtype: Any, keepdims: bool, initial: Any, where: Any
) -> Array:
    """Return `ufunc.reduce(x, ...)`."""
    op, axis = f"{ufunc.__name__}.reduce", x._axis(axis)
    if ufunc in _SCANS:
        return masked.reduced(x, _REDUCTIONS[ufunc], axis, None, keepdims, initial, where, dtype)
    kind = _result_dtype(ufunc, x, dtype)
    x = x.astype(kind, copy=False)
    if ufunc in _REDUCTIONS:
        return masked.reduced(x, _REDUCTIONS[ufunc], axis, None, keepdims, initial, where)

    axes = sorted(layout.axes_or_all(axis, x.ndim, f"{op}: axis"))
    if len(axes) > 1 and ufunc.identity is None:
        raise ValueError(f"{op}: the order matters, so at most one axis may be given")
    start = None if initial is None else masked.initial_as(op, initial, kind)
    if start is None and ufunc.identity is not None:
        start = np.asarray(ufunc.identity).astype(kind)[()]
    chosen = None
    if where is not True:
        if start is None:
            raise ValueError(f"{op} has no identity, so where= needs initial=")
        chosen = _gathered(gh.broadcast_to(masked.mask_for(op, where, x), x.shape), axes)
    lines = _gathered(x, axes)
    if chosen is not None and ufunc.identity is not None:
        lines, chosen = gh.where(chosen, lines, np.asarray(ufunc.identity).astype(kind)), None
    exact_on_cpu = kind.kind in "biu" and x._view.context.capabilities.cpu_shape
    while chosen is None and _needs_blocks(ufunc, lines):
        lines = _block_totals(ufunc, lines, _CPU_BLOCK if exact_on_cpu else _BLOCK)
    sheets, rows, columns = lines.shape
    if start is not None:
        totals = gh.full((sheets, 1, columns), start, kind, x.device)
        _fold(ufunc, totals, lines, Blocks(rows), chosen=chosen)
    elif rows:
        totals = _block_totals(ufunc, lines, rows)
    else:
        raise ValueError(f"{op} has no identity, so an empty axis needs initial=")
    return totals.reshape(layout.reduced_shape(x.shape, axes, keepdims))


def _gathered(x: Array, axes: list[int]) -> Array:
    """Return `x` as sheets whose rows are these axes, which are in order."""
    first = axes[0] if axes else 0
    return _as_sheets(gh.moveaxis(x, axes, range(first, first + len(axes))), first, len(axes))


def _one_axis(op: str, x: Array, axis: Any) -> int:
    if not x.ndim:
        raise TypeError(f"{op}: the array must have an axis")
    axes = layout.axes_or_all(axis, x.ndim, f"{op}: axis")
    if len(axes) != 1:
        raise ValueError(f"{op}: it takes one axis, got {axis} for shape {x.shape}")
    return axes[0]


def accumulate(ufunc: np.ufunc, x: Array, axis: Any, dtype: Any, out: Array | None) -> Array:
    """Return `ufunc.accumulate(x, ...)`, which may be in `out` already."""
    along, kind = _one_axis(f"{ufunc.__name__}.accumulate", x, axis), _result_dtype(ufunc, x, dtype)
    if ufunc in _SCANS:
        direct = out if out is not None and out.dtype is kind else None
        found: Array = FUNCTIONS[_SCANS[ufunc]](x, axis=along, dtype=kind, out=direct)
        return found
    return _running(ufunc, _as_sheets(x.astype(kind, copy=False), along)).reshape(x.shape)


def _running(ufunc: np.ufunc, x: Array) -> Array:
    running, totals, length = gh.empty_like(x), x[:, :1].copy(), x.shape[1]
    running[:, :1] = totals
    if _needs_blocks(ufunc, x):
        before = _running(ufunc, _block_totals(ufunc, x))[:, :-1]
        totals, length = gh.concat([totals, before], axis=1), _BLOCK
    _fold(ufunc, totals, x, Blocks(length, first=1), running=running)
    return running


def reduceat(ufunc: np.ufunc, x: Array, indices: Any, axis: Any, dtype: Any) -> Array:
    """Return `ufunc.reduceat(x, ...)`. This waits for indices on the device, to check them."""
    op = f"{ufunc.__name__}.reduceat"
    along, kind = _one_axis(op, x, axis), _result_dtype(ufunc, x, dtype)
    operands.common_context(op, x, indices)
    starts: Any = indices if isinstance(indices, Array) else np.asarray(indices)
    if starts.ndim != 1:
        raise ValueError(f"{op}: indices must have one axis, got shape {starts.shape}")
    shape, rows = layout.with_extent(x.shape, along, starts.size), x.shape[along]
    if not starts.size:
        return gh.empty(shape, kind, x.device)
    if starts.dtype.kind not in "biu":
        raise TypeError(f"{op}: indices must be integers, got {starts.dtype}")
    starts = starts.astype("int64", copy=False)
    stops = np.full_like(starts, rows)
    stops[:-1] = starts[1:]
    least, most, longest = np.stack([starts.min(), starts.max(), (stops - starts).max()]).tolist()
    starts, stops = (gh.asarray(each, device=x.device) for each in (starts, stops))
    if least < 0 or most >= rows:
        bad = least if least < 0 else most
        raise IndexError(f"{op}: index {bad} is out of range for an axis of size {rows}")
    lines = _as_sheets(x.astype(kind, copy=False), along)
    wide = dtypes.wide(kind) if ufunc in _SCANS else kind
    if ufunc is np.add and dtypes.is_inexact(kind) and x.device.capabilities.float64:
        wide = dtypes.promote(kind, FLOAT64)  # to be as accurate as NumPy, which sums in pairs
    totals, after = lines[:, starts].astype(wide, copy=False), starts + 1
    # A CPU needs few blocks, and one level of them saves launches. Sums keep the short ones.
    large = ufunc in _REDUCTIONS and ufunc not in _SCANS and x.device.capabilities.cpu_shape
    block = max(isqrt(longest), _BLOCK) if large else _BLOCK
    _fold_ranges(ufunc, totals, lines, after, gh.maximum(after, stops), longest, block)
    return totals.astype(kind, copy=False).reshape(shape)


def _fold_ranges(
    ufunc: np.ufunc, totals: Array, x: Array, starts: Array, stops: Array, longest: int, block: int
) -> None:
    """A long range is the rows before its first whole block, those blocks, and the rows after."""
    if longest > _LEAST_BLOCKS * block and ufunc in _ASSOCIATIVE:
        low = gh.minimum((starts + (block - 1)) // block * block, stops)
        high = gh.maximum(stops // block * block, low)
        _fold(ufunc, totals, x, (starts, low))
        sheets, rows, columns = x.shape
        whole = x[:, : rows - rows % block].reshape(sheets, rows // block, block, columns)
        blocks = reduce(ufunc, whole, 2, totals.dtype, False, None, True)
        _fold_ranges(ufunc, totals, blocks, low // block, high // block, longest // block, block)
        starts = high
    _fold(ufunc, totals, x, (starts, stops))


def at(ufunc: np.ufunc, x: Array, key: Any, updates: Any) -> None:
    """Do `ufunc.at(x, key, updates)`.

    Unless scatter has the function, this sorts the updates by element, and waits for their count.
    """
    if ufunc in _SCATTERS and not (ufunc is np.divide and not dtypes.is_inexact(x.dtype)):
        FUNCTIONS["at"](x, key, updates, _SCATTERS[ufunc])
        return
    op = f"{ufunc.__name__}.at"
    operands.writable(x, f"{op}: the target")
    operands.common_context(op, x, updates)
    values = gh.asarray(np.False_ if ufunc.nin == 1 else updates, device=x.device)
    function = ufunc_of(ufunc_names()[ufunc]).row.function([x.dtype, values.dtype][: ufunc.nin])
    if x.dtype is not BOOL:
        dtypes.require_assignable(function.result, x.dtype, f"{op}: the result")
    narrow = "int32" if x.size < 2**31 else "int64"  # which sorts in fewer passes
    places = gh.arange(x.size, dtype=narrow, device=x.device).reshape(x.shape)[key]
    layout.require_broadcast(values.shape, places.shape, f"{op}: updates")
    if not places.size:
        return
    values, places = gh.broadcast_to(values, places.shape).reshape(-1), places.reshape(-1)
    order = gh.argsort(places, stable=True)
    places = places[order]
    (starts,) = gh.nonzero(gh.diff(places, prepend=places.dtype.type(-1)))
    stops = gh.full(starts.size, places.size, "int64", x.device)
    stops[:-1] = starts[1:]
    target, flat = with_rank(x, 1), places[starts]
    index = tuple(flat // prod(target.shape[k + 1 :]) % n for k, n in enumerate(target.shape))
    totals = target[index]
    _fold(ufunc, totals.reshape(1, -1, 1), values[order].reshape(1, -1, 1), (starts, stops))
    target[index] = totals
