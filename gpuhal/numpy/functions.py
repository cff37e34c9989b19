"""`__array_function__`: NumPy's function, given one of our arrays, calls ours of the same name."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, reduce
from typing import Any, cast

import numpy as np

import gpuhal.numpy
from gpuhal.arrays.array import Array
from gpuhal.dispatch.numpy_calls import lacking


@cache
def _ours(function: Callable[..., Any]) -> Callable[..., Any]:
    package, *path = f"{function.__module__}.{function.__name__}".split(".")
    found: Callable[..., Any] | None = reduce(_public, path, cast(Any, gpuhal.numpy))
    if found is None or package != "numpy":
        raise lacking(function)
    return found


def _public(namespace: Any, name: str) -> Any:
    return getattr(namespace, name) if namespace and name in namespace.__all__ else None


def ours_named(name: str) -> Any:
    """Return a public name of `gpuhal.numpy`, for a layer that cannot import it."""
    return getattr(gpuhal.numpy, name)


def advice(name: str) -> str:
    """Return what to add to the error for `gh.<name>`, which is one of NumPy's callables."""
    if _public(gpuhal.numpy, name):
        return f"; it is gpuhal.numpy.{name}"
    if isinstance(getattr(np, name), np.ufunc | type(np.sum)):  # only these would refuse our arrays
        return f"; NumPy's {name} does not run on the device, so pass it x.numpy()"
    return ""


def apply(
    array: Array,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
) -> Any:
    """Run one of NumPy's functions on the device, or leave it to another operand's override."""
    if any(map(_overrides_functions, types)):
        return NotImplemented
    with array.device:  # NumPy does not pass `like=` on
        return _ours(function)(*arguments, **keywords)


def _overrides_functions(kind: Any) -> bool:
    inherited = kind.__array_function__ is np.ndarray.__array_function__
    return not (inherited or issubclass(kind, Array))
