"""`cholesky`, and what LU gives: `solve`, `inv`, `det` and `slogdet`."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.dispatch.vendor_libraries import DTYPES
from gpuhal.engines import elementwise
from gpuhal.ops.linalg import blocked, failures, small, stacks
from gpuhal.ops.linalg.failures import Failure
from gpuhal.ops.linalg.stacks import stacked, transposed
from gpuhal.ops.shaping.patterns import tril, triu
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import View, allocate

_SINGULAR = "is singular"


class SlogdetResult(NamedTuple):
    """What `slogdet` returns. The determinant is `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


def _is_small(x: View) -> bool:
    return x.shape[1] <= small.BLOCK


def _cholesky(y: View, x: View, *, failure: Failure) -> None:
    """Store the lower factors in `y`, which is dense by rows or by columns."""
    if _is_small(x):
        small.cholesky(y, x, failure)
        return
    a, info = stacks.column_major_copy(x), failures.new_info(x)
    blocked.cholesky(a, info)
    if y.contiguous:
        tril(wrap(a), out=wrap(y))
    else:
        triu(wrap(transposed(a)), out=wrap(transposed(y)))
    failures.check(failure, [y], info)


def _solve(y: View, x: View, b: View, *, failure: Failure) -> None:
    """Store the solutions in `y`, which is dense in each matrix, by rows or by columns."""
    if _is_small(x):
        small.solve(y, x, b, failure)
        return
    in_place = transposed(y).contiguous
    solutions = stacks.by_columns(y) if in_place else stacks.column_major_like(y)
    elementwise.copy(solutions, b)
    blocked.solve(stacks.column_major_copy(x), solutions, info := failures.new_info(x))
    if not in_place:
        elementwise.copy(y, solutions)
    failures.check(failure, [y], info)


def _invert(y: View, x: View, *, failure: Failure) -> None:
    if _is_small(x):
        small.solve(y, x, None, failure)
        return
    a, inverses = stacks.by_columns(y), stacks.column_major_like(y)
    elementwise.copy(a, x)
    stacks.set_to_identity(transposed(inverses))
    blocked.solve(a, inverses, info := failures.new_info(x))
    elementwise.copy(y, inverses)
    failures.check(failure, [y], info)


def _slogdet(y: View, logarithm: View | None, x: View) -> None:
    if _is_small(x):
        small.determinant(y, logarithm, x)
    else:
        blocked.determinant(y, logarithm, stacks.column_major_copy(x), failures.new_info(x))


def _slogdet_on_host(sign: HostArray, logarithm: HostArray, x: HostArray) -> None:
    sign[...], logarithm[...] = np.linalg.slogdet(x)


def _failing(name: str, native: Callable[..., None], problem: str) -> Implementation:
    def on_host(y: HostArray, *inputs: HostArray, failure: Failure) -> None:
        failures.on_host(getattr(np.linalg, name), [y], inputs, failure)

    return register(Implementation(name, native, on_host, DTYPES, problem=problem))


_CHOLESKY = _failing("cholesky", _cholesky, "cholesky")
_SOLVE = _failing("solve", _solve, "solve")
_INV = _failing("inv", _invert, "solve")
_SLOGDET = register(Implementation("slogdet", _slogdet, _slogdet_on_host, DTYPES, problem="lu"))
_DET = register(
    Implementation(
        "det",
        lambda y, x: _slogdet(y, None, x),
        lambda y, x: np.copyto(y, np.linalg.det(x)),
        DTYPES,
        problem="lu",
    )
)


@op
def cholesky(x: Readable, /, *, upper: bool = False) -> Array:
    """Return the lower triangular `L` with `L @ conj(L.mT) == x`, or with `upper` its adjoint.

    It reads only that triangle of `x`. A matrix that is not positive definite gives NaN, and a
    `LinAlgError` at the next wait.

    >>> gh.linalg.cholesky(gh.asarray([[4, 2], [2, 10]], "float32")).numpy().tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    a = stacks.matrices("cholesky", x, square=True)
    y = allocate(a.context, a.shape, a.dtype)
    if y.size:
        target, source = (transposed(stacked(v)) if upper else stacked(v) for v in (y, a))
        failure = Failure("cholesky", a.shape[:-2], "is not positive definite")
        execution.run(_CHOLESKY, a.dtype, [target], [source], failure=failure)
    return wrap(y)


@op
def solve(x1: Readable, x2: Readable, /) -> Array:
    """Return the `y` with `x1 @ y == x2`, by LU with partial pivoting.

    `x2` is one vector if it has one axis, and else matrices whose batch broadcasts with that of
    `x1`. A matrix with a pivot of exactly zero gives NaN, and a `LinAlgError` at the next wait.

    >>> a = gh.asarray([[2, 1], [0, 4]], "float32")
    >>> gh.linalg.solve(a, gh.asarray([4, 8], "float32")).numpy().tolist()
    [1.0, 2.0]
    """
    context = operands.context_for("solve", x1, x2)
    left, right = operands.source(x1, "solve: x1"), operands.source(x2, "solve: x2")
    stacks.require_matrices(left.shape, "solve: x1", square=True)
    if right.shape[-2:][:1] != left.shape[-1:]:
        raise ValueError(f"solve: x2 of shape {right.shape} does not fit x1 of shape {left.shape}")
    dtype = dtypes.promote(
        stacks.computing_dtype(operands.dtype_of(left), "solve: x1"),
        stacks.computing_dtype(operands.dtype_of(right), "solve: x2"),
    )
    batch = layout.broadcast_shape("solve", x1=left.shape[:-2], x2=right.shape[:-2])
    y = allocate(context, (*batch, *right.shape[-2:]), dtype)
    if y.size:
        a, b = (casting.on_device(each, context, dtype) for each in (left, right))
        target, b = (layout.index(v, (..., None)) if len(b.shape) == 1 else v for v in (y, b))
        _solve_broadcast(target, a, layout.broadcast(b, target.shape))
    return wrap(y)


def _solve_broadcast(y: View, a: View, b: View) -> None:
    """Factorise each matrix once: the axes along which it is repeated join the columns of `b`."""
    rank, n = len(y.shape) - 2, a.shape[-1]
    extents = (1,) * (len(y.shape) - len(a.shape)) + a.shape[:-2]
    own = [axis for axis in range(rank) if extents[axis] > 1]
    order = [*own, rank, *(axis for axis in range(rank) if extents[axis] == 1), rank + 1]
    shape = (count := prod(extents), n, y.size // (count * n))
    arranged = layout.permute(y, order)
    target = layout.reshape(arranged, shape)
    if apart := target is None or not (target.contiguous or transposed(target).contiguous):
        target = allocate(y.context, shape, y.dtype)
    assert target
    inputs = stacked(a), elementwise.reshaped(layout.permute(b, order), shape)
    failure = Failure("solve", a.shape[:-2], _SINGULAR)
    execution.run(_SOLVE, y.dtype, [target], inputs, failure=failure)
    if apart:
        elementwise.copy(arranged, target.dense(arranged.shape))


def _inverse(x: Readable, raises: bool) -> Array:
    a = stacks.matrices("inv", x, square=True)
    y = allocate(a.context, a.shape, a.dtype)
    if y.size:
        failure = Failure("inv", a.shape[:-2], _SINGULAR, raises=raises)
        execution.run(_INV, a.dtype, [stacked(y)], [stacked(a)], failure=failure)
    return wrap(y)


@op
def inv(x: Readable, /) -> Array:
    """Return the inverses. A singular matrix fails as it does in `solve`.

    >>> gh.linalg.inv(gh.asarray([[2, 1], [0, 4]], "float32")).numpy().tolist()
    [[0.5, -0.125], [0.0, 0.25]]
    """
    return _inverse(x, raises=True)


@op(name="inv")
def inverse_or_nan(x: Readable, /) -> Array:
    """Like `inv`, with no error for a singular matrix."""
    return _inverse(x, raises=False)


@op
def det(x: Readable, /) -> Array:
    """Return the determinants. One overflows only if its own value is out of range.

    >>> gh.linalg.det(gh.asarray([[1, 2], [4, 4]], "float32")).item()
    -4.0
    """
    a = stacks.matrices("det", x, square=True)
    y = allocate(a.context, a.shape[:-2], a.dtype)
    if a.size:
        execution.run(_DET, a.dtype, [stacked(y, 0)], [stacked(a)])
    else:
        elementwise.copy(y, y.dtype.type(1))
    return wrap(y)


@op
def slogdet(x: Readable, /) -> SlogdetResult:
    """Return the determinants' signs, and the logarithms of their absolute values.

    A complex sign has length 1. A singular matrix gives 0 and minus infinity.

    >>> sign, logabsdet = gh.linalg.slogdet(gh.asarray([[0, 1], [1, 0]], "float32"))
    >>> sign.item(), logabsdet.item()
    (-1.0, 0.0)
    """
    a = stacks.matrices("slogdet", x, square=True)
    sign = allocate(a.context, a.shape[:-2], a.dtype)
    logarithm = allocate(a.context, a.shape[:-2], dtypes.real_of(a.dtype))
    if a.size:
        execution.run(_SLOGDET, a.dtype, [stacked(sign, 0), stacked(logarithm, 0)], [stacked(a)])
    else:
        elementwise.copy(sign, sign.dtype.type(1))
        elementwise.copy(logarithm, logarithm.dtype.type(0))
    return SlogdetResult(wrap(sign), wrap(logarithm))
