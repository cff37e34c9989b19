"""What an expression of a kernel stands for while it is translated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, Kind
from gpuhal.transforms.python_kernels import bounds
from gpuhal.transforms.python_kernels.bounds import Bound

Value = Any
"""One of the classes here, or a description that needs no C: `Fixed`, `Function` and so on."""

Linear = Mapping[str, int]
"""A sum of multiples of the parallel loop's counters and of values that all its iterations share.

The keys are their names in C, and "" for the constant term.
"""


class RefusalError(Exception):
    """Something that a kernel cannot do. The translator adds the user's line."""


class NotConstantError(RefusalError):
    """A number that must be known when the kernel is compiled is not."""


@dataclass(frozen=True, eq=False)
class Number:
    """A scalar. One of Python's types is weak, as in NumPy, and is held in 64 bits."""

    kind: Kind
    text: str
    """A name in C whose value never changes. A constant has none."""
    bound: Bound
    constant: Any = None
    counters: frozenset[str] = frozenset()
    """The counters of the parallel loop that it may depend on."""
    linear: Linear | None = None
    place: int | None = None
    """Its place among the leaves, if it is an argument."""

    @property
    def is_weak(self) -> bool:
        return isinstance(self.kind, type)

    @property
    def dtype(self) -> DType:
        return dtype_of(self.kind)

    @property
    def form(self) -> Linear | None:
        """The number as a linear sum, or None if it is not an integer of that form."""
        if self.dtype.kind not in "iu":
            return None
        if self.constant is not None:
            return {"": int(self.constant)}
        return self.linear or (None if self.counters else {self.text: 1})


def dtype_of(kind: Kind) -> DType:
    """Return the dtype that a value of this kind is held in."""
    return PYTHON_SCALARS[kind] if isinstance(kind, type) else kind


def name_of(kind: Kind) -> str:
    return f"a Python {kind.__name__}" if isinstance(kind, type) else str(kind)


def constant(value: Any) -> Number:
    """Return a Python number or a NumPy scalar as a value."""
    kind = type(value) if type(value) in PYTHON_SCALARS else value.dtype
    is_whole = dtype_of(kind).kind in "biu"
    limits = (int(value), int(value)) if is_whole else bounds.limits_of(kind)
    return Number(kind, "", bounds.between(*limits), value)


def unknown(kind: Kind, text: str, counters: frozenset[str] = frozenset()) -> Number:
    """Return a value of which only the type is known."""
    return Number(kind, text, bounds.between(*bounds.limits_of(kind)), None, counters)


@dataclass(frozen=True, eq=False)
class Tuple:
    items: tuple[Value, ...]
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Range:
    start: Number
    stop: Number
    step: Number


@dataclass(frozen=True, eq=False)
class Zipped:
    """What `zip` returns. `enumerate` zips with a range."""

    parts: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Memory:
    """An array that the kernel is given, or one of an iteration's own."""

    label: str
    """What the user calls it."""
    pointer: str
    dtype: DType
    shape: tuple[Number, ...]
    strides: tuple[str, ...]
    """In elements."""
    place: int | None
    """Its place among the leaves. A local array has none."""
    loop: object = None
    """The parallel loop in which a local array was made."""


@dataclass(frozen=True, eq=False)
class Index:
    """An index along one axis."""

    value: Number
    extent: Number
    position: str
    """The name in C of its distance from the start, which is -1 if a check has failed."""


@dataclass(frozen=True, eq=False)
class Subarray:
    """An array with its first axes indexed. If all are, it is an element."""

    memory: Memory
    indices: tuple[Index, ...] = ()

    @property
    def shape(self) -> tuple[Number, ...]:
        return self.memory.shape[len(self.indices) :]


@dataclass(frozen=True, eq=False)
class Method:
    owner: Value
    name: str


@dataclass(frozen=True, eq=False)
class LastCounter:
    """The variable of a `for` that has ended. It is set only if the loop `ran`."""

    value: Value
    ran: Number = field(kw_only=True)
