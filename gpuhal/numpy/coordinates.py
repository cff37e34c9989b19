"""Between positions in a flattened array and coordinates. Both wait, to check their ranges."""

from math import prod
from typing import Any

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.results import extremes
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime.view import checked_shape


def _within(x: Array, bound: int, what: str) -> Array:
    if x.dtype.kind not in "biu":
        raise TypeError(f"{what} must be integers, got {x.dtype}")
    for value in extremes(x).tolist():
        if not 0 <= value < bound:
            raise ValueError(f"{what} holds {value}, which is out of range for size {bound}")
    return x.astype("int64", copy=False)


def _slowest_first(op: str, rank: int, order: str) -> range:
    operands.choice(order, ("C", "F"), f"{op}: order")
    return range(rank) if order == "C" else range(rank)[::-1]


@as_numpy
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Array, ...]:
    op = "unravel_index"
    extents = checked_shape(operands.integers(shape, f"{op}: shape"), op)
    rest = _within(on_common_device(op, indices, shape), prod(extents), f"{op}: indices")
    found = {}
    for axis in reversed(_slowest_first(op, len(extents), order)):
        rest, found[axis] = divmod(rest, extents[axis])
    return tuple(found[axis] for axis in range(len(extents)))


@as_numpy
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Array:
    op = "ravel_multi_index"
    extents = checked_shape(operands.integers(dims, f"{op}: dims"), op)
    given = all_on_common_device(op, *multi_index)
    modes = [mode] * len(extents) if isinstance(mode, str) else list(mode)
    if not 0 < len(extents) == len(given) == len(modes):
        raise ValueError(f"{op}: dims is {extents}, and needs an index and a mode for each axis")
    flat: Any = 0
    for axis in _slowest_first(op, len(extents), order):
        x, extent = given[axis], extents[axis]
        operands.choice(modes[axis], ("raise", "wrap", "clip"), f"{op}: mode")
        if modes[axis] == "raise" or x.dtype.kind not in "biu" or not extent:
            x = _within(x, extent, f"{op}: multi_index[{axis}]")
        elif modes[axis] == "wrap":
            x = x.astype("int64") % extent
        else:
            x = x.astype("int64").clip(0, extent - 1)
        flat = flat * extent + x
    position: Array = flat
    return position
