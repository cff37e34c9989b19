"""NumPy's `order=`, which names an order of the axes: in memory, or in which to read them."""

from collections.abc import Sequence

from gpuhal.dispatch import operands
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import View, dense_strides

Strided = View | HostArray


def checked(order: object, allowed: str, what: str) -> str:
    """Return one of the `allowed` letters. None stands for the first, and case does not matter."""
    letter = allowed[0] if order is None else order.upper() if isinstance(order, str) else order
    operands.choice(letter, tuple(allowed), f"{what}: order")
    return str(letter)


def is_contiguous(x: Strided, order: str) -> bool:
    """Say whether an array is contiguous in C's order or in Fortran's."""
    if not isinstance(x, View):
        return x.flags.c_contiguous if order == "C" else x.flags.f_contiguous
    if order == "C":
        return x.contiguous
    dense = dense_strides(x.shape[::-1], x.dtype.itemsize)[::-1]
    axes = zip(x.shape, x.strides, dense, strict=True)
    return not x.size or all(extent == 1 or own == wanted for extent, own, wanted in axes)


def satisfies(x: Strided, order: str) -> bool:
    """Say whether an array already has a layout that `order` accepts, which for A and K is any."""
    return order in "AK" or is_contiguous(x, order)


def slowest_first(x: Strided, order: str) -> list[int]:
    """Return the axes in the order that a letter names for this array."""
    axes = list(range(len(x.shape)))
    if order == "C" or (order != "F" and is_contiguous(x, "C")):
        return axes
    if order == "F" or is_contiguous(x, "F"):
        return axes[::-1]
    if order == "K":  # an axis along which the address never changes keeps its place
        moving = [axis for axis in axes if x.strides[axis] and x.shape[axis] > 1]
        by_stride = sorted(moving, key=lambda axis: -abs(x.strides[axis]))
        for place, axis in zip(moving, by_stride, strict=True):
            axes[place] = axis
    return axes


def inverse(axes: Sequence[int]) -> list[int]:
    """Return the permutation that undoes this one."""
    return sorted(range(len(axes)), key=axes.__getitem__)
