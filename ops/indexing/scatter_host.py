"""Scatter on the host, with the bits that the kernels give."""

from math import prod

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.ops.indexing import keys
from gpuhal.ops.indexing.keys import Bounds
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT64, HostArray

_UFUNCS = {"add": np.add, "sub": np.subtract, "mul": np.multiply}


def scatter_on_host(
    ref: HostArray,
    indices: HostArray,
    updates: HostArray,
    *originals: HostArray,
    op: str,
    bounds: Bounds,
    rounds: bool,
    **_: object,
) -> None:
    """Take what the native op takes: indexed axes first, and a row of updates for each tuple."""
    places, good, error = keys.resolve_on_host(indices, bounds)
    places, updates = places[good], updates[good]
    integers = ref.dtype.kind in "iu"
    for wide in originals:
        if (lost := wide[wide != wide.astype(ref.dtype)]).size:
            error = bounds.error(keys.SIGNED_TOO_WIDE, int(lost[0]))
    if not error and op == "div" and integers and not updates.all():
        error = bounds.error(keys.ZERO_DIVISOR, 0)
    if error:
        raise execution.DeferredError(error)
    rows = ref.reshape(prod(bounds.extents), *updates.shape[1:])
    touched, slots = np.unique(places, return_inverse=True)
    if op == "update":
        last = np.zeros(len(touched), INT64)
        np.maximum.at(last, slots, np.arange(len(slots)))
        rows[touched] = updates[last]
        return
    sums = rows[touched]
    if not rounds:
        dtype = dtypes.wide(dtypes.supported(ref.dtype, ""))
        sums, updates = sums.astype(dtype), updates.astype(dtype)
    saturates = integers and dtypes.is_float(updates.dtype)  # NumPy leaves that cast undefined
    if op in _UFUNCS and ref.dtype.kind != "c" and not saturates:
        _UFUNCS[op].at(sums, slots, updates)
    else:
        # Apply every slot's first update together, then every slot's second, and so on.
        order = np.argsort(slots, kind="stable")
        turns = np.arange(len(slots)) - np.searchsorted(slots[order], slots[order])
        by_turn = order[np.argsort(turns, kind="stable")]
        for batch in np.split(by_turn, np.cumsum(np.bincount(turns))[:-1]):
            held = sums[slots[batch]]
            casting.cast_on_host(held, _combine(op, held.astype(updates.dtype), updates[batch]))
            sums[slots[batch]] = held
    rows[touched] = sums


def _combine(op: str, old: HostArray, update: HostArray) -> HostArray:
    """The operators on which NumPy's own differ from the dialect's, or from one CPU to another."""
    combined: HostArray
    if op in ("min", "max"):
        keeps = (old <= update if op == "min" else old >= update) | (old != old)
        combined = np.where(keeps, old, update)
    elif op == "div":
        combined = (
            old / update if dtypes.is_inexact(old.dtype) else (old - np.fmod(old, update)) // update
        )
    elif op == "mul" and old.dtype.kind == "c":  # NumPy may fuse these
        combined = np.empty_like(old)
        combined.real = old.real * update.real - old.imag * update.imag
        combined.imag = old.real * update.imag + old.imag * update.real
    else:
        combined = _UFUNCS[op](old, update)
    return combined
