"""Typed scalar expressions: what a kernel computes for each element, apart from any loop."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuhal.runtime.dtypes import DType

HeaderGroup = tuple[Path, ...]
"""Files that are read one after the other. A kernel holds each distinct group once."""

_COSTLY = re.compile(r"/|MATH|hal_(div|exp|log|sqrt|tame_div|tanh)")


@dataclass(frozen=True)
class Function:
    """A scalar function in C, for fixed dtypes. Calling it on expressions gives a `Call`.

    `code` is a C expression of the parameters, which statements that end in `;` may precede. It
    sees each value widened, so a float16 as a float32, and its result is rounded to `result`. In
    it, `T` stands for the dtype of the first input and `W` for that dtype widened.

    A `raw` function only moves values. It sees them as they are stored, and `T` is its result.
    """

    name: str
    parameters: tuple[str, ...]
    inputs: tuple[DType, ...]
    result: DType
    code: str
    headers: tuple[HeaderGroup, ...] = ()
    raw: bool = False

    @property
    def dtype(self) -> DType:
        """What `T` stands for."""
        return self.result if self.raw else self.inputs[0]

    @property
    def is_costly(self) -> bool:
        """Whether it takes longer than reading its value from memory would."""
        return bool(_COSTLY.search(self.code))

    def __call__(self, *operands: Expression) -> Call:
        pairs = zip(operands, self.inputs, strict=True)
        return Call(self.result, tuple(cast(*pair) for pair in pairs), self)


@dataclass(frozen=True, eq=False, slots=True)
class Expression:
    """A value of a dtype. Expressions compare by identity, so a shared one is computed once."""

    dtype: DType
    operands: tuple[Expression, ...]


class Input(Expression):
    """An element of an array, or a scalar, that the kernel is given."""

    __slots__ = ()


class Cast(Expression):
    """Its one operand in another dtype, converted as `hal_cast` does it."""

    __slots__ = ()


@dataclass(frozen=True, eq=False, slots=True)
class Call(Expression):
    """A function of its operands, which have the function's input dtypes."""

    function: Function


def cast(value: Expression, dtype: DType) -> Expression:
    """Return a value in a dtype."""
    return value if value.dtype is dtype else Cast(dtype, (value,))


@dataclass(frozen=True, eq=False)
class Computation:
    """Some outputs as expressions of some inputs. `name` is for the kernels that compute it."""

    name: str
    inputs: tuple[Input, ...]
    outputs: tuple[Expression, ...]

    @classmethod
    def trace(
        cls,
        name: str,
        compute: Callable[..., Expression | tuple[Expression, ...]],
        input_dtypes: Sequence[DType],
        output_dtypes: Sequence[DType],
    ) -> Computation:
        """Call `compute` on inputs of these dtypes, and cast what it returns to those."""
        inputs = tuple(Input(dtype, ()) for dtype in input_dtypes)
        returned = compute(*inputs)
        values = returned if isinstance(returned, tuple) else (returned,)
        return cls(name, inputs, tuple(cast(*p) for p in zip(values, output_dtypes, strict=True)))

    def in_order(self) -> list[Expression]:
        """Return each cast and call that the outputs need, after those that it needs itself."""
        ordered: dict[Expression, None] = {}
        stack = list(reversed(self.outputs))  # a long chain would overflow Python's own stack
        while stack:
            if missing := [each for each in stack[-1].operands if each not in ordered]:
                stack += reversed(missing)
            else:
                ordered[stack.pop()] = None
        return [each for each in ordered if not isinstance(each, Input)]
