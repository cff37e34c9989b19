"""Roots of unity and the like, in a bounded cache on each device.

The host computes the roots in its greatest precision, so a device needs no float64 and no sine.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuhal.runtime import transfer
from gpuhal.runtime.activity import ACTIVITY, op_recorder, recording, setting
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import View

MOST_TABLES = 128
MOST_BYTES = 128 << 20
_SHARE_OF_MEMORY = 16  # the cache also takes at most one part in so many of a device's memory

_QUARTER_TURN = 2 * np.arctan(np.longdouble(1))
_kept: defaultdict[Context, dict[Hashable, View]] = defaultdict(dict)  # the latest used is last


def cached(context: Context, make: Callable[..., View], *arguments: Hashable) -> View:
    """Return `make(context, *arguments)`, which is never written again.

    It is made at once even while a plan is recorded, and the plan then keeps it alive.
    """
    if recorder := op_recorder():
        recorder.refuse("uses a table that its schedule would not keep")
    kept, key = _kept[context], (make, *arguments)
    if (table := kept.pop(key, None)) is not None:
        kept[key] = table
    else:
        with setting(ACTIVITY, replace(ACTIVITY.get(), recorder=None)):
            table = make(context, *arguments)
        _keep(key, table)
    if plan := recording():
        plan.tables.add(table.block)
    return table


def _keep(key: Hashable, table: View) -> None:
    """Add a table to the cache if it fits, and drop those that have been unused for longest."""
    context = table.context
    kept = _kept[context]
    memory = min(context.capabilities.memory_bytes, context.pool.limit or 2**63)
    room = min(MOST_BYTES, memory // _SHARE_OF_MEMORY)
    if table.nbytes <= room:
        context.pool.caches[__name__] = kept.clear
        kept[key] = table
        for count, (other, each) in enumerate(reversed(kept.copy().items())):
            room -= each.nbytes
            if room < 0 or count >= MOST_TABLES:
                kept.pop(other, None)


def roots_of_unity(powers: HostArray, order: int) -> HostArray:
    """Return `exp(-2j * pi * powers / order)`, exactly at each quarter of a turn."""
    quarters = (8 * powers + order) // (2 * order)
    angles = (4 * powers - quarters * order) * (_QUARTER_TURN / order)
    rotations = np.array([1, -1j, -1, 1j])[quarters % 4]
    return np.asarray((np.cos(angles) - 1j * np.sin(angles)) * rotations)


def all_roots(context: Context, dtype: DType, order: int) -> View:
    """Return the table of every root of unity of a small order."""
    return cached(context, _all_roots, dtype, order)


def _all_roots(context: Context, dtype: DType, order: int) -> View:
    return transfer.from_host(context, roots_of_unity(np.arange(order), order), dtype)


class Roots(NamedTuple):
    """What `root_of_unity` in `roots.h` takes."""

    table: View
    bits: int


def split_bits(order: int) -> int:
    """Return the `bits` of `split_roots`."""
    return max(order.bit_length() // 2, 1)


def split_roots(context: Context, dtype: DType, order: int) -> Roots:
    """Return a short table from which a kernel finds the roots of unity of any order."""
    bits = split_bits(order)
    return Roots(cached(context, _split_roots, dtype, order, bits), bits)


def _split_roots(context: Context, dtype: DType, order: int, bits: int) -> View:
    fine = roots_of_unity(np.arange(1 << bits), order) - 1
    coarse = roots_of_unity(np.arange(0, order, 1 << bits), order)
    return transfer.from_host(context, np.concatenate([fine, coarse]), dtype)
