"""Noticing a draw that is called in NumPy's order, which has the shape last."""

import warnings
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from gpuhal.dispatch.registry import levels_to_user

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def shape_first(draw: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Decorate a method whose arguments are a shape and two parameters.

    A call that makes sense in NumPy's order gets a note on its error. If it makes sense in ours
    too, it warns only for a shape of 0 or 1, where ours is hardly meant.
    """
    name = draw.__name__
    first, second = draw.__code__.co_varnames[2:4]
    order = f"the shape comes first, as in {name}(shape, {first}, {second}), unlike in NumPy"

    def fits_numpy(a: Any = None, b: Any = None, size: Any = 2, *_: Any) -> bool:
        if not (isinstance(a, Real) and isinstance(b, Real)):
            return False
        is_size = isinstance(size, list | tuple) or (isinstance(size, Integral) and int(size) > 1)
        return is_size and float(b) > (float(a) if first == "low" else 0)

    @wraps(draw)
    def method(*arguments: Any, **keywords: Any) -> _Result:
        given = arguments[1:]
        if len(given) < 2 or second in keywords or not fits_numpy(*given):
            return draw(*arguments, **keywords)
        if _is_unlikely_shape(*given):
            meant = f"if a shape of {given[0]} is meant, write it as ({given[0]},)"
            warnings.warn(f"{name}: {order}; {meant}", stacklevel=levels_to_user())
        try:
            return draw(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            error.args = (f"{error}; {order}",)
            raise

    return method


def _is_unlikely_shape(shape: Any, b: Any, size: Any = 0, *_: Any) -> bool:
    """Say whether a call asks for nothing, or for one number where NumPy's would give many."""
    many = isinstance(size, Integral) and size > b
    return isinstance(shape, Integral) and (shape == 0 or (shape == 1 and many))
