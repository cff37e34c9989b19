"""Arithmetic on a kernel's numbers, by the rows of the elementwise ops.

NumPy's scalars wrap and divide by zero as arrays do. Python's own numbers do neither, so where only
those meet, a result that Python would not give is reported.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.arrays.ufunc import Ufunc
from gpuhal.dispatch.registry import ufunc_of
from gpuhal.expressions.emitter import cast_text
from gpuhal.expressions.rows import Row
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import BOOL, INT64, PYTHON_SCALARS, DType, Kind, c_name
from gpuhal.transforms.python_kernels import bounds
from gpuhal.transforms.python_kernels.bounds import Bound
from gpuhal.transforms.python_kernels.code import Writer, literal
from gpuhal.transforms.python_kernels.values import (
    Linear,
    Number,
    RefusalError,
    constant,
    dtype_of,
    name_of,
)

COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
_ON_BOOLS = COMPARISONS | {"bitwise_and", "bitwise_or", "bitwise_xor"}
_WEAK: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}
_TOO_LARGE = "a Python int in a kernel has 64 bits, and this one needs more; to wrap, use np.uint64"
# Conditions in C of the operands `a` and `b`, and of their wrapped result `c`.
_OVERFLOWS = {
    "add": "(({a} ^ {c}) & ({b} ^ {c})) < 0",
    "subtract": "(({a} ^ {b}) & ({a} ^ {c})) < 0",
    "multiply": "hal_product_overflows({a}, {b})",
    "floor_divide": "({a} & {b} & {c}) < 0",
    "pow": "hal_power_overflows({a}, {b})",
    "negative": "({a} & {c}) < 0",
    "abs": "{c} < 0",
    "bitwise_left_shift": "{a} != 0 && ((u64){b} > 63 || {c} >> {b} != {a})",
}


def text_of(writer: Writer, value: Number, dtype: DType | None = None) -> str:
    """Return the C for a value, cast to a dtype. A Python int must fit it."""
    dtype = value.dtype if dtype is None else dtype
    if value.constant is not None:
        return literal(_cast_constant(value, dtype), dtype)
    if dtype is value.dtype:
        return value.text
    if value.place is not None and value.is_weak and dtypes.is_inexact(dtype):
        return writer.scalar(value.place, dtype)  # so the device needs no float64
    if value.kind is int and dtype.kind in "iu":
        low, high = limits = bounds.limits_of(dtype)
        writer.check(
            f"{value.text} < {literal(low, INT64)} || {value.text} > {min(high, 2**63 - 1)}",
            dtypes.RangeError,
            f"{{value}} is out of range for {dtype}",
            value.text,
            lambda sizes: sizes.within(value.bound, limits),
        )
    return cast_text(value.dtype, dtype, value.text)


def _cast_constant(value: Number, dtype: DType) -> Any:
    if type(value.constant) in dtypes.TRAITS[dtype].numbers:
        try:
            return dtypes.scalar(value.constant, dtype, "a constant")
        except dtypes.RangeError:
            raise RefusalError(f"{value.constant!r} is out of range for {dtype}") from None
    return cast_on_host(value.constant, dtype)


def cast_on_host(number: Any, dtype: DType) -> Any:
    """Return a number as `hal_cast` converts it."""
    result = np.empty((), dtype)
    with np.errstate(all="ignore"):
        casting.cast_on_host(result, np.asarray(number))
    return result[()]


def converted(writer: Writer, value: Number, kind: Kind) -> Number:
    """Return a value as another kind."""
    dtype = dtype_of(kind)
    if value.kind is kind:
        return value
    if value.dtype.kind == "c" and dtype.kind not in "bc":
        raise RefusalError(f"a complex number cannot become {name_of(kind)}; take .real or abs()")
    if value.constant is not None:
        cast = _cast_constant(value, dtype)
        return constant(cast.item() if isinstance(kind, type) else cast)
    if dtype is value.dtype:
        return replace(value, kind=kind, place=None)
    result = writer.define(kind, text_of(writer, value, dtype), value)
    if value.dtype.kind in "biu" and dtype.kind in "iu":
        return replace(result, bound=bounds.wrapped(value.bound, kind))
    return result


def to_int(writer: Writer, value: Number) -> Number:
    """Do as `int` does."""
    if value.constant is not None:
        return folded(int, [value])
    if not dtypes.is_float(value.dtype):
        if value.dtype is dtypes.UINT64:
            writer.check(f"(i64){value.text} < 0", OverflowError, _TOO_LARGE)
        return converted(writer, value, int)
    wide = dtypes.wide(value.dtype)
    x, name = converted(writer, value, wide).text, c_name(wide)
    fits = writer.define(bool, f"hal_abs({name}, {x}) < 0x1p63f").text
    writer.check(f"!{fits}", ValueError, "this float is NaN, infinite or too large for an int")
    # The least int is a bad index too, so an access with it is skipped.
    return writer.define(int, f"(i64)({fits} ? {x} : -0x1p63f)", value)


def folded(function: Callable[..., Any], operands: Sequence[Number]) -> Number:
    """Return what Python makes of constants."""
    try:
        with np.errstate(all="ignore"):
            result = function(*(each.constant for each in operands))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise RefusalError(f"{type(error).__name__}: {error}") from None
    if type(result) is int and not -(2**63) <= result <= 2**64:
        raise RefusalError(_TOO_LARGE)
    return constant(result)


def apply(writer: Writer, name: str, *operands: Number) -> Number:
    """Call the elementwise op of this name. As from NumPy's ufuncs, the result has a dtype."""
    return apply_op(writer, ufunc_of(name), operands)


