"""Running a function of Python's numbers on whole arrays, for `vectorize`.

The function is rebuilt so that it can reach only numbers and known mathematical functions, which
shows that it has no state. It then runs once for each way through its branches. Elements for which
Python would differ from the device, by raising or by going on to big integers, are noted as doubts.
"""

import builtins
import dis
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Device

_MOST_PATHS = 32
_EXACT = 2**53  # float64 holds every integer below this
_REFUSED_OPCODES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "DELETE_", "IMPORT_", "IS_OP")
_DIVISIONS = operator.truediv, operator.floordiv, operator.mod
_BITWISE = operator.and_, operator.or_, operator.xor


class UntraceableError(Exception):
    """The function must run on the host. The message says why."""


def both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return an operator's method and its reflected method, for a subclass of `Arithmetic`."""
    return (
        lambda self, other: self._apply(function, self, other),
        lambda self, other: self._apply(function, other, self),
    )


class Arithmetic:
    """The binary operators that traced numbers and traced lines share."""

    def _apply(self, function: Callable[..., Any], *given: Any) -> Any:
        raise NotImplementedError

    __add__, __radd__ = both_ways(operator.add)
    __sub__, __rsub__ = both_ways(operator.sub)
    __mul__, __rmul__ = both_ways(operator.mul)
    __truediv__, __rtruediv__ = both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = both_ways(operator.floordiv)
    __mod__, __rmod__ = both_ways(operator.mod)
    __pow__, __rpow__ = both_ways(operator.pow)
    __and__, __rand__ = both_ways(operator.and_)
    __or__, __ror__ = both_ways(operator.or_)


@dataclass
class _Path:
    """One run of the function, in which each branch goes the same way for all the elements."""

    device: Device
    choices: list[bool]
    """Which way the branches go. Beyond these, they are taken."""
    conditions: list[Array] = field(default_factory=list)
    reached: Any = True
    """Which elements come this way."""
    doubts: Any = False

    def doubt(self, elements: Array) -> None:
        self.doubts = self.doubts | (elements & self.reached)

    def branch(self, condition: Array) -> bool:
        if len(self.conditions) == len(self.choices):
            self.choices.append(True)
        if len(self.choices) > _MOST_PATHS:
            raise UntraceableError("it loops or branches too often on its arguments")
        taken = self.choices[len(self.conditions)]
        self.conditions.append(condition)
        self.reached = self.reached & (condition if taken else ~condition)
        return taken

    def array(self, value: Any) -> Array:
        """Return a traced or constant number as bool, int64 or float64."""
        if isinstance(value, _Number):
            return value._array
        if not isinstance(value, float) and not (isinstance(value, int) and abs(value) < _EXACT):
            raise UntraceableError(f"it computes with {value!r}")
        return gh.full((), value, device=self.device)


def _arithmetic(function: Callable[..., Any], path: _Path, *given: Any) -> "_Number":
    a, b = map(path.array, given)
    kinds = a.dtype.kind + b.dtype.kind
    if function in _BITWISE:
        return _Number(path, function(a, b))
    if kinds == "bb":
        raise UntraceableError("it computes with two bools, which Python and NumPy do differently")
    if function in _DIVISIONS:
        path.doubt(b == 0)
        b = gh.where(b == 0, 1, b)
    if "f" not in kinds and function is not operator.truediv:
        if function is operator.pow:
            path.doubt(b < 0)
            b = gh.maximum(b, 0)
        path.doubt(~(abs(function(a.astype(float), b.astype(float))) < _EXACT))
    elif function is operator.pow:
        return _checked(function, path, *given)
    return _Number(path, function(a, b))


def _checked(function: Callable[..., Any], path: _Path, *given: Any) -> "_Number":
    """Apply a function of floats, for which Python raises where the device gives NaN or inf."""
    arrays = [path.array(each) for each in given]
    if any(x.dtype.kind == "b" for x in arrays):
        raise UntraceableError("it takes a mathematical function of a bool")
    found = function(*(x.astype(float, copy=False) for x in arrays))
    path.doubt(~gh.isfinite(found) & ~gh.isnan(sum(arrays[1:], arrays[0])))
    return _Number(path, found)


