"""Splitting all that a call depends on into a description, which picks the code, and leaves.

Leaves are the arrays, numbers and generators that a launch is given. What a function captures is
read again at every call, and described as its arguments are.
"""

import builtins
import dataclasses
from collections.abc import Hashable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.runtime.dtypes import NUMBERS, DType
from gpuhal.runtime.selection import DeviceLike
from gpuhal.transforms.python_kernels.source import Path, Source, source_of

LIBRARIES = ("builtins", "cmath", "gpuhal", "math", "numpy")
"""The packages whose functions are known by identity, and never read as helpers."""


@runtime_checkable
class Generator(Protocol):
    """What a kernel needs of `gh.random.Generator`."""

    def streams(self, n: int, *, device: DeviceLike = None) -> Array: ...


class ArrayLeaf(NamedTuple):
    place: int
    dtype: DType
    rank: int
    unit_stride: bool
    """Whether neighbours along the last axis are neighbours in memory."""


class NumberLeaf(NamedTuple):
    place: int
    type: type


class GeneratorLeaf(NamedTuple):
    place: int


class Fixed(NamedTuple):
    """A value that is part of the code."""

    value: Any
    spelling: str
    """It tells apart values that compare equal, such as 1 and 1.0."""


class Unusable(NamedTuple):
    """Something that is an error to use, for this reason."""

    reason: str


class Group(NamedTuple):
    """A tuple, a named tuple or a dataclass."""

    items: tuple[Hashable, ...]
    fields: tuple[str, ...]


class Function(NamedTuple):
    """A user's function, with what it captures and its parameters' defaults."""

    source: Source
    captured: tuple[tuple[Path, Hashable], ...]
    defaults: tuple[tuple[str, Hashable], ...]


def is_users(value: object) -> bool:
    """Say whether a value is a Python function whose source should be translated."""
    return type(value) is FunctionType and not _is_from_library(value)


def _is_from_library(definition: FunctionType | type) -> bool:
    return (definition.__module__ or "").partition(".")[0] in LIBRARIES


def captured_by(function: FunctionType) -> dict[Path, object]:
    """Return the present value of each path that a function uses, up to its first array or number.

    A name that is not defined is left out.
    """
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    found = {}
    for path in source_of(code).paths:
        try:
            if (name := path[0]) in cells:
                value = cells[name].cell_contents
            elif name in function.__globals__:
                value = function.__globals__[name]
            else:
                value = vars(builtins)[name]
            length = 1
            while length < len(path) and not _has_attributes_in_kernels(value):
                if type(value) is ModuleType and value.__name__ == "gpuhal.numpy":
                    value = np  # on numbers its functions mean what NumPy's do
                value = getattr(value, path[length])
                length += 1
        except (AttributeError, KeyError, ValueError):
            continue
        found[path[:length]] = value
    return found


def _has_attributes_in_kernels(value: object) -> bool:
    if isinstance(value, ModuleType):
        return False
    return type(value) in NUMBERS or isinstance(value, Array | np.ndarray | Generator)


def defaults_of(function: FunctionType) -> dict[str, object]:
    """Return a function's default arguments by name."""
    if not (function.__defaults__ or function.__kwdefaults__):
        return {}
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()), strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})


class CapturedNumbers:
    """Decides which of a kernel's captured numbers are constants of its code.

    Each is one until it is seen to change. From then on it is an argument, so that a time or a step
    count in a global compiles nothing further.
    """

    def __init__(self) -> None:
        self._first: dict[Hashable, str] = {}
        self._changed: set[Hashable] = set()
        self.must_be_constant = False
        """Set once the kernel has needed one as a constant, such as a local array's size."""

    def is_constant(self, where: Hashable, spelling: str) -> bool:
        if self._first.setdefault(where, spelling) != spelling:
            self._changed.add(where)
        return self.must_be_constant or where not in self._changed


class Describer:
    """Describes the values of one call, and collects their leaves."""

    def __init__(self, name: str, numbers: CapturedNumbers) -> None:
        self.leaves: list[Any] = []
        self.generators: list[int] = []
        """The places of the leaves that are generators."""
        self._name, self._numbers = name, numbers
        self._shared: dict[int, Hashable] = {}
        self._open: list[FunctionType] = []

    def function(self, function: FunctionType) -> Function | Unusable:
        if function in self._open:
            return Unusable(f"{function.__name__} calls itself, and a kernel cannot recurse")
        self._open.append(function)
        source = source_of(function.__code__)
        captured = [(p, self.value(x, (source, p))) for p, x in captured_by(function).items()]
        defaults = [(n, self.value(x, (source, n))) for n, x in defaults_of(function).items()]
        self._open.pop()
        return Function(source, tuple(captured), tuple(defaults))

    def value(self, value: Any, where: Hashable = None) -> Hashable:
        """Describe an argument, or with `where` a value that is captured there."""
        kind = type(value)
        if kind in NUMBERS:
            if where and self._numbers.is_constant(where, spelling := repr(value)):
                return Fixed(value, spelling)
            return NumberLeaf(self._place(value), kind)
        if isinstance(value, Array | np.ndarray) or (kind is list and not where):
            if not where:
                return self._array(value)
            if id(value) not in self._shared:  # a kernel and its helpers see one array as one
                self._shared[id(value)] = self._array(value)
            return self._shared[id(value)]
        if is_users(value):
            return self.function(value)
        if isinstance(value, tuple | list):
            return self._group(value, getattr(value, "_fields", ()), where)
        is_record = dataclasses.is_dataclass(kind) and not _is_from_library(kind)
        if (
            value is None
            or (callable(value) and not is_record)
            or isinstance(value, str | np.dtype)
        ):
            if isinstance(value, Hashable):
                return Fixed(value, kind.__name__)
        elif isinstance(value, Generator):
            if id(value) not in self._shared:
                self.generators.append(self._place(value))
                self._shared[id(value)] = GeneratorLeaf(self.generators[-1])
            return self._shared[id(value)]
        elif isinstance(value, int):  # such as the member of an IntEnum
            return self.value(int(value), where)
        elif dataclasses.is_dataclass(value):
            fields = tuple(each.name for each in dataclasses.fields(value))
            return self._group([getattr(value, each) for each in fields], fields, where)
        return Unusable(f"a kernel cannot use a value of type {kind.__name__}")

    def _group(self, items: Any, fields: tuple[str, ...], where: Hashable) -> Group:
        described = [self.value(x, where and (where, k)) for k, x in enumerate(items)]
        return Group(tuple(described), fields)

    def _array(self, value: Any) -> ArrayLeaf:
        if isinstance(value, Array):
            view = value._view
            unit = view.contiguous or view.strides[-1] == view.dtype.itemsize
            return ArrayLeaf(self._place(value), view.dtype, len(view.shape), unit)
        host = operands.source(value, f"{self._name}: an array")
        return ArrayLeaf(self._place(host), operands.dtype_of(host), len(host.shape), True)

    def _place(self, leaf: object) -> int:
        self.leaves.append(leaf)
        return len(self.leaves) - 1
