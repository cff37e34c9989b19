"""`__array_function__`: a table from NumPy's functions to ours."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.ops.numpy_api import composed
from gpuhal.registry import FUNCTIONS

Function = Callable[..., Any]

# Those that are methods too, with the same arguments.
_METHODS = """all any argmax argmin argsort copy cumprod cumsum diagonal max mean min nonzero prod
    ravel repeat searchsorted squeeze std sum swapaxes take var"""

# Those that the namespace has: NumPy's name, ours after a colon if it differs, and NumPy's order of
# the arguments. Those after the slash go by keyword, and ours have NumPy's defaults.
_SHARED = """
    astype x dtype / copy device
    broadcast_to array shape /
    can_cast from_ to /
    concatenate:concat arrays / axis out
    count_nonzero a / axis keepdims
    cumulative_prod x / axis dtype out include_initial
    cumulative_sum x / axis dtype out include_initial
    diff a / n axis prepend append
    expand_dims a axis /
    flip m / axis
    isin element test_elements / assume_unique invert
    matrix_transpose x /
    moveaxis a source destination /
    nanmax a / axis out keepdims
    nanmean a / axis dtype out keepdims
    nanmin a / axis out keepdims
    nansum a / axis dtype out keepdims
    reshape a shape / order copy
    roll a shift / axis
    stack arrays / axis out
    tensordot a b / axes
    tile A reps /
    tril m / k
    triu m / k
    unique_all x /
    unique_counts x /
    unique_inverse x /
    unique_values x /
    unstack x / axis
"""
_VARIADIC = "broadcast_arrays meshgrid result_type"
_CREATORS = "arange array asarray empty eye full ones zeros"  # reached through `like=`
_IGNORED = {"order": "C", "subok": False, "assume_unique": False, "out": None, "dtype": None}


def _method(name: str) -> Function:
    def call(a: Any, *arguments: Any, **keywords: Any) -> Any:
        x = on_common_device(name, a, *arguments, *keywords.values())
        return getattr(x, name)(*arguments, **keywords)

    return call


def _reordered(name: str, positional: list[str], named: list[str]) -> Function:
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = dict(zip(positional + named, arguments, strict=False)) | keywords
        first = [given.pop(key) for key in positional]
        rest = {k: v for k, v in given.items() if not _is_default(k, v)}
        return FUNCTIONS[name](*first, **rest)

    return call


def _is_default(name: str, value: object) -> bool:
    return name in _IGNORED and isinstance(value, str | bool | None) and value == _IGNORED[name]


@cache
def _table() -> dict[Function, Function]:
    table: dict[str, Function] = {name: _method(name) for name in _METHODS.split()}
    for line in _SHARED.strip().splitlines():
        (names, *positional), named = (part.split() for part in line.split("/"))
        theirs, _, ours = names.partition(":")
        if (ours or theirs) in FUNCTIONS:
            table[theirs] = _reordered(ours or theirs, positional, named)
    table |= {name: FUNCTIONS[name] for name in f"{_VARIADIC} {_CREATORS}".split()}
    for name, function in inspect.getmembers(composed, inspect.isfunction):
        if function.__module__ == composed.__name__ and not name.startswith("_"):
            table[name] = function
    table |= {
        "amax": table["max"],
        "amin": table["min"],
        "around": table["round"],
        "asanyarray": table["asarray"],
        "may_share_memory": table["shares_memory"],
        "imag": lambda val: val.imag,
        "iscomplexobj": lambda x: x.dtype.kind == "c",
        "isrealobj": lambda x: x.dtype.kind != "c",
        "ndim": lambda a: a.ndim,
        "real": lambda val: val.real,
        "shape": lambda a: a.shape,
        "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
        "transpose": lambda a, axes=None: a.transpose(axes),
    }
    return {getattr(np, name): ours for name, ours in table.items() if hasattr(np, name)}


def apply(
    array: Array,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
) -> Any:
    """Run one of NumPy's functions on the device, or else let NumPy raise its `TypeError`."""
    ours = _table().get(function)
    if ours is None or not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    given = {k: v for k, v in keywords.items() if v is not np._NoValue}  # type: ignore[attr-defined]
    if function.__name__ not in (*_CREATORS.split(), "asanyarray"):
        return ours(*arguments, **given)
    with array.device:
        rank = given.pop("ndmin", 0)
        made = ours(*arguments, **{k: v for k, v in given.items() if not _is_default(k, v)})
        return made[(None,) * (rank - made.ndim)] if rank else made
