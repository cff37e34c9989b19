"""`__array_function__`: a table from NumPy's functions to ours.

Each of ours takes NumPy's required arguments in order, and the optional ones that we support under
NumPy's names and with its defaults. Any other is refused. This module handles `out=` for all.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from functools import cache, partial
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.numpy_calls import lacking, normalised, parameters_of, require_known
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.numpy import (
    arranging,
    composed,
    coordinates,
    histograms,
    nans,
    padding,
    searching,
    ufuncs,
)
from gpuhal.numpy.results import accumulator, dtype_of, stored
from gpuhal.runtime import dtypes

Function = Callable[..., Any]

# These are the same as the array's method of that name.
_METHODS = """all any argmax argmin argsort copy cumprod cumsum diagonal max mean min nonzero prod
    ravel repeat squeeze std sum swapaxes take var"""
# These are the same as the Array API's function of that name.
_STANDARD = """arange asarray astype broadcast_to can_cast count_nonzero cumulative_prod
    cumulative_sum diff empty expand_dims flip full matrix_transpose meshgrid moveaxis ones reshape
    result_type roll stack tile tril triu unique_all unique_counts unique_inverse unique_values
    unstack zeros"""
# These are reached through `like=`.
_CREATORS = {"arange", "array", "asanyarray", "asarray", "empty", "eye", "full", "ones", "zeros"}
# Given `out` and no `dtype`, these compute in a dtype that holds both.
_ACCUMULATING = {"sum", "prod", "mean", "std", "var", "trace"}
_ACCUMULATING |= {"nansum", "nanprod", "nanmean", "nanstd", "nanvar", "nancumsum", "nancumprod"}
_ACCUMULATING |= {"cumsum", "cumprod", "cumulative_sum", "cumulative_prod"}
_SYNONYMS = {
    "amax": "max",
    "amin": "min",
    "around": "round",
    "asanyarray": "asarray",
    "may_share_memory": "shares_memory",
}


def _method(name: str) -> Function:
    def call(a: Any, *arguments: Any, **keywords: Any) -> Any:
        x = on_common_device(name, a, *arguments, *keywords.values())
        return getattr(x, name)(*arguments, **keywords)

    vars(call)["__signature__"] = inspect.signature(getattr(Array, name))
    return call


@cache
def _table() -> dict[Function, Function]:
    table: dict[str, Function] = {name: _method(name) for name in _METHODS.split()}
    table |= {name: FUNCTIONS[name] for name in _STANDARD.split()}
    for module in arranging, composed, coordinates, histograms, nans, padding, searching:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and not name.startswith("_"):
                table[name] = function
    table |= {synonym: table[name] for synonym, name in _SYNONYMS.items()}
    table |= {
        "imag": lambda val: val.imag,
        "iscomplexobj": lambda x: x.dtype.kind == "c",
        "isrealobj": lambda x: x.dtype.kind != "c",
        "ndim": lambda a: a.ndim,
        "real": lambda val: val.real,
        "shape": lambda a: a.shape,
    }
    return {getattr(np, name): ours for name, ours in table.items() if hasattr(np, name)}


def advice(name: str) -> str:
    """Return what to add to the error for `gh.<name>`, which is one of NumPy's callables."""
    function = getattr(np, name)
    if ufuncs.serves(function) if isinstance(function, np.ufunc) else function in _table():
        if name in _CREATORS:
            return f"; np.{name}(..., like=x) makes an array on the device of x"
        return f"; np.{name} takes a gh.Array, and runs on its device"
    if isinstance(function, np.ufunc | type(np.sum)):  # only these would refuse our arrays
        return f"; NumPy's {name} does not run on the device, so pass it x.numpy()"
    return ""


def apply(
    array: Array,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
) -> Any:
    """Run one of NumPy's functions on the device, or leave it to another operand's override."""
    if any(map(_overrides_functions, types)):
        return NotImplemented
    ours = _table().get(function)
    if ours is None:
        raise lacking(function)
    required, optional = normalised(function, arguments, keywords)
    if "correction" in optional and "ddof" not in optional:
        optional["ddof"] = optional.pop("correction")
    out = optional.pop("out", None)
    require_known(function, optional, parameters_of(ours))
    if out is not None:
        operands.writable(out, f"{function.__name__}: out")
        with out.device:
            return _into(out, function.__name__, ours, required, optional)
    with array.device if function.__name__ in _CREATORS else nullcontext():
        return ours(*required, **optional)


def _into(
    out: Array, op: str, ours: Function, required: list[Any], optional: dict[str, Any]
) -> Any:
    if op in _ACCUMULATING and dtype_of(required[0]) != out.dtype:
        both = accumulator(required[0], out)
        optional.setdefault("dtype", dtypes.real_of(both) if op.endswith(("std", "var")) else both)
    call = partial(ours, *required, **optional)
    if "out" in parameters_of(ours):
        # An op refuses an `out` of another dtype before it does anything, and the result is then
        # cast below. A TypeError with any other cause is raised again there.
        with suppress(TypeError):
            return call(out=out)
    return stored(op, call(), out)


def _overrides_functions(kind: Any) -> bool:
    inherited = kind.__array_function__ is np.ndarray.__array_function__
    return not (inherited or issubclass(kind, Array))
