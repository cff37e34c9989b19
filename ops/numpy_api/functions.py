"""`__array_function__`: a table from NumPy's functions to ours.

Each of ours takes NumPy's required arguments in order, and the optional ones that we support under
NumPy's names and with its defaults. Any other is Python's own `TypeError`.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.ops.numpy_api import arranging, composed, searching
from gpuhal.ops.numpy_api.arguments import normalised
from gpuhal.registry import FUNCTIONS

Function = Callable[..., Any]

_METHODS = """all any argmax argmin argsort copy cumprod cumsum diagonal max mean min nonzero prod
    ravel repeat searchsorted squeeze std sum swapaxes take var"""
_SHARED = """arange asarray astype broadcast_arrays broadcast_to can_cast count_nonzero
    cumulative_prod cumulative_sum diff empty expand_dims flip full isin matrix_transpose meshgrid
    moveaxis ones reshape result_type roll stack tensordot tile tril triu unique_all unique_counts
    unique_inverse unique_values unstack zeros"""
# These are reached through `like=`.
_CREATORS = {"arange", "array", "asanyarray", "asarray", "empty", "eye", "full", "ones", "zeros"}
_SYNONYMS = {
    "amax": "max",
    "amin": "min",
    "around": "round",
    "asanyarray": "asarray",
    "may_share_memory": "shares_memory",
}


def _method(name: str) -> Function:
    def call(a: Any, *arguments: Any, **keywords: Any) -> Any:
        if "correction" in keywords and "ddof" not in keywords:
            keywords["ddof"] = keywords.pop("correction")
        x = on_common_device(name, a, *arguments, *keywords.values())
        return getattr(x, name)(*arguments, **keywords)

    return call


@cache
def _table() -> dict[Function, Function]:
    table: dict[str, Function] = {name: _method(name) for name in _METHODS.split()}
    table |= {name: FUNCTIONS[name] for name in _SHARED.split()}
    for module in arranging, composed, searching:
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


def apply(
    array: Array,
    function: Function,
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
) -> Any:
    """Run one of NumPy's functions on the device, or else let NumPy raise its `TypeError`."""
    ours = _table().get(function)
    if ours is None or any(map(_has_its_own, types)):
        return NotImplemented
    required, optional = normalised(function, arguments, keywords)
    if function.__name__ not in _CREATORS:
        return ours(*required, **optional)
    with array.device:
        return ours(*required, **optional)


def _has_its_own(kind: Any) -> bool:
    inherited = kind.__array_function__ is np.ndarray.__array_function__
    return not (inherited or issubclass(kind, Array))
