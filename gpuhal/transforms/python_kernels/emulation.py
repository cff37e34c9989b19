"""Running a kernel as ordinary Python, on NumPy's arrays and scalars.

The user's own code runs, so `print` and a debugger work. Only what it is given and what it captures
are replaced, by things that mean what they do on a device.
"""

import builtins
import cmath
import math
import sys
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial, reduce
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from gpuhal.arrays.execution import DeferredError
from gpuhal.dispatch import operands
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import PYTHON_SCALARS, HostArray, Kind
from gpuhal.transforms.python_kernels import functions
from gpuhal.transforms.python_kernels.arguments import (
    ArrayLeaf,
    Fixed,
    Function,
    GeneratorLeaf,
    Group,
    NumberLeaf,
)
from gpuhal.transforms.python_kernels.arithmetic import cast_on_host, common_kind
from gpuhal.transforms.python_kernels.draws import HostDraws
from gpuhal.transforms.python_kernels.indices import parallel
from gpuhal.transforms.python_kernels.memory import out_of_bounds
from gpuhal.transforms.python_kernels.source import Line, Path, Source, source_of
from gpuhal.transforms.python_kernels.translation import Translation
from gpuhal.transforms.python_kernels.values import dtype_of


def run(
    translation: Translation,
    function: Function,
    arguments: Sequence[Hashable],
    leaves: Sequence[Any],
) -> None:
    """Call a kernel's function. The leaves end with the streams of each loop's generators."""
    call = _Call(translation, leaves)
    values = list(map(call.rebuilt, arguments))
    keywords = [each.arg for each in function.source.tree.args.kwonlyargs]
    count = len(values) - len(keywords)
    call.rebuilt(function)(*values[:count], **dict(zip(keywords, values[count:], strict=True)))
    if call.errors:
        raise DeferredError(call.errors[0])


def function_with(
    source: Source, captured: Mapping[Path, Any], defaults: Mapping[str, Any]
) -> FunctionType:
    """Return a function that has this source, and finds these values at the paths that it uses."""
    names: dict[str, Any] = {}
    for path, value in captured.items():
        if not any(path[:length] in captured for length in range(1, len(path))):
            space = names
            for name in path[:-1]:
                space = vars(space.setdefault(name, SimpleNamespace()))
            space[path[-1]] = value
    function = FunctionType(source.code, {"__builtins__": builtins} | names)
    declared = source.tree.args
    positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    function.__defaults__ = tuple(defaults[name] for name in positional if name in defaults)
    function.__kwdefaults__ = {name: x for name, x in defaults.items() if name not in positional}
    return function


class _Call:
    def __init__(self, translation: Translation, leaves: Sequence[Any]) -> None:
        self.errors: list[Exception] = []
        self._leaves = leaves
        self._labels = {each.place: f"`{each.label}`" for each in translation.arrays}
        self._generators: dict[int, HostDraws] = {}
        self._loops = iter(translation.loops)
        count = sum(len(each.streams) for each in translation.loops)
        self._streams = iter(leaves[len(leaves) - count :])

    def rebuilt(self, description: Hashable) -> Any:
        match description:
            case ArrayLeaf(place):
                return _Array.of(self._leaves[place], self._labels.get(place, ""), self.errors)
            case NumberLeaf(place):
                return self._leaves[place]
            case GeneratorLeaf(place):
                return self._generators.setdefault(place, HostDraws())
            case Group(items, fields):
                values = list(map(self.rebuilt, items))
                return (
                    namedtuple("Group", fields, rename=True)(*values) if fields else tuple(values)
                )
            case Function(source, captured, defaults):
                own = {path: self.rebuilt(each) for path, each in captured}
                return function_with(source, own, {n: self.rebuilt(x) for n, x in defaults})
            case Fixed(value):
                return self._stand_in(value) if callable(value) else value
        return None

    def _stand_in(self, function: Any) -> Any:
        if function is parallel:
            return self._parallel
        if function in (np.array, np.empty, np.full, np.ones, np.zeros):
            make = np.zeros if function is np.empty else function
            return lambda *x, **named: _Array.of(make(*x, **named), "a local array", self.errors)
        if function in functions.AS_UFUNC or function in functions.FROM_C:
            return partial(_math, function)
        if function in (min, max):
            return partial(_extreme, function)
        if function in functions.TO_INT:
            return lambda x: function(np.asarray(x).item())
        if not isinstance(function, np.ufunc) and (op := functions.op_behind(function)):
            return partial(_op, op.row)
        return {complex: _complex, cmath.phase: _phase}.get(function, function)

    def _parallel(self, *axes: Any) -> Iterator[Any]:
        streams = {place: next(self._streams) for place in next(self._loops).streams}
        for number, index in enumerate(parallel(*axes)):
            for place, each in streams.items():
                self._generators[place].start(each, number)
            yield index