def apply_op(writer: Writer, op: Ufunc, operands: Sequence[Number]) -> Number:
    """Call an elementwise op."""
    row = op.row
    if op.name == "pow" and len(operands) == 2:
        row = op.special([each.constant for each in operands]) or row
        _check_exponent(writer, *operands)
    if op.name in COMPARISONS and all(each.dtype.kind in "iu" for each in operands):
        operands = [_for_comparing(writer, each, operands) for each in operands]
    return apply_row(writer, row, operands)


def weakened(value: Number) -> Number:
    """Return a value of 64 bits, or a bool, as one of Python's own."""
    return replace(value, kind=_WEAK[dtypes.like(value.dtype).kind])


def apply_row(writer: Writer, row: Row, operands: Sequence[Number]) -> Number:
    """Call a row."""
    if len(operands) != len(row.parameters):
        raise RefusalError(f"in a kernel, {row.name} takes {len(row.parameters)} arguments")
    try:
        function = row.function([BOOL if each.kind is bool else each.kind for each in operands])
    except TypeError as error:
        raise RefusalError(str(error)) from None
    texts = [text_of(writer, *pair) for pair in zip(operands, function.inputs, strict=True)]
    result = writer.define(function.result, writer.functions.call(function, texts), *operands)
    if all(each.kind in "iu" for each in (*function.inputs, function.result)):
        return replace(result, bound=bounds.wrapped(_exact(row.name, operands), result.kind))
    return result


def _exact(name: str, operands: Sequence[Number]) -> Bound:
    rule = bounds.RULES.get(name, lambda *_: bounds.limits_of(float))
    return Bound(rule, tuple(each.bound for each in operands))


def _for_comparing(writer: Writer, value: Number, both: Sequence[Number]) -> Number:
    """Integers compare exactly, so a Python int need not fit the other's dtype."""
    if not value.is_weak:
        return value
    if value.constant is None:
        return converted(writer, value, INT64)
    for dtype in (*(each.dtype for each in both if not each.is_weak), INT64):
        low, high = bounds.limits_of(dtype)
        if low <= value.constant <= high:
            return converted(writer, value, dtype)
    return converted(writer, value, dtypes.UINT64)


def _check_exponent(writer: Writer, base: Number, exponent: Number) -> None:
    if base.dtype.kind in "biu" and exponent.dtype.kind == "i":
        message = "an integer cannot be raised to a negative power; make either operand a float"
        _check_not_negative(writer, exponent, message)


def _check_not_negative(writer: Writer, value: Number, message: str) -> None:
    if value.constant is None:
        is_bad = f"{value.text} < 0"
        writer.check(is_bad, ValueError, message, needless=lambda s: s.of(value.bound)[0] >= 0)
    elif value.constant < 0:
        raise RefusalError(message)


