"""`matmul`, `tensordot` and `vecdot`."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.matmul.engine import multiply, reads_as_stored
from gpuhal.engines.reduce.engine import dot
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import Shape, View, allocate, checked_shape


def _on_host(function: np.ufunc, y: HostArray, a: HostArray, b: HostArray) -> None:
    y[...] = function(a, b, dtype=dtypes.wide(y.dtype))


_MATMUL = register(
    Implementation("matmul", multiply, partial(_on_host, np.matmul), problem="product")
)
_TENSORDOT = register(
    Implementation("tensordot", multiply, partial(_on_host, np.matmul), problem="product")
)
_VECDOT = register(
    Implementation("vecdot", partial(dot, conjugate=True), partial(_on_host, np.vecdot))
)


def _promoted(name: str, x1: Readable, x2: Readable, out: Array | None) -> tuple[DType, View, View]:
    """Return the result's dtype and the operands in it, but for narrow floats on the device."""
    context = operands.context_for(name, x1, x2, out)
    dtype, sources = operands.promoted(name, x1=x1, x2=x2)
    a, b = (
        x
        if isinstance(x, View) and dtypes.is_narrow(x.dtype)
        else casting.on_device(x, context, dtype)
        for x in sources
    )
    return dtype, a, b


def _as_read(x: View, y: View, depth: int) -> View:
    """Return an operand in the result's dtype, unless the product reads it as it is stored."""
    stays = reads_as_stored(x, y.dtype, y.size * depth)
    return x if stays else casting.on_device(x, x.context, y.dtype)


def _run(op: Implementation, y: View, a: View, b: View) -> None:
    if a.size and b.size:
        execution.run(op, y.dtype, (y,), (a, b))
    else:
        elementwise.copy(y, y.dtype.type(0))


def _batched(view: View, batch: Shape, core_axes: int) -> View:
    """Broadcast a view to the shape `batch`, followed by its own last `core_axes` axes."""
    shape = (*batch, *view.shape[-core_axes:])
    return view if shape == view.shape else layout.broadcast(view, shape)


@op
def matmul(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the matrix products over the last two axes, with the others broadcast: `x1 @ x2`.

    A vector counts as a row on the left and a column on the right, and leaves no axis in the
    result. Large products go to the vendor's BLAS. float16 and bfloat16 accumulate in float32, and
    up to 64 rows of float32 read such weights as they are stored.

    >>> gh.matmul(gh.asarray([[1, 2], [3, 4]]), [10, 1]).numpy()
    array([12, 34])
    """
    dtype, x, w = _promoted("matmul", x1, x2, out)
    if not x.shape or not w.shape or x.shape[-1] != w.shape[-2:][0]:
        raise ValueError(f"matmul: x1 of shape {x.shape} cannot multiply x2 of shape {w.shape}")
    a = x if len(x.shape) > 1 else layout.index(x, None)
    b = w if len(w.shape) > 1 else layout.index(w, (..., None))
    batch = layout.broadcast_shape("matmul", x1=a.shape[:-2], x2=b.shape[:-2])
    shape = (*batch, *x.shape[-2:-1], *w.shape[1:][-1:])
    target = y = operands.output(out, a.context, shape, dtype, "matmul")
    if b is not w:
        y = layout.index(y, (..., None))
    if a is not x:
        y = layout.index(y, (..., None, slice(None)))
    a, b = (_as_read(each, y, x.shape[-1]) for each in (a, b))
    _run(_MATMUL, y, _batched(a, batch, 2), _batched(b, batch, 2))
    return result(out, target)


def _contracted_axes(axes: Any, a: Shape, b: Shape) -> tuple[list[int], list[int]]:
    if not np.iterable(axes):
        count = layout.integer(axes, "tensordot: axes")
        if not 0 <= count <= min(len(a), len(b)):
            raise ValueError(f"tensordot: axes is {count}, out of range for shapes {a} and {b}")
        axes = range(len(a) - count, len(a)), range(count)
    if len(pair := list(axes)) != 2:
        raise ValueError(f"tensordot: axes must be an int or two sequences, got {axes!r}")
    first, second = (
        layout.checked_axes(given, len(shape), "tensordot: axes")
        for given, shape in zip(pair, (a, b), strict=True)
    )
    if [a[axis] for axis in first] != [b[axis] for axis in second]:
        raise ValueError(f"tensordot: axes {first} of shape {a} do not match {second} of shape {b}")
    return first, second


def _as_matrix(view: View, rows: list[int], columns: list[int]) -> View:
    shape = prod(view.shape[a] for a in rows), prod(view.shape[a] for a in columns)
    return elementwise.reshaped(layout.permute(view, rows + columns), shape)


@op
def tensordot(
    x1: Readable,
    x2: Readable,
    /,
    *,
    axes: int | tuple[Sequence[int], Sequence[int]] = 2,
    out: Array | None = None,
) -> Array:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over listed pairs.

    The result has the other axes of `x1`, and then those of `x2`.

    >>> gh.tensordot(gh.asarray([[1, 2], [3, 4]]), [10, 1], axes=([0], [0])).numpy()
    array([13, 24])
    """
    dtype, a, b = _promoted("tensordot", x1, x2, out)
    first, second = _contracted_axes(axes, a.shape, b.shape)
    rows = [axis for axis in range(len(a.shape)) if axis not in first]
    columns = [axis for axis in range(len(b.shape)) if axis not in second]
    shape = checked_shape([a.shape[k] for k in rows] + [b.shape[k] for k in columns], "tensordot")
    target = operands.output(out, a.context, shape, dtype, "tensordot")
    dense = target if target.contiguous else allocate(a.context, shape, dtype)
    a, b = _as_matrix(a, rows, first), _as_matrix(b, second, columns)
    a, b = _as_read(a, dense, a.shape[1]), _as_read(b, dense, a.shape[1])
    _run(_TENSORDOT, dense.dense((a.shape[0], b.shape[1])), a, b)
    if dense is not target:
        elementwise.copy(target, dense)
    return result(out, target)


def _vectors_last(view: View, axis: int) -> View:
    rank = len(view.shape)
    return layout.move_axes(view, layout.checked_axis(axis, rank, "vecdot: axis"), rank - 1)


@op
def vecdot(x1: Readable, x2: Readable, /, *, axis: int = -1, out: Array | None = None) -> Array:
    """Return the sums of `conj(x1) * x2` along `axis`, with the other axes broadcast.

    The sums are compensated, as those of `sum` are.

    >>> gh.vecdot(gh.asarray([1j, 2], "complex64"), gh.asarray([1j, 3], "complex64")).item()
    (7+0j)
    """
    dtype, x, w = _promoted("vecdot", x1, x2, out)
    a, b = _vectors_last(x, axis), _vectors_last(w, axis)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: x1 {x.shape} and x2 {w.shape} differ along axis {axis}")
    batch = layout.broadcast_shape("vecdot", x1=a.shape[:-1], x2=b.shape[:-1])
    target = operands.output(out, a.context, batch, dtype, "vecdot")
    a, b = _as_read(a, target, a.shape[-1]), _as_read(b, target, a.shape[-1])
    _run(_VECDOT, target, _batched(a, batch, 1), _batched(b, batch, 1))
    return result(out, target)