class _Array(np.ndarray[Any, Any]):
    """Skips an access with a bad index and notes the first, and casts as a kernel's store does."""

    _label, _axis, _is_real = "", 0, True
    _errors: list[Exception]

    @classmethod
    def of(cls, values: HostArray, label: str, errors: list[Exception]) -> "_Array":
        array = values.view(cls)
        array._label, array._errors = label, errors
        return array

    def _allows(self, indices: tuple[Any, ...]) -> bool:
        for axis, (index, size) in enumerate(zip(indices, self.shape, strict=False), self._axis):
            if not -size <= int(index) < size:
                if not self._errors:
                    frame = sys._getframe(2)
                    line = Line(source_of(frame.f_code), frame.f_lineno)
                    problem = out_of_bounds(self._label, axis, int(index), size)
                    self._errors.append(IndexError(line.describe(problem)))
                return False
        return self._is_real

    def __getitem__(self, key: Any) -> Any:
        plain, indices = self.view(np.ndarray), key if isinstance(key, tuple) else (key,)
        if not (self._label and all(isinstance(x, int | np.integer | _Array) for x in indices)):
            return plain[key]  # only a debugger or `print` gets here
        is_real = self._allows(indices)
        rest = self.shape[len(indices) :]
        part = plain[tuple(map(int, indices))] if is_real else np.zeros(rest, self.dtype)[()]
        if not rest:
            return part
        row = self.of(part, self._label, self._errors)
        row._axis, row._is_real = self._axis + len(indices), is_real
        return row

    def __setitem__(self, key: Any, value: Any) -> None:
        indices = key if isinstance(key, tuple) else (key,)
        if not (type(value) is int and self.dtype.kind in "iu"):  # NumPy checks that such fits
            value = cast_on_host(value, self.dtype)
        if self._allows(indices):
            self.view(np.ndarray)[tuple(map(int, indices))] = value

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __str__(self) -> str:
        return str(self.view(np.ndarray))

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return array if array is self else np.asarray(array)[()]


def _kind_of(values: Sequence[Any]) -> Kind:
    return common_kind(
        [type(x) if type(x) in PYTHON_SCALARS else operands.kind_of(x) for x in values]
    )


def _as_kind(value: Any, kind: Kind) -> Any:
    return kind(value) if isinstance(kind, type) else kind.type(value)


def _math(function: Any, *values: Any) -> Any:
    """Compute on the host what `calls.Library._math` writes as C. The two must agree."""
    if function.__name__ == "log" and len(values) == 2:
        return _math(function, values[0]) / _math(function, values[1])
    if function is math.hypot and len(values) > 2:
        return _math(function, _math(function, *values[:-1]), values[-1])
    kind = functions.computes_in(function, _kind_of(values))
    given = [dtype_of(kind).type(each) for each in values]
    if function in functions.FROM_C:
        return _as_kind(function(*given), kind)
    result = functions.AS_UFUNC[function](*given)
    return result.item() if isinstance(kind, type) or result.dtype.kind == "b" else result


def _extreme(function: Callable[[Any, Any], Any], *values: Any) -> Any:
    def of_two(a: Any, b: Any) -> Any:
        kind = _kind_of([a, b])
        return function(_as_kind(a, kind), _as_kind(b, kind))

    return reduce(of_two, values[0] if len(values) == 1 else values)


def _complex(*parts: Any) -> Any:
    return _as_kind(complex(*parts), functions.computes_in(cmath.exp, _kind_of(parts)))


def _phase(value: Any) -> Any:
    z = _complex(value)
    return _math(math.atan2, z.imag, z.real)


def _op(row: Any, *values: Any) -> Any:
    function = row.function(list(map(operands.kind_of, values)))
    given = [
        np.asarray(x).astype(t).astype(dtypes.wide(t))
        for x, t in zip(values, function.inputs, strict=True)
    ]
    return np.asarray(row.host(*given)).astype(function.result)[()]
