"""The lines along one axis of an array, as the kernels of a transform address them."""

from typing import NamedTuple

from gpuhal.engines import walk
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape, View, allocate

FFT_GRAIN = 16384
"""Fewer elements of a transform are not worth waking another core for."""


class Spacing(NamedTuple):
    """The strides of some lines, counted in real numbers."""

    between: Shape
    """Along each of the array's other axes."""
    step: int
    """From an element to the next of its line."""
    imag: int
    """From an element to its imaginary part, or 0 if it has none."""

    def lie_across(self, batch: Shape) -> bool:
        """Say whether neighbouring lines are nearer to each other than a line's elements are."""
        axes = zip(batch, self.between, strict=True)
        return any(extent > 1 and abs(stride) < abs(self.step) for extent, stride in axes)


class Lines(NamedTuple):
    """Lines of `length` elements each. `batch` has the extents of the array's other axes."""

    reals: View
    """The elements' real parts."""
    batch: Shape
    length: int
    spacing: Spacing


def lines_of(x: View, axis: int) -> Lines:
    """Return the lines of a real or complex array."""
    is_complex = x.dtype.kind == "c"
    return _lines(layout.real_part(x) if is_complex else x, axis, int(is_complex))


def packed_lines_of(x: View, axis: int) -> Lines:
    """Return real lines of an even length as complex ones, whose parts alternate."""
    shape = layout.with_extent(x.shape, axis, x.shape[axis] // 2)
    even = x.arranged(shape, layout.with_extent(x.strides, axis, 2 * x.strides[axis]))
    return _lines(even, axis, x.strides[axis] // x.dtype.itemsize)


def _lines(reals: View, axis: int, imag: int) -> Lines:
    shape, strides = reals.shape, walk.element_strides(reals)
    spacing = Spacing(strides[:axis] + strides[axis + 1 :], strides[axis], imag)
    return Lines(reals, shape[:axis] + shape[axis + 1 :], shape[axis], spacing)


def scratch_lines(like: View, axis: int, length: int) -> Lines:
    """Return new complex lines of a length, one for each line of an array."""
    shape = layout.with_extent(like.shape, axis, length)
    return lines_of(allocate(like.context, shape, dtypes.complex_of(like.dtype)), axis)
