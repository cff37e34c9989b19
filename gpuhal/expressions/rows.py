"""A row is all that defines an elementwise function: its name, its dtypes, C and a NumPy form."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuhal.expressions.nodes import Call, Expression, Function, HeaderGroup
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import (
    DTYPES,
    DTYPES_BY_NAME,
    PYTHON_SCALARS,
    RAW128,
    DType,
    DTypeSet,
    Kind,
)

Code = str | Mapping[str, str] | Callable[..., str]
Headers = Sequence[HeaderGroup] | Callable[[DType, str], Sequence[HeaderGroup]]


class Row:
    """An elementwise function for all the dtypes that it accepts.

        Row("lerp", "T a, T b, W t", {"f": "a + t * (b - a)"}, lambda a, b, t: a + t * (b - a))

    `signature` is a NumPy ufunc, whose rule for dtypes it follows, with the parameters `x`, or `x1`
    and `x2`. Or it lists typed parameters, and then `-> type` if the result is not a `T`. A type is
    `T`, to which those operands promote, `W` (`T` widened), `R` (the real part of `T`), or a type
    of the dialect. Each operand is cast to its parameter's type.

    `code` is as `Function` takes it. It may be a mapping from NumPy's kinds, such as `"iu"`, to the
    code for a `T` of those, or a function of the input dtypes that returns the code. `host`
    computes the same with NumPy, and is the ufunc by default. `headers` are those that the code
    needs, or a function of `T` and the code that returns them. Calling a row on expressions gives a
    `Call`.
    """

    def __init__(
        self,
        name: str,
        signature: np.ufunc | str,
        code: Code,
        host: Callable[..., Any] | None = None,
        *,
        headers: Headers = (),
        raw: bool = False,
        general: "Row | None" = None,
    ) -> None:
        self.name, self.raw = name, raw
        self.general = general
        """If this is a quick form for some values, the row that gives the same bits for any."""
        self._code, self._headers = code, headers
        self._functions: dict[tuple[int, ...], Function] = {}
        if isinstance(signature, str):
            declared, _, result = signature.partition(" -> ")
            types, self.parameters = zip(*map(str.split, declared.split(",")), strict=True)
            self.ufunc, self._types = None, (*types, result or "T")
        else:
            self.ufunc, self._types = signature, ()
            self.parameters = ("x",) if signature.nin == 1 else ("x1", "x2")
        self.host = host or self.ufunc

    def __call__(self, *operands: Expression) -> Call:
        return self.function([each.dtype for each in operands])(*operands)

    def function(self, kinds: Sequence[Kind]) -> Function:
        """Return the function for operands of these kinds, or raise `TypeError`."""
        key = tuple(map(id, kinds))  # a dtype equals its Python type, which promotes differently
        if key not in self._functions:
            *inputs, result = self._by_ufunc(kinds) if self.ufunc else self._by_types(kinds)
            dtype = result if self.raw else inputs[0]
            code = self._code(*inputs) if callable(self._code) else self._code
            if not isinstance(code, str):
                code = next(text for own, text in code.items() if dtypes.like(dtype).kind in own)
            headers = self._headers(dtype, code) if callable(self._headers) else self._headers
            self._functions[key] = Function(
                self.name, self.parameters, tuple(inputs), result, code, tuple(headers), self.raw
            )
        return self._functions[key]

    @cached_property
    def dtypes(self) -> DTypeSet:
        """The dtypes for which it is defined, if all its operands have the same one."""
        if self.ufunc:
            return DTypeSet(lambda traits: self._ufunc_takes(traits.like))
        return dtypes.of_kinds("".join(self._code)) if isinstance(self._code, Mapping) else DTYPES

    def computes_in(self, dtype: DType) -> DType:
        """Return the dtype of the arithmetic, if all its operands have this one of `dtypes`."""
        return self.function(self._operands_of(dtype)).dtype

    def as_bits(self, operands: Sequence[DType], result: DType) -> tuple[list[DType], DType]:
        """Return the dtypes as which a kernel may see these operands and this result.

        A raw function that casts nothing sees only bits, so all dtypes of a width share its kernel.
        """
        generic = [own == "T" for own in self._types]
        pairs = list(zip(operands, generic, strict=False))
        if not (self.raw and generic[-1]) or any(is_t and x is not result for x, is_t in pairs):
            return list(operands), result
        bits = dtypes.bits_dtype(result.itemsize)
        return [bits if is_t else dtype for dtype, is_t in pairs], bits

    def _operands_of(self, dtype: DType) -> list[DType]:
        """Return this dtype for each operand, but for an exponent that must be an integer."""
        return [dtype, dtypes.INT32] if self.ufunc is np.ldexp else [dtype] * len(self.parameters)

    def _ufunc_takes(self, dtype: DType) -> bool:
        try:
            self._by_ufunc(self._operands_of(dtype))
        except TypeError:
            return False
        return True

    def _by_ufunc(self, kinds: Sequence[Any]) -> list[DType]:
        assert self.ufunc
        all_weak = all(isinstance(kind, type) for kind in kinds)
        given = [PYTHON_SCALARS[kind] for kind in kinds] if all_weak else kinds
        try:
            return dtypes.loop_of(self.ufunc, given, self.name)
        except TypeError:
            shown = (f"a Python {k.__name__}" if isinstance(k, type) else k for k in kinds)
            listed = " and ".join(map("{} is {}".format, self.parameters, shown))
            raise TypeError(f"{self.name}: {listed}, for which the op is not defined") from None

    def _by_types(self, kinds: Sequence[Kind]) -> list[DType]:
        generic = [k for k, own in enumerate(self._types[:-1]) if own == "T"]
        types: dict[str, DType] = {}
        if generic and kinds[generic[0]] is RAW128:
            types["T"] = RAW128
        elif generic:
            dtype = dtypes.promote(*(kinds[k] for k in generic))
            first, *others = (self.parameters[k] for k in generic)
            names = f"{first} with {' and '.join(others)}" if others else first
            dtypes.require_among(self.dtypes, dtype, f"{self.name}: {names}")
            types |= {"T": dtype, "W": dtypes.wide(dtype), "R": dtypes.real_of(dtype)}
        return [types[own] if own in types else DTYPES_BY_NAME[own] for own in self._types]
