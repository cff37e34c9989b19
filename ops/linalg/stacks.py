"""Operands as stacks: views of shape `(count, rows, columns)`, whatever their batch's shape."""

from math import prod

import numpy as np
from numpy.linalg import LinAlgError

from gpuhal.arrays import casting
from gpuhal.dispatch import operands, vendor_libraries
from gpuhal.dispatch.operands import Readable
from gpuhal.engines import elementwise, walk
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import FLOAT64, DType
from gpuhal.runtime.view import Shape, View, allocate


def computing_dtype(dtype: DType, what: str) -> DType:
    """Return the dtype in which an operand is factorised. As in NumPy, integers become float64."""
    if dtype.kind in "biu":
        return FLOAT64
    dtypes.require_among(vendor_libraries.DTYPES, dtype, what)
    return dtype


def require_matrices(shape: Shape, what: str, *, square: bool = False) -> None:
    """Refuse a shape whose last two axes are no matrices, with the error that NumPy raises."""
    if len(shape) < 2:
        raise LinAlgError(f"{what} must have at least two axes, and has shape {shape}")
    if square and shape[-1] != shape[-2]:
        raise LinAlgError(f"{what} must be square in its last two axes, and has shape {shape}")


def matrices(op: str, x: Readable, *, square: bool = False) -> View:
    """Return an op's one operand on its device, in the dtype that the op computes in."""
    checked = operands.source(x, what := f"{op}: x")
    require_matrices(checked.shape, what, square=square)
    dtype = computing_dtype(operands.dtype_of(checked), what)
    return casting.on_device(checked, operands.context_for(op, x), dtype)


def stacked(x: View, core_axes: int = 2) -> View:
    """Merge all but the last axes into one, which takes a copy if their strides do not allow it."""
    split = len(x.shape) - core_axes
    return elementwise.reshaped(x, (prod(x.shape[:split]), *x.shape[split:]))


def transposed(stack: View) -> View:
    return layout.permute(stack, (0, 2, 1))


def window(stack: View, rows: slice, columns: slice) -> View:
    return layout.index(stack, (slice(None), rows, columns))


def by_columns(dense: View) -> View:
    """Return the memory of a dense stack as column-major matrices of the same shape."""
    count, rows, columns = dense.shape
    return transposed(dense.dense((count, columns, rows)))


def column_major_copy(stack: View) -> View:
    return transposed(elementwise.copied(transposed(stack)))


def column_major_like(stack: View) -> View:
    return by_columns(allocate(stack.context, stack.shape, stack.dtype))


def set_to_identity(stack: View) -> None:
    """Fill a dense stack with ones on the diagonals and zeros elsewhere."""
    elementwise.copy(stack.dense((stack.size,)), stack.dtype.type(0))
    elementwise.copy(layout.diagonal(stack, 0, 1, 2), stack.dtype.type(1))


def steps(stack: View) -> bytes:
    """Return a stack's strides, as the table that a kernel takes."""
    return np.array(walk.element_strides(stack), np.int64).tobytes()
