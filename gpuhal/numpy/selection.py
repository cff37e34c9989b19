"""Partitions, which place a few elements as a sort would."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.sorting import selection
from gpuhal.runtime import layout


def _partitioned(op: str, a: Any, kth: Any, axis: int | None, *, indices: bool) -> Array:
    x = on_common_device(op, a, kth)
    x = x.reshape(-1) if axis is None or (indices and not x.ndim) else x
    along = layout.checked_axis(0 if axis is None else axis, x.ndim, f"{op}: axis")
    length, places = x.shape[along], operands.integers(kth, f"{op}: kth")
    for place in places:
        if x.size and not -length <= place < length:
            raise ValueError(f"{op}: kth is {place}, out of range for size {length}")
    if not (x.size and places):
        return gh.argsort(x, axis=along) if indices else gh.sort(x, axis=along)

    lines = gh.moveaxis(x, along, -1)
    rows = lines.reshape(-1, length)
    ranks = gh.asarray(sorted({place % length for place in places}), "int64", x.device)
    found = selection.partition(
        rows, gh.broadcast_to(ranks, (len(rows), ranks.size)), indices=indices
    )
    found = gh.moveaxis(found.reshape(lines.shape), -1, along)
    return found if along == x.ndim - 1 else found.copy()


@as_numpy
def partition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """The order on each side of a `kth` is the same on every device, and is not NumPy's.

    >>> gh.numpy.partition([7, 1, 5, 3], 1)[1].item()
    3
    """
    return _partitioned("partition", a, kth, axis, indices=False)


@as_numpy
def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """The order on each side of a `kth` is the same on every device, and is not NumPy's."""
    return _partitioned("argpartition", a, kth, axis, indices=True)
