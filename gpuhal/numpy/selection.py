"""Partitions."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


def _to_partition(op: str, a: Any, kth: Any, axis: int | None) -> tuple[Array, int]:
    x = on_common_device(op, a, kth)
    x = x.reshape(-1) if axis is None else x
    along = layout.checked_axis(0 if axis is None else axis, x.ndim, f"{op}: axis")
    for place in operands.integers(kth, f"{op}: kth"):
        if x.size and not -x.shape[along] <= place < x.shape[along]:
            raise ValueError(f"{op}: kth is {place}, out of range for size {x.shape[along]}")
    return x, along


@as_numpy
def partition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """A sorted array is partitioned at every place."""
    x, along = _to_partition("partition", a, kth, axis)
    return gh.sort(x, axis=along)


@as_numpy
def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    x, along = _to_partition("argpartition", a, kth, axis)
    return gh.argsort(x, axis=along)
