"""Reductions with `initial=` or `where=`. The mask fuses into the reduction that reads it."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.numpy.results import stored, widened
from gpuhal.numpy.ufunc_calls import mask_of
from gpuhal.ops.reductions import statistics
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, FLOAT64, DType

# For each reduction, the elementwise function that it folds by, and the identity of that.
_FOLDS: dict[str, tuple[str, int | None]] = {
    "sum": ("add", 0),
    "prod": ("multiply", 1),
    "all": ("logical_and", 1),
    "any": ("logical_or", 0),
    "min": ("minimum", None),
    "max": ("maximum", None),
    "nanmin": ("fmin", None),
    "nanmax": ("fmax", None),
}


def mask_for(op: str, where: Any, x: Array) -> Array:
    """Return a `where=` as bools on the device, which broadcast to the shape of `x`."""
    operands.common_context(op, x, where)
    with x.device:
        mask: Array = mask_of(op, where)
    layout.require_broadcast(mask.shape, x.shape, f"{op}: where")
    return mask


def initial_as(op: str, initial: Any, dtype: DType) -> Any:
    """Return an `initial=` in the dtype of the result. As in NumPy, any cast is allowed."""
    if np.ndim(initial):
        raise ValueError(f"{op}: initial must be a scalar, got shape {np.shape(initial)}")
    return initial.astype(dtype) if isinstance(initial, Array) else dtype.type(initial)


def reduced(
    x: Array,
    name: str,
    axis: Any = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    dtype: Any = None,
) -> Array:
    """Return the reduction of this name, such as "sum", with NumPy's keywords."""
    combine, identity = _FOLDS[name]
    options = {"axis": axis, "keepdims": keepdims}
    if dtype is None and isinstance(out, Array):
        x = widened(x, out)
    kind = BOOL if name in ("all", "any") else x.dtype
    if name in ("sum", "prod"):
        kind = statistics.summed_as(kind) if dtype is None else dtypes.supported(dtype, name)
        options["dtype"] = kind
    start = None if initial is None else initial_as(name, initial, kind)
    if where is not True:
        if identity is None and start is None:
            raise ValueError(f"{name} has no identity, so where= needs initial=")
        filler = start if identity is None else x.dtype.type(identity)
        x = gh.where(mask_for(name, where, x), x, filler)
    if start is None:
        return stored(name, getattr(statistics, name)(x, **options), out)
    if not x.size:
        axes = layout.axes_or_all(axis, x.ndim, f"{name}: axis")
        shape = layout.reduced_shape(x.shape, axes, keepdims)
        return stored(name, gh.full(shape, start, kind, x.device), out)
    return stored(name, FUNCTIONS[combine](start, getattr(statistics, name)(x, **options)), out)


def moment(
    x: Array,
    name: str,
    dtype: Any,
    out: Array | None,
    where: Any,
    mean: Any,
    *,
    axis: Any,
    keepdims: bool,
    correction: float = 0,
) -> Array:
    """Return "mean", "var" or "std" of the chosen elements, about a given `mean` if there is one.

    "nanmean", "nanvar" and "nanstd" leave NaNs out too, and give NaN for no degrees of freedom.
    """
    own = x.dtype if dtypes.is_inexact(x.dtype) else FLOAT64
    centre = None if mean is None else on_common_device(name, mean, x)
    if centre is not None:
        layout.require_broadcast(centre.shape, x.shape, f"{name}: mean")
        own = own if np.isscalar(mean) else dtypes.promote(own, centre.dtype)
    kind = own if dtype is None else dtypes.supported(dtype, f"{name}: dtype")
    if not dtypes.is_inexact(kind):
        raise TypeError(f"{name}: dtype must be a float or complex dtype, got {kind}")
    if where is None and not name.startswith("nan"):  # the others take it as false, as NumPy's do
        raise TypeError(f"{name}: where must be a mask or a bool, got None")
    wide = dtypes.wide(dtypes.promote(own, kind))
    given = None if where is True else mask_for(name, where, x)
    skips_nans = name.startswith("nan") and dtypes.is_inexact(x.dtype)

    def mask() -> Array | None:
        """Make it anew for each reduction, so that it is fused and not stored."""
        return given if not skips_nans else x == x if given is None else (x == x) & given

    def total(values: Array) -> Array:
        chosen = mask()
        values = values if chosen is None else gh.where(chosen, values, 0)
        return gh.sum(values, axis=axis, keepdims=True)

    axes, real = layout.axes_or_all(axis, x.ndim, f"{name}: axis"), dtypes.real_of(wide)
    count: Any = real.type(np.prod([x.shape[a] for a in axes]))
    if (counted := mask()) is not None:
        counted = counted if counted.shape == x.shape else gh.broadcast_to(counted, x.shape)
        count = gh.count_nonzero(counted, axis=axis, keepdims=True).astype(real)
    found = total(x.astype(wide, copy=False)) / count if centre is None else centre.astype(wide)
    if not name.endswith("mean"):
        squares = total(_squared_size(x - found))
        freedom = count - correction
        exhausted = np.nan if skips_nans else squares / 0
        found = gh.where(freedom > 0, squares / freedom, exhausted)
        found = gh.sqrt(found) if name.endswith("std") else found
        kind = dtypes.real_of(kind) if dtype is None else kind
    found = found.astype(kind, copy=False).reshape(layout.reduced_shape(x.shape, axes, keepdims))
    return stored(name, found, out)


def _squared_size(x: Array) -> Array:
    return gh.square(gh.real(x)) + gh.square(gh.imag(x)) if x.dtype.kind == "c" else x * x
