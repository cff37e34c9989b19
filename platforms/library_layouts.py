"""A problem's operands in the terms that GPU libraries share."""

from itertools import accumulate
from math import prod
from typing import NamedTuple

from gpuhal.hal import Layout, Problem

MOST_ELEMENTS = 2**31 - 1
"""The libraries count and index in C's `int`."""
_ALIGNMENT = 256
_MOST_AXES = 3


def bytes_of(layout: Layout) -> int:
    """Return the size of a dense operand."""
    return prod(layout.shape) * layout.dtype.itemsize


def workspace_parts(*sizes: int, alignment: int = _ALIGNMENT) -> list[int]:
    """Return where each part of a workspace starts, and then where the last one ends."""
    return [0, *accumulate(size + -size % alignment for size in sizes)]


class BlasMatrices(NamedTuple):
    """An operand of `product`, measured in elements."""

    by_columns: bool
    leading_dimension: int
    batch_stride: int


def blas_matrices(layout: Layout) -> BlasMatrices:
    """Describe an operand of `product`. The stride of an axis of one element means nothing."""
    batch, rows, columns = layout.shape
    between, down, across = (stride // layout.dtype.itemsize for stride in layout.strides)
    between = between if batch > 1 else 0
    if (columns == 1 or across == 1) and (rows == 1 or down >= columns):
        return BlasMatrices(False, down if rows > 1 else columns, between)
    return BlasMatrices(True, across if columns > 1 else rows, between)


class Transform(NamedTuple):
    """An unscaled `fft` of C-contiguous operands, seen as `(outer, *lengths, inner)`.

    The lengths are those of the real operand, if there is one. Then `inner` is 1.
    """

    outer: int
    lengths: tuple[int, ...]
    inner: int
    inverse: bool
    y: Layout
    x: Layout

    @property
    def from_real(self) -> bool:
        return self.x.dtype.kind == "f"

    @property
    def to_real(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def half(self) -> int:
        """The length of the last axis of a real operand's spectrum."""
        return self.lengths[-1] // 2 + 1

    @property
    def rows(self) -> int:
        """How many lines there are along the last axis."""
        return self.outer * prod(self.lengths[:-1])

    @property
    def real_columns(self) -> tuple[int, ...]:
        """The places in a row of the spectrum whose imaginary parts a real result ignores."""
        return (0,) if self.lengths[-1] % 2 else (0, self.half - 1)


def plain_transform(problem: Problem) -> Transform | None:
    """Describe an `fft`, or return None if it is not of a form that GPU libraries take."""
    (y, x), (axes, inverse, scale) = problem.operands, problem.options
    adjacent = len(axes) == axes[-1] - axes[0] + 1 <= _MOST_AXES
    if scale != 1 or not (adjacent and _is_contiguous(x) and _is_contiguous(y)):
        return None
    shape = (x if x.dtype.kind == "f" else y).shape
    first, stop = axes[0], axes[-1] + 1
    lengths = (*(n for n in shape[first : stop - 1] if n > 1), shape[stop - 1])
    found = Transform(prod(shape[:first]), lengths, prod(shape[stop:]), inverse, y, x)
    if (found.from_real or found.to_real) and (found.inner > 1 or inverse != found.to_real):
        return None
    return found if prod(shape) <= MOST_ELEMENTS else None


def _is_contiguous(layout: Layout) -> bool:
    return all(
        length == 1 or stride == prod(layout.shape[axis + 1 :]) * layout.dtype.itemsize
        for axis, (length, stride) in enumerate(zip(layout.shape, layout.strides, strict=True))
    )