def operate(writer: Writer, name: str, function: Callable[..., Any], *operands: Number) -> Number:
    """Apply one of Python's operators, which is the op `name`, and on constants `function`."""
    is_weak = all(each.is_weak for each in operands)
    if is_weak and all(each.constant is not None for each in operands):
        is_power = name in ("pow", "bitwise_left_shift") and all(x.kind is int for x in operands)
        if is_power and operands[1].constant > 64 and abs(operands[0].constant) > 1:
            raise RefusalError(_TOO_LARGE)  # before Python spends minutes on it
        return folded(function, operands)
    if not is_weak:
        return apply(writer, name, *operands)
    if name not in _ON_BOOLS:
        operands = tuple(converted(writer, x, int) if x.kind is bool else x for x in operands)
    first, last = operands[0], operands[-1]
    if name == "pow" and last.kind is int and (last.constant or 0) < 0 and first.kind is int:
        operands = converted(writer, first, float), last
    if name in ("divide", "floor_divide", "remainder"):
        _check_divisor(writer, last)
    if name.endswith("shift") and last.kind is int:
        _check_not_negative(writer, last, "a shift count is negative")
    result = weakened(apply(writer, name, *operands))
    if name == "pow" and result.kind is float and last.kind is float:
        a, b, c = text_of(writer, first), text_of(writer, last), result.text
        message = "a negative number to this power is complex; make the base complex"
        writer.check(f"{c} != {c} && {a} < 0 && {b} == {b}", ValueError, message)
    if result.kind is not int:
        return result
    if name in _OVERFLOWS:
        exact, limits = _exact(name, operands), bounds.limits_of(int)
        names = {"a": text_of(writer, first), "b": text_of(writer, last), "c": result.text}
        is_bad = _OVERFLOWS[name].format_map(names)
        writer.check(is_bad, OverflowError, _TOO_LARGE, needless=lambda s: s.within(exact, limits))
    return replace(result, linear=_linear(name, first.form, last.form))


def _check_divisor(writer: Writer, divisor: Number) -> None:
    if divisor.constant is None:
        writer.check(
            f"!{truth(writer, divisor).text}",
            ZeroDivisionError,
            "division of Python's numbers by zero",
            needless=lambda sizes: sizes.of(divisor.bound)[0] > 0,
        )
    elif divisor.constant == 0:
        raise RefusalError("division by zero")


def _linear(name: str, first: Linear | None, last: Linear | None) -> Linear | None:
    if first is None or last is None:
        return None
    if name == "multiply" and {""} in (first.keys(), last.keys()):
        terms = [(last[""], first) if last.keys() == {""} else (first[""], last)]
    elif name in ("add", "subtract"):
        terms = [(1, first), (1 if name == "add" else -1, last)]
    elif name == "negative":
        terms = [(-1, first)]
    else:
        return None
    keys = {"", *first, *last}
    sums = {key: sum(factor * form.get(key, 0) for factor, form in terms) for key in keys}
    return {key: value for key, value in sums.items() if value or not key}


def truth(writer: Writer, value: Number) -> Number:
    """Do as `bool` does."""
    return converted(writer, value, bool)


def common_kind(kinds: Sequence[Kind]) -> Kind:
    """Return the kind that NumPy promotes some to, which is weak if they all are."""
    if all(isinstance(each, type) for each in kinds):
        return max(kinds, key=[*PYTHON_SCALARS].index)  # type: ignore[arg-type]
    return dtypes.promote(*kinds)


def extreme(writer: Writer, name: str, first: Number, second: Number) -> Number:
    """Do as `min` or `max` does, which keeps the first value unless the second is beyond it."""
    kind = common_kind([first.kind, second.kind])
    if dtype_of(kind).kind == "c":
        raise RefusalError(f"{name} is not defined for complex numbers")
    a, b = converted(writer, first, kind), converted(writer, second, kind)
    if a.constant is not None and b.constant is not None:
        return folded(min if name == "min" else max, [a, b])
    if not dtypes.is_float(a.dtype):
        return replace(apply(writer, f"{name}imum", a, b), kind=kind)
    beyond = apply(writer, "less" if name == "min" else "greater", b, a)
    return writer.define(kind, f"{beyond.text} ? {text_of(writer, b)} : {text_of(writer, a)}", a, b)
