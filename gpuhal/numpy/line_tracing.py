"""Running a function of one vector on all of an array's lines at once, for `apply_along_axis`.

As for `vectorize`, the function is rebuilt so that it can reach only what is known to have no
state. It may use operators, ufuncs, subscripts and the common reductions, scans and sorts.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

import gpuhal as gh
import gpuhal.numpy
from gpuhal.arrays.array import Array
from gpuhal.numpy.scalar_tracing import Arithmetic, UntraceableError, both_ways, stateless

_METHODS = {"all", "any", "argmax", "argmin", "argsort", "cumprod", "cumsum", "max", "mean", "min"}
_METHODS |= {"prod", "std", "sum", "var"}
TAKING_AXIS = _METHODS | {"diff", "median", "ptp", "sort"}
"""Given `axis=`, these do to every line at once what they do to one vector."""


def _elementwise(function: Callable[..., Any], *given: Any) -> Any:
    traced = [each for each in given if isinstance(each, _Lines)]
    if not all(isinstance(each, _Lines | int | float | np.number) for each in given):
        raise UntraceableError("an operand is neither a line nor a number")
    if not traced:
        return function(*given)
    ndim = max(each.ndim for each in traced)
    arrays = (x._array[..., *[None] * (ndim - x.ndim)] if type(x) is _Lines else x for x in given)
    return _Lines(function(*arrays), ndim)


def _along(name: str, lines: "_Lines") -> "_Lines":
    x = lines._vectors()
    found = getattr(gpuhal.numpy, name)(x, axis=-1)
    return _Lines(found, int(found.ndim == x.ndim))


class _Lines(Arithmetic):
    """Stands for a vector or a number, with a value for each line. A vector's axis is the last."""

    __array_ufunc__ = None  # so that NumPy's scalars leave an operator to this class

    def __init__(self, array: Array, ndim: int) -> None:
        self._array, self.ndim = array, ndim

    def _apply(self, function: Callable[..., Any], *given: Any) -> Any:
        return _elementwise(function, *given)

    __lt__, __gt__ = both_ways(operator.lt)
    __le__, __ge__ = both_ways(operator.le)
    __eq__, __ne__ = both_ways(operator.eq)[0], both_ways(operator.ne)[0]

    def _refuse(self, *_: object) -> NoReturn:
        raise UntraceableError("it branches on a line, loops over one, prints one or changes one")

    __bool__ = __iter__ = __repr__ = _refuse
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = _refuse
    __imod__ = __ipow__ = __iand__ = __ior__ = _refuse

    def __neg__(self) -> "_Lines":
        return _Lines(-self._array, self.ndim)

    def __abs__(self) -> "_Lines":
        return _Lines(abs(self._array), self.ndim)

    def __len__(self) -> int:
        return self._vectors().shape[-1]

    def __getitem__(self, key: Any) -> "_Lines":
        if type(key) not in (int, slice):
            raise UntraceableError("a subscript is neither an integer nor a slice")
        return _Lines(self._vectors()[..., key], int(type(key) is slice))

    def __getattr__(self, name: str) -> Callable[[], "_Lines"]:
        if name not in _METHODS:
            raise AttributeError(name)
        return partial(_along, name, self)

    def _vectors(self) -> Array:
        if not self.ndim:
            raise UntraceableError("it takes a number for a vector")
        return self._array


def _call_ufunc(ufunc: np.ufunc, *given: Any) -> Any:
    if len(given) != ufunc.nin:
        raise UntraceableError("it gives a ufunc an output")
    return _elementwise(ufunc, *given)


_FUNCTIONS: dict[Any, Any] = {each: each for each in (abs, len, range)}
_FUNCTIONS |= {getattr(np, name): partial(_along, name) for name in TAKING_AXIS}
_FUNCTIONS |= {
    each: partial(_call_ufunc, each)
    for each in vars(np).values()
    if isinstance(each, np.ufunc) and each.nout == 1 and not each.signature
}


def evaluate(
    function: Callable[..., Any], lines: Array, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Array:
    """Return a function's results for the lines along the last axis, in a new array."""
    known = partial(stateless, functions=_FUNCTIONS)
    named = {name: known(value) for name, value in kwargs.items()}
    found = known(function)(_Lines(lines, 1), *map(known, args), **named)
    if isinstance(found, _Lines):
        return found._array.copy()
    if type(found) in (tuple, list) and all(type(each) is _Lines for each in found):
        return gh.stack([each._array for each in found], axis=lines.ndim - 1)
    raise UntraceableError("its result does not come from the line")
