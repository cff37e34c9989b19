"""A call of an elementwise ufunc that has keywords or two results. It also takes traced arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays import copies, orders
from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import ASSIGN
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Traced
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names, ufunc_of
from gpuhal.numpy.scalars import operand
from gpuhal.ops.elementwise import numpy_only
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType


def call(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    where: Any = True,
    order: str | None = "K",
    **types: Any,
) -> Any:
    """Return the result, or a tuple of two. `types` are `dtype`, `casting` and `signature`."""
    op, name = ufunc.__name__, ufunc_names().get(ufunc)
    context = operands.context_for(op, *inputs, *outputs, where)
    with context.device:
        by_columns = is_fortran(op, order, inputs)
        if types or (name is None and ufunc.nin == 1):
            inputs = cast_to_loop(ufunc, inputs, outputs, types)
        unsafe = types.get("casting") == "unsafe"
        if name and where is True and outputs[0] is not None and not unsafe:
            copies.check_assignment(outputs[0])
            ufunc_of(name).into(outputs[0], *inputs)
            return outputs[0]
        if where is not True:
            where = mask_of(op, where)
            inputs = _chosen_exponents(inputs[0], inputs[1], where) if name == "pow" else inputs
        values = (FUNCTIONS[name](*inputs),) if name else _two_results(ufunc, inputs)
        if len(values) == 2:  # an `out` also gives the other result its shape
            shapes = {f"out{k}": out.shape for k, out in enumerate(outputs) if out is not None}
            shape = layout.broadcast_shape(op, result=values[0].shape, **shapes)
            outputs = [
                gh.zeros(shape, value.dtype) if out is None and value.shape != shape else out
                for value, out in zip(values, outputs, strict=True)
            ]
        results = [
            deliver(op, value, out, where, unsafe, by_columns)
            for value, out in zip(values, outputs, strict=True)
        ]
    return results[0] if name else tuple(results)


def _two_results(ufunc: np.ufunc, inputs: Sequence[Any]) -> tuple[Any, ...]:
    if ufunc is np.divmod:
        return gh.floor_divide(*inputs), gh.remainder(*inputs)
    if ufunc is np.frexp:
        return numpy_only.FREXP_FRACTION(*inputs), numpy_only.FREXP_EXPONENT(*inputs)
    return numpy_only.MODF_FRACTION(*inputs), gh.trunc(*inputs)


def cast_to_loop(
    ufunc: np.ufunc, inputs: Sequence[Any], outputs: Sequence[Any], types: dict[str, Any]
) -> list[Any]:
    """Return the inputs in the dtypes that NumPy would compute in, if `casting` allows that."""
    op = ufunc.__name__
    given = [x if type(x) in PYTHON_SCALARS else operand(op, x) for x in inputs]
    # NumPy judges the casts on empty arrays. Its `resolve_dtypes` lets a Python float become an
    # integer, and crashes on a Python number with casting="equiv".
    empty = (0, 0) if ufunc.signature else (0,)
    stand_ins = [x if type(x) in PYTHON_SCALARS else np.empty(empty, x.dtype) for x in given]
    targets = [None if x is None or ufunc.signature else np.empty(0, x.dtype) for x in outputs]
    with np.errstate(all="ignore"):
        ufunc(*stand_ins, *targets, **types)
    signature = types.get("signature")
    if signature is None:
        result = None if types.get("dtype") is None else np.dtype(types["dtype"])
        signature = (*[None] * ufunc.nin, *[result] * ufunc.nout)
    kinds = (*map(operands.kind_of, given), *[None] * ufunc.nout)
    loop = ufunc.resolve_dtypes(kinds, signature=signature, casting="unsafe")
    return [_cast(x, dtypes.supported(kind, op)) for x, kind in zip(given, loop, strict=False)]


def _cast(x: Any, dtype: DType) -> Any:
    return dtype.type(x) if type(x) in PYTHON_SCALARS else x.astype(dtype, copy=False)


def is_fortran(op: str, order: str | None, inputs: Sequence[Any]) -> bool:
    """Say whether `order` asks for a result whose first axis is the contiguous one."""
    letter = order.upper() if isinstance(order, str) else "K" if order is None else order
    operands.choice(letter, ("C", "F", "A", "K"), f"{op}: order")
    if letter != "A":
        return letter == "F"
    arrays = [x for x in inputs if isinstance(x, Array)]
    return bool(arrays) and all(orders.is_contiguous(x._view, "F") for x in arrays)


def mask_of(op: str, where: Any) -> Any:
    """Return a `where=` as an array of bools."""
    if not isinstance(where, Array | Traced | np.ndarray):
        return operand(op, np.asarray(where, bool))
    if where.dtype.kind != "b":
        raise TypeError(f"{op}: where must be of bools, got {where.dtype}")
    return operand(op, where)


def _chosen_exponents(base: Any, exponent: Any, where: Any) -> tuple[Any, Any]:
    """Only a negative exponent that is chosen is an error for an integer."""
    base, exponent = (
        x if type(x) in PYTHON_SCALARS else operand("pow", x) for x in (base, exponent)
    )
    dtype = dtypes.promote(operands.kind_of(base), operands.kind_of(exponent))
    if dtype.kind != "i" or (type(exponent) is int and exponent >= 0):
        return base, exponent
    return base, gh.where(where, _cast(exponent, dtype), 0)


def deliver(op: str, value: Any, out: Any, where: Any, unsafe: bool, by_columns: bool) -> Any:
    """Return a value, in `out` if there is one. With none, what `where` leaves out is zero."""
    if out is None:
        value = value if where is True else gh.where(where, value, value.dtype.type(0))
        if not by_columns or value.ndim < 2:
            return value
        if isinstance(value, Traced):
            raise TypeError(f"fuse: cannot give the result of {op} an order")
        out, where = gh.empty(value.shape[::-1], value.dtype, value.device).T, True
    if not unsafe:
        dtypes.require_same_kind(value.dtype, out.dtype, f"{op}: out")
    layout.require_broadcast(value.shape, out.shape, f"{op}: the result")
    value = value.astype(out.dtype, copy=False)
    if where is True:
        ASSIGN.into(out, value)
    else:
        layout.require_broadcast(where.shape, out.shape, f"{op}: where")
        gh.where(where, value, out, out=out)
    return out
