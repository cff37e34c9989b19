"""Checking indices, and folding tuples of them into keys along a single axis."""

from dataclasses import dataclass
from functools import lru_cache
from math import gcd, prod

import numpy as np

from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.engines import elementwise
from gpuhal.engines.launching import ceil_div
from gpuhal.kernels import background
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, host_data
from gpuhal.runtime.dtypes import INT32, INT64, UINT64, DType, HostArray
from gpuhal.runtime.view import MAX_RANK, Shape, View, allocate

_CHECK = OpKernel(__file__, "keys.h", "check_indices")
_RESOLVE = OpKernel(__file__, "keys.h", "resolve_indices")

INDEXING_GRAIN = 16384
"""Fewer indexed elements are not worth waking another core for."""
CORE_CACHE_BYTES = 2 << 20
PREFETCHING = {"FETCHED_BYTES": 512, "MOST_AHEAD": 32}
"""A CPU prefetches up to so many bytes of a row, and up to so many rows ahead."""
_BYTES_AHEAD = 8192
_LEAST_TUNED = 256  # for fewer elements, the launch takes nearly all of the time
_LONGEST_NARROW = 2**30
# The codes of scatter's own errors. Lower codes are one more than the axis of a bad index.
ZERO_DIVISOR, SIGNED_TOO_WIDE, UNSIGNED_TOO_WIDE = range(MAX_RANK + 1, MAX_RANK + 4)


@dataclass(frozen=True, slots=True)
class Bounds:
    """The axes that an op's indices address, and what a bad index does."""

    op: str
    first_axis: int
    extents: Shape
    index_dtype: DType
    raises: bool
    labels: Shape = ()
    """The axes' numbers as the user counts them, if those do not run on from `first_axis`."""

    def error(self, code: int, value: int) -> Exception:
        """Return the error that a kernel reported."""
        if code == ZERO_DIVISOR:
            return ZeroDivisionError(f"{self.op}: integer division by a 0 in updates")
        if code > ZERO_DIVISOR:
            value = value % 2**64 if code == UNSIGNED_TOO_WIDE else value
            return ValueError(f"{self.op}: updates holds {value}, which ref's dtype cannot")
        value = value % 2**64 if self.index_dtype is UINT64 else value
        axis = self.labels[code - 1] if self.labels else self.first_axis + code - 1
        return IndexError(
            f"{self.op}: index {value} is out of range for axis {axis} "
            f"of size {self.extents[code - 1]}"
        )


def rows_ahead(row_bytes: int) -> int:
    """Return how far ahead a CPU prefetches rows that it visits at random."""
    return min(ceil_div(_BYTES_AHEAD, row_bytes), PREFETCHING["MOST_AHEAD"])


def worth_tuning(size: int) -> bool:
    """Say whether to ask for a tuned kernel to move so many elements."""
    return size >= _LEAST_TUNED or background.mode() == "wait"


def general(dtype: DType) -> dict[str, object]:
    """Return position.h's defines for a general kernel that reads indices of this dtype."""
    return {"GENERAL": True, "I": INT32 if dtype is INT64 else dtype}


def checked_indices(indices: Readable, op: str, name: str = "indices") -> Source:
    """Return an op's `indices`, which must be integers."""
    what = f"{op}: {name}"
    if isinstance(indices, list | tuple | int):
        try:
            values = host_data.weak_array(indices, INT64, what)
        except dtypes.RangeError as error:
            raise IndexError(str(error)) from None
        if not (values.size and np.asarray(indices).dtype.kind == "b"):
            return values
    checked = operands.source(indices, what)
    if checked.dtype.kind not in "iu":
        raise TypeError(f"{what} must be integers, got {checked.dtype}")
    return checked


