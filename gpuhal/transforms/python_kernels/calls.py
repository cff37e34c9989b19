"""Calls of Python's, `math`'s and NumPy's functions, and the attributes of numbers and arrays."""

import builtins
import cmath
import inspect
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import FLOAT64, NUMBERS, DType, c_name
from gpuhal.transforms.python_kernels import arithmetic, draws, functions, ranges
from gpuhal.transforms.python_kernels.arguments import Fixed, GeneratorLeaf
from gpuhal.transforms.python_kernels.arithmetic import apply, converted, operate, text_of
from gpuhal.transforms.python_kernels.code import Writer
from gpuhal.transforms.python_kernels.indices import parallel
from gpuhal.transforms.python_kernels.memory import Arrays
from gpuhal.transforms.python_kernels.values import (
    Method,
    NotConstantError,
    Number,
    Range,
    RefusalError,
    Subarray,
    Tuple,
    Value,
    Zipped,
    constant,
    dtype_of,
)


def fixed(value: object) -> Value:
    """Return a Python object as a value."""
    return constant(value) if type(value) in NUMBERS else Fixed(value, type(value).__name__)


class Library:
    """Writes the calls of one kernel that are not of a user's helper."""

    def __init__(self, writer: Writer, arrays: Arrays) -> None:
        self._writer, self._arrays = writer, arrays
        self._special: dict[Any, Callable[..., Value]] = {
            abs: lambda x: operate(writer, "abs", abs, self.number(x)),
            bool: lambda x: arithmetic.truth(writer, self.number(x)),
            complex: self._complex,
            divmod: self._divmod,
            enumerate: self._enumerate,
            float: lambda x: self._cast(float, x),
            int: lambda x: arithmetic.to_int(writer, self.number(x)),
            len: lambda x: ranges.length(writer, x),
            max: partial(self._extreme, "max"),
            min: partial(self._extreme, "min"),
            pow: lambda x, y: operate(writer, "pow", pow, self.number(x), self.number(y)),
            range: lambda *given: ranges.make_range(writer, *given),
            reversed: lambda x: ranges.backwards(writer, x),
            zip: lambda first, *others, strict=None: self._zip((first, *others), strict),
            cmath.phase: self._phase,
            np.array: self._array,
            np.clip: self._clip,
            np.empty: lambda shape, dtype=None: self._full(shape, constant(0.0), dtype),
            np.full: self._full,
            np.imag: lambda x: self.attribute(self.number(x), "imag"),
            np.ones: lambda shape, dtype=None: self._full(shape, constant(1.0), dtype),
            np.real: lambda x: self.attribute(self.number(x), "real"),
            np.zeros: lambda shape, dtype=None: self._full(shape, constant(0.0), dtype),
        }

    def number(self, value: Value) -> Number:
        """Return a value that must be a number. An array of no axes is one."""
        if isinstance(value, Subarray):
            if value.shape:
                name = value.memory.label
                raise RefusalError(f"a kernel computes on elements, and {name} is an array here")
            return self._arrays.load(value)
        if not isinstance(value, Number):
            found = repr(value.value) if isinstance(value, Fixed) else type(value).__name__.lower()
            raise RefusalError(f"expected a number, got {found}")
        return value

    def attribute(self, owner: Value, name: str) -> Value:
        writer = self._writer
        if isinstance(owner, Tuple) and name in owner.fields:
            return owner.items[owner.fields.index(name)]
        if isinstance(owner, Fixed) and hasattr(owner.value, name):
            if not _is_immutable(owner.value):
                raise RefusalError(
                    f"the attribute `{name}` of a class or a callable could change after the "
                    "kernel is compiled; pass its value, or an instance of a dataclass"
                )
            return fixed(getattr(owner.value, name))
        if isinstance(owner, GeneratorLeaf) and name in draws.METHODS:
            return Method(owner, name)
        if isinstance(owner, Subarray):
            if name == "size":
                times = partial(operate, writer, "multiply", operator.mul)
                return reduce(times, owner.shape) if owner.shape else constant(1)
            known = {"shape": Tuple(owner.shape), "ndim": constant(len(owner.shape))}
            if found := (known | {"dtype": fixed(owner.memory.dtype)}).get(name):
                return found
        if isinstance(owner, Number):
            if name in ("real", "imag"):
                return self._like(owner, apply(writer, name, converted(writer, owner, owner.dtype)))
            if name == "conjugate":
                return Method(owner, name)
            if name == "dtype" and not owner.is_weak:
                return fixed(owner.dtype)
        raise RefusalError(f"the attribute `{name}` of this value cannot be used in a kernel")

    def _like(self, operand: Number, result: Number) -> Number:
        return arithmetic.weakened(result) if operand.is_weak else result

    def call(self, callee: Value, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        name, handler = self._handler(callee)
        try:
            inspect.signature(handler).bind(*arguments, **keywords)
        except TypeError as error:
            raise RefusalError(f"{name} in a kernel: {error}") from None
        return handler(*arguments, **keywords)

    def _handler(self, callee: Value) -> tuple[str, Callable[..., Value]]:
        if isinstance(callee, Method):
            if callee.name == "conjugate":
                return callee.name, lambda: self._conjugate(callee.owner)
            return callee.name, self._draw(callee.owner.place, callee.name)
        if not (isinstance(callee, Fixed) and callable(function := callee.value)):
            raise RefusalError("this value is not a function")
        name = getattr(function, "__name__", repr(function))
        if function in self._special:
            return name, self._special[function]
        if function in functions.AS_UFUNC or function in functions.FROM_C:
            return name, lambda *given: self._math(function, *map(self.number, given))
        if function in functions.TO_INT:
            return name, lambda x: self._rounded(function, self.number(x))
        if function in NUMBERS:
            return name, lambda x: self._cast(dtypes.supported(function, name), x)
        if op := functions.op_behind(function):
            return name, lambda *x: arithmetic.apply_op(self._writer, op, [*map(self.number, x)])
        if function is parallel:
            raise RefusalError(
                "gh.parallel must be in a `for` of the kernel's own body, and in no other loop; "
                "give it several axes, or write range"
            )
        known = "Python's" if vars(builtins).get(name) is function else "the function"
        raise RefusalError(f"{known} `{name}` cannot be called in a kernel")

    # Numbers

    def _cast(self, kind: dtypes.Kind, value: Value) -> Number:
        if kind is float and isinstance(value, Fixed) and isinstance(value.value, str):
            return arithmetic.folded(lambda: float(value.value), [])
        return converted(self._writer, self.number(value), kind)

    def _math(self, function: Any, *operands: Number) -> Number:
        """Write a call of a function of `math` or `cmath`. `emulation._math` must agree."""
        writer = self._writer
        if not operands:
            raise RefusalError(f"{function.__name__} needs an argument")
        if function.__name__ == "log" and len(operands) == 2:
            logarithms = [self._math(function, each) for each in operands]
            return operate(writer, "divide", operator.truediv, *logarithms)
        if function is math.hypot and len(operands) > 2:
            return self._math(function, self._math(function, *operands[:-1]), operands[-1])
        if all(each.is_weak and each.constant is not None for each in operands):
            return arithmetic.folded(function, operands)
        kind = functions.computes_in(function, arithmetic.common_kind([x.kind for x in operands]))
        given = [converted(writer, each, dtype_of(kind)) for each in operands]
        if function in functions.FROM_C:
            result = arithmetic.apply_row(writer, functions.FROM_C[function], given)
        else:
            op = functions.op_behind(functions.AS_UFUNC[function])
            assert op
            result = arithmetic.apply_op(writer, op, given)
        is_weak = isinstance(kind, type) or result.dtype.kind == "b"
        return arithmetic.weakened(result) if is_weak else result

    def _rounded(self, function: Any, x: Number) -> Number:
        if x.constant is not None:
            return arithmetic.folded(lambda value: function(np.asarray(value).item()), [x])
        if dtypes.is_float(x.dtype):
            op = functions.op_behind(functions.TO_INT[function])
            assert op
            x = arithmetic.apply_op(self._writer, op, [x])
        return arithmetic.to_int(self._writer, x)

    def _complex(self, real: Value, imag: Value = None) -> Number:
        writer = self._writer
        parts = [self.number(each) for each in (real, imag) if each is not None]
        if all(each.is_weak and each.constant is not None for each in parts):
            return arithmetic.folded(complex, parts)
        kind = functions.computes_in(cmath.exp, arithmetic.common_kind([x.kind for x in parts]))
        if len(parts) == 1:
            return converted(writer, parts[0], kind)
        whole = dtype_of(kind)
        texts = (text_of(writer, converted(writer, x, dtypes.real_of(whole))) for x in parts)
        return writer.define(kind, f"hal_make_{c_name(whole)}({', '.join(texts)})", *parts)

    def _conjugate(self, x: Number) -> Number:
        return self._like(x, apply(self._writer, "conj", x))

    def _phase(self, value: Value) -> Number:
        z = self._complex(value)
        return self._math(math.atan2, self.attribute(z, "imag"), self.attribute(z, "real"))

    def _divmod(self, x: Value, y: Value) -> Tuple:
        both = self.number(x), self.number(y)
        quotient = operate(self._writer, "floor_divide", operator.floordiv, *both)
        return Tuple((quotient, operate(self._writer, "remainder", operator.mod, *both)))

    def _extreme(self, name: str, first: Value, *others: Value) -> Number:
        values = first.items if isinstance(first, Tuple) and not others else (first, *others)
        if not values or (not others and not isinstance(first, Tuple)):
            raise RefusalError(f"in a kernel, {name} takes several numbers or a tuple of them")
        return reduce(partial(arithmetic.extreme, self._writer, name), map(self.number, values))

    def _clip(self, x: Value, low: Value, high: Value) -> Number:
        raised = apply(self._writer, "maximum", self.number(x), self.number(low))
        return apply(self._writer, "minimum", raised, self.number(high))

    def _draw(self, place: int, method: str) -> Callable[..., Value]:
        if (loop := self._arrays.loop) is None:
            raise RefusalError("random numbers can be drawn only inside a gh.parallel loop")
        loop.streams.setdefault(place, f"streams{place}")
        draw = getattr(draws.Draws(self._writer, f"stream{place}"), method)

        def handler(*arguments: Value, **keywords: Value) -> Value:
            named = {k: _dtype(x) if k == "dtype" else self.number(x) for k, x in keywords.items()}
            return draw(*map(self.number, arguments), **named)

        vars(handler)["__wrapped__"] = draw  # its signature is the one to check
        return handler

    # Sequences

    def _enumerate(self, items: Value, start: Value = None) -> Zipped:
        writer = self._writer
        first = ranges.integer(writer, start or constant(0), "the start of enumerate")
        stop = operate(writer, "add", operator.add, first, ranges.length(writer, items))
        return Zipped((Range(first, stop, constant(1)), items))

    def _zip(self, parts: tuple[Value, ...], strict: Value) -> Zipped:
        writer = self._writer
        if strict is not None and self.number(strict).constant is not False:
            first, *others = (text_of(writer, ranges.length(writer, each)) for each in parts)
            for other in others:
                writer.check(f"{first} != {other}", ValueError, "zip: the lengths differ")
        return Zipped(parts)

    def _full(self, shape: Value, fill_value: Value, dtype: Value = None) -> Subarray:
        extents = shape.items if isinstance(shape, Tuple) else [shape]
        sizes = [ranges.integer(self._writer, each, "a local array's size") for each in extents]
        if any(each.constant is None for each in sizes):
            raise NotConstantError("a local array's size must be a constant, or a captured int")
        value = self.number(fill_value)
        kind = value.dtype if dtype is None else _dtype(dtype)
        return self._arrays.local([each.constant for each in sizes], kind, [value])

    def _array(self, object: Value, dtype: Value = None) -> Subarray:
        shape, items = [], [object]
        while items and all(isinstance(each, Tuple) for each in items):
            shape.append(len(items[0].items))
            if any(len(each.items) != shape[-1] for each in items):
                raise RefusalError("the rows of this array differ in length")
            items = [item for each in items for item in each.items]
        values = list(map(self.number, items))
        kinds = [each.dtype for each in values] or [FLOAT64]
        kind = dtypes.promote(*kinds) if dtype is None else _dtype(dtype)
        return self._arrays.local(shape, kind, values)


def _is_immutable(value: object) -> bool:
    """Say whether a value's attributes can be part of a translation, which later calls reuse."""
    is_number_type = isinstance(value, type) and value in NUMBERS
    return is_number_type or isinstance(value, str | np.dtype | np.ufunc)


def _dtype(value: Value) -> DType:
    if not isinstance(value, Fixed):
        raise RefusalError("dtype must be a dtype, such as np.float32 or x.dtype")
    try:
        return dtypes.supported(value.value, "dtype")
    except TypeError as error:
        raise RefusalError(str(error)) from None