def _comparison(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: _Number(self._path, function(self._array, self._path.array(other)))


class _Number(Arithmetic):
    """Stands for one of Python's numbers, with a value for each element."""

    def __init__(self, path: _Path, array: Array) -> None:
        self._path, self._array = path, array

    def _apply(self, function: Callable[..., Any], *given: Any) -> "_Number":
        return _arithmetic(function, self._path, *given)

    __xor__, __rxor__ = both_ways(operator.xor)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> "_Number":
        return _Number(self._path, -self._array)

    def __abs__(self) -> "_Number":
        return _Number(self._path, abs(self._array))

    def __bool__(self) -> bool:
        return self._path.branch(self._array.astype(bool, copy=False))

    def __repr__(self) -> NoReturn:
        raise UntraceableError("it makes text of its arguments")

    def _as_float(self) -> "_Number":
        return _Number(self._path, self._array.astype(float, copy=False))

    def _as_integer(self, rounding: str) -> "_Number":
        x = self._array
        if dtypes.is_float(x.dtype):
            self._path.doubt(~(abs(x) < _EXACT))
            x = getattr(gh, rounding)(x)
        return _Number(self._path, x.astype(int, copy=False))


def _lifted(own: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that is `own` for constants, and `traced` otherwise."""
    return lambda *given: (traced if _Number in map(type, given) else own)(*given)


def _mathematical(name: str, *given: Any) -> _Number:
    path = next(each._path for each in given if isinstance(each, _Number))
    return _checked(getattr(gh, name), path, *given)


_FUNCTIONS: dict[Any, Any] = {each: each for each in (abs, bool, len, max, min, pow, range, sum)}
_FUNCTIONS |= {np.abs: abs, float: _lifted(float, _Number._as_float)}
_FUNCTIONS |= {
    own: _lifted(own, partial(_Number._as_integer, rounding=name))
    for own, name in ((int, "trunc"), (round, "round"), (math.floor, "floor"), (math.ceil, "ceil"))
}
_FUNCTIONS |= {
    (own := getattr(module, name)): _lifted(own, partial(_mathematical, name))
    for module in (math, np)
    for name in (
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
        *("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "hypot"),
    )
}


class _Module:
    """Stands for `math` or NumPy, and offers only their constants and the known functions."""

    def __init__(self, module: ModuleType, functions: Mapping[Any, Any]) -> None:
        self._module, self._functions = module, functions

    def __getattr__(self, name: str) -> Any:
        member = vars(self._module).get(name)
        if type(member) is not float and not _is_known(member, self._functions):
            raise UntraceableError(f"it uses {self._module.__name__}.{name}")
        return stateless(member, self._functions)


def stateless(
    value: Any, functions: Mapping[Any, Any] = _FUNCTIONS, within: tuple[Any, ...] = ()
) -> Any:
    """Return what stands for a constant, a module or a function while tracing.

    `functions` maps those that may be called to what stands for them.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is np.float64:
        return float(value) if functions is _FUNCTIONS else value  # only Python's numbers are weak
    if type(value) is tuple:
        return tuple(stateless(each, functions, within) for each in value)
    if isinstance(value, ModuleType) and value.__name__ in ("math", "numpy", "gpuhal.numpy"):
        return _Module(math if value is math else np, functions)
    if _is_known(value, functions):
        return functions[value]
    if type(value) is FunctionType and value not in within:
        return _rebuilt(value, functions, (*within, value))
    raise UntraceableError(f"it uses {getattr(value, '__name__', f'a {type(value).__name__}')}")


def _is_known(value: Any, functions: Mapping[Any, Any]) -> bool:
    return isinstance(value, type | np.ufunc | type(abs) | type(np.sum)) and value in functions


def _rebuilt(
    function: FunctionType, functions: Mapping[Any, Any], within: tuple[Any, ...]
) -> FunctionType:
    code = function.__code__
    instructions = list(dis.get_instructions(code))
    if (
        code.co_exceptiontable
        or any(isinstance(each, CodeType) for each in code.co_consts)
        or any(each.opname.startswith(_REFUSED_OPCODES) for each in instructions)
    ):
        raise UntraceableError(f"{function.__name__} does more than arithmetic and branches")
    scope = vars(builtins) | function.__globals__
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    rebuilt = FunctionType(
        code,
        {name: stateless(scope[name], functions, within) for name in names},
        argdefs=stateless(function.__defaults__, functions, within),
        closure=tuple(
            CellType(stateless(cell.cell_contents, functions, within))
            for cell in function.__closure__ or ()
        ),
    )
    defaults = function.__kwdefaults__ or {}
    rebuilt.__kwdefaults__ = {name: stateless(x, functions, within) for name, x in defaults.items()}
    return rebuilt


def _paths(device: Device) -> Iterator[_Path]:
    """Yield a path, and once it has been run, the next one that its branches leave open."""
    choices: list[bool] = []
    for _ in range(_MOST_PATHS):
        yield _Path(device, choices)
        while choices and not choices[-1]:
            choices.pop()
        if not choices:
            return
        choices[-1] = False
    raise UntraceableError("it loops or branches too often on its arguments")


def _argument(path: _Path, value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    if value.dtype.kind == "c":
        raise UntraceableError("an argument is complex")
    if value.dtype.kind in "iu" and value.itemsize == 8:
        path.doubt(abs(value.astype(float)) >= _EXACT)
    wide = {"b": bool, "f": float}.get(dtypes.like(value.dtype).kind, int)
    return _Number(path, value.astype(wide, copy=False))


def _result(path: _Path, value: Any, dtype: Any) -> Array:
    x = path.array(value)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        path.doubt(~((x >= float(limits.min)) & (x < float(limits.max + 1))))
    return x.astype(dtype, copy=False)


def evaluate(
    function: Callable[..., Any],
    given: Mapping[int | str, Any],
    dtypes: Sequence[Any],
    shape: tuple[int, ...],
    device: Device,
) -> list[Array]:
    """Return the results of a `stateless` function, given its arguments by position or name."""
    found = [gh.zeros((), dtype, device) for dtype in dtypes]
    doubts = gh.zeros((), bool, device)
    for path in _paths(device):
        named: dict[Any, Any] = {key: _argument(path, value) for key, value in given.items()}
        placed = [named.pop(key) for key in given if isinstance(key, int)]
        returned = function(*placed, **named)
        values = returned if isinstance(returned, tuple) else (returned,)
        found = [
            gh.where(path.reached, _result(path, value, old.dtype), old)
            for value, old in zip(values, found, strict=True)
        ]
        doubts = doubts | path.doubts
    if doubts.any():
        raise UntraceableError("for some element Python raises an error or needs a wider number")
    return [x if x.shape == shape else gh.broadcast_to(x, shape).copy() for x in found]