def tuple_depth(indices: Source, shape: Shape, op: str) -> int:
    """Return how many axes the tuples along the last axis of `indices` address."""
    if not indices.shape or indices.shape[-1] > len(shape):
        raise ValueError(
            f"{op}: indices has shape {indices.shape}, but needs a last axis of at most "
            f"{len(shape)} to address shape {shape}"
        )
    return indices.shape[-1]


def raises(bounds: str, op: str) -> bool:
    """Read an op's `bounds` argument."""
    operands.choice(bounds, ("raise", "drop"), f"{op}: bounds")
    return bounds == "raise"


def check(report: View, indices: View, bound: int, code: int = 1) -> None:
    """Report a value that is not below `bound` or, if it is signed, is below `-bound`."""
    flat = elementwise.contiguous(indices)
    kernel = _CHECK.variant(flat.context, I=flat.dtype)
    work = flat.size if flat.context.capabilities.cpu_shape else ceil_div(flat.size, 4)
    kernel.over(
        work, INDEXING_GRAIN, (report, flat), flat.size, bound - 2**64 * (bound >> 63), code
    )


def resolve(report: View, indices: View, array: View, bounds: Bounds) -> tuple[View, View]:
    """Fold the first axes of `array` into one, and the index tuples into keys along it.

    Return the keys and the folded view. Where the axes do not merge, that view also covers the
    gaps between their elements, and no key points there. A bad tuple's key is its length.
    """
    depth, context = len(bounds.extents), array.context
    unit, first_key, length, tables = _folding(bounds.extents, array.strides[:depth])
    folded = array.arranged(
        (length, *array.shape[depth:]), (unit, *array.strides[depth:]), -first_key * unit
    )
    count = prod(indices.shape[:-1])
    keys = allocate(
        context, indices.shape[:-1], INT32 if max(length, count) < _LONGEST_NARROW else INT64
    )
    kernel = _RESOLVE.variant(context, I=indices.dtype, MAX_DEPTH=len(tables[0]) // 8)
    views = report, keys, elementwise.contiguous(indices)
    work = count if context.capabilities.cpu_shape else ceil_div(count, 4)
    scalars = count, first_key, length, depth, bounds.raises, keys.dtype is INT64, *tables
    kernel.over(work, INDEXING_GRAIN, views, *scalars)
    return keys, folded


@lru_cache(256)
def _folding(extents: Shape, strides: Shape) -> tuple[int, int, int, tuple[bytes, ...]]:
    """Return the folded axis's stride, the key of index 0, its length, and the kernel's tables."""
    axes = list(zip(extents, strides, strict=True))
    unit = gcd(*(stride for extent, stride in axes if extent > 1))
    steps = [stride // unit if unit and extent > 1 else 0 for extent, stride in axes]
    reaches = [(extent - 1) * step for extent, step in zip(extents, steps, strict=True)]
    first_key = -sum(reach for reach in reaches if reach < 0)
    length = sum(map(abs, reaches)) + 1 if all(extents) else 0
    tables = np.zeros((2, 4 if len(axes) <= 4 else MAX_RANK), INT64)
    tables[:, : len(axes)] = extents, steps
    return unit, first_key, length, tuple(row.tobytes() for row in tables)


def resolve_on_host(
    indices: HostArray, bounds: Bounds
) -> tuple[HostArray, HostArray, Exception | None]:
    """Return each tuple's position in C order, whether it is good, and the error to raise."""
    extents = np.array(bounds.extents, INT64)
    places = indices.astype(INT64)
    if indices.dtype.kind == "i":
        places = np.where(places < 0, places + extents, places)
    inside = (places >= 0) & (places < extents)
    error = None
    if bounds.raises and not inside.all():
        first = tuple(np.argwhere(~inside)[0])
        error = bounds.error(int(first[-1]) + 1, int(indices[first]))
    good = inside.all(axis=-1)
    steps = np.array([prod(bounds.extents[axis + 1 :]) for axis in range(len(extents))], INT64)
    return np.where(good, (places * steps).sum(axis=-1), 0), np.asarray(good), error
