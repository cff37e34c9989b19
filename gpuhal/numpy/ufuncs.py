"""`__array_ufunc__`: running NumPy's ufuncs, and their methods, on the device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.arrays.operators import compared_with_no_number, overrides_ufuncs
from gpuhal.dispatch.numpy_calls import is_default, lacking, require_known
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names, ufunc_of
from gpuhal.numpy.results import accumulator, dtype_of, store_where, stored
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import PYTHON_SCALARS

_PRODUCTS: dict[np.ufunc, str] = {np.matmul: "matmul", np.vecdot: "vecdot"}
_REDUCTIONS = {
    np.add: "sum",
    np.multiply: "prod",
    np.minimum: "min",
    np.maximum: "max",
    np.logical_and: "all",
    np.logical_or: "any",
}
_SCANS = {np.add: "cumulative_sum", np.multiply: "cumulative_prod"}
_SCATTERS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "div",
    np.minimum: "min",
    np.maximum: "max",
}
_DEFAULTS = {"casting": "same_kind", "order": "K", "subok": True, "where": True, "dtype": None}


def _call(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any, **keywords: Any) -> Any:
    if ufunc is np.divmod:
        require_known(ufunc, keywords if out is None else {"out": out}, [])
        return FUNCTIONS["floor_divide"](*inputs), FUNCTIONS["remainder"](*inputs)
    if ufunc.__name__ == "clip":  # a private ufunc, which a host array's `clip` method calls
        x: Any = on_common_device("clip", inputs[0], *inputs, out)
        return np.clip(x, *inputs[1:], out=out, **keywords)
    if ufunc in (np.equal, np.not_equal) and out is None and not keywords:
        for x, other in inputs, inputs[::-1]:
            if (found := compared_with_no_number(ufunc.__name__, x, other)) is not NotImplemented:
                return found
    name = ufunc_names().get(ufunc) or _PRODUCTS.get(ufunc)
    if name is None:
        raise lacking(ufunc)
    if ufunc.signature:
        require_known(ufunc, keywords, ["axis"] if ufunc is np.vecdot else [])
        return stored(name, FUNCTIONS[name](*inputs, **keywords), out)
    require_known(ufunc, keywords, ["dtype", "where"])
    if "dtype" in keywords:
        kinds = [
            type(x) if type(x) in (int, float, complex) else np.result_type(dtype_of(x))
            for x in inputs
        ]
        signature = (*[None] * ufunc.nin, np.dtype(keywords["dtype"]))
        loop = ufunc.resolve_dtypes((*kinds, None), signature=signature)
        inputs = tuple(
            dtype.type(x)
            if type(x) in PYTHON_SCALARS
            else on_common_device(name, x, *inputs, out).astype(dtype, copy=False)
            for x, dtype in zip(inputs, loop, strict=False)
        )
    if "where" in keywords:
        return _call_where(name, inputs, out, keywords["where"])
    if out is None:
        return FUNCTIONS[name](*inputs)
    ufunc_of(name).into(out, *inputs)
    return out


def _call_where(name: str, inputs: tuple[Any, ...], out: Array | None, where: Any) -> Array:
    """Compute every element, and store those that are chosen."""
    if out is None:
        raise TypeError(f"{name}: where= needs out=, which gives the other elements their values")
    with out.device:
        if name == "pow" and all(dtype_of(x).kind in "biu" for x in inputs):
            # Only a negative exponent that is chosen is an error.
            base, exponent = inputs
            if type(exponent) is not int or exponent < 0:
                dtype = FUNCTIONS["result_type"](*(_weak_or_dtype(x) for x in inputs))
                exponent = FUNCTIONS["asarray"](exponent, dtype)
                inputs = base, FUNCTIONS["where"](where, exponent, 0)
        value = FUNCTIONS[name](*inputs)
    dtypes.require_same_kind(value.dtype, out.dtype, f"{name}: out")
    store_where(name, value, out, where)
    return out


def _weak_or_dtype(x: Any) -> Any:
    return x if type(x) in PYTHON_SCALARS else dtype_of(x)


def _reduce(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any, **keywords: Any) -> Any:
    if ufunc not in _REDUCTIONS:
        raise lacking(ufunc, ".reduce")
    require_known(ufunc, keywords, ["axis", "keepdims", *["dtype"] * (ufunc in _SCANS)])
    keywords.setdefault("axis", 0 if np.ndim(inputs[0]) else None)
    if ufunc in _SCANS and out is not None:
        keywords.setdefault("dtype", accumulator(inputs[0], out))
    name = _REDUCTIONS[ufunc]
    return stored(name, FUNCTIONS[name](*inputs, **keywords), out)


def _accumulate(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any, **keywords: Any) -> Any:
    if ufunc not in _SCANS:
        raise lacking(ufunc, ".accumulate")
    require_known(ufunc, keywords, ["axis", "dtype"])
    name, keywords = _SCANS[ufunc], {"axis": 0} | keywords
    if out is not None:
        keywords.setdefault("dtype", accumulator(inputs[0], out))
        if out.dtype == keywords["dtype"]:
            return FUNCTIONS[name](*inputs, out=out, **keywords)
    return stored(name, FUNCTIONS[name](*inputs, **keywords), out)


def _outer(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any, **keywords: Any) -> Any:
    a, b = all_on_common_device("outer", *inputs)
    return _call(ufunc, (a[..., *[None] * b.ndim], b), out, **keywords)


def _at(ufunc: np.ufunc, inputs: tuple[Any, ...], out: None) -> None:
    if ufunc not in _SCATTERS:
        raise lacking(ufunc, ".at")
    if not isinstance(inputs[0], Array):
        raise TypeError(
            f"np.{ufunc.__name__}.at writes its first operand, so that must be a gh.Array"
        )
    if ufunc is np.divide and inputs[0].dtype.kind not in "fc":
        raise lacking(ufunc, ".at for integers")
    FUNCTIONS["at"](*inputs, _SCATTERS[ufunc])


_METHODS: dict[str, Callable[..., Any]] = {
    "__call__": _call,
    "reduce": _reduce,
    "accumulate": _accumulate,
    "outer": _outer,
    "at": _at,
}


def serves(ufunc: np.ufunc) -> bool:
    """Say whether a call of this ufunc runs on the device."""
    return ufunc in ufunc_names() or ufunc in _PRODUCTS or ufunc is np.divmod


def apply(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], given: dict[str, Any]) -> Any:
    """Run a ufunc's method on the device, or leave it to another operand's override."""
    outputs = given.pop("out", ())
    if any(map(overrides_ufuncs, (*inputs, *outputs))):
        return NotImplemented
    if not all(isinstance(out, Array) for out in outputs):
        raise TypeError(
            f"np.{ufunc.__name__}: with a gh.Array operand, out must be a gh.Array too; to compute "
            "on the host, use x.numpy()"
        )
    if method not in _METHODS:
        raise lacking(ufunc, f".{method}")
    keywords = {k: v for k, v in given.items() if not is_default(v, _DEFAULTS.get(k, ...))}
    return _METHODS[method](ufunc, inputs, outputs[0] if outputs else None, **keywords)
