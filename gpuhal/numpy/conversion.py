"""NumPy's functions that turn something into an array of a given dtype and layout."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays import orders
from gpuhal.arrays.array import Array
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.shaping import data_types
from gpuhal.runtime import dtypes, layout

ndarray = Array
astype = as_numpy(data_types.astype, "astype")

_REQUIREMENTS = {"C_CONTIGUOUS": "C", "CONTIGUOUS": "C", "F_CONTIGUOUS": "F", "FORTRAN": "F"}
_REQUIREMENTS |= {"ALIGNED": "A", "WRITEABLE": "W", "OWNDATA": "O", "ENSUREARRAY": "E"}


def _converted(
    op: str, a: Any, dtype: Any, order: Any, copy: bool | None, device: Any = None
) -> Array:
    order = orders.checked(order, "KACF", op)
    if type(a) is np.ndarray and copy is not False:
        axes = orders.slowest_first(a, order)
        uploaded = gh.asarray(a.transpose(axes), dtype, device)
        return (
            uploaded
            if axes == sorted(axes)
            else uploaded.transpose(orders.inverse(axes))._as_owner()
        )
    if not isinstance(a, Array) or device is not None:
        made = gh.asarray(a, dtype, device, copy=copy)
        if made is not a and copy:
            copy = None
        a = made
    found: Array = a.astype(a.dtype if dtype is None else dtype, order=order, copy=bool(copy))
    if copy is False and found is not a:
        raise ValueError(f"{op}: copy=False, but another dtype or order needs a copy")
    return found


def with_rank(x: Array, rank: int) -> Array:
    """Return the array with leading axes of size 1, if it has fewer than `rank`."""
    return x if x.ndim >= rank else x[(None,) * (rank - x.ndim)]


@as_numpy
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0
) -> Array:
    made = _converted("array", object, dtype, order, copy)
    return with_rank(made, layout.integer(ndmin, "array: ndmin"))


@as_numpy
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    return _converted("asarray", a, dtype, order, copy, device)


@as_numpy
def asanyarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    return _converted("asanyarray", a, dtype, order, copy, device)


@as_numpy
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return with_rank(_converted("ascontiguousarray", a, dtype, "C", None), 1)


@as_numpy
def asfortranarray(a: Any, dtype: Any = None) -> Array:
    return with_rank(_converted("asfortranarray", a, dtype, "F", None), 1)


@as_numpy
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    """It waits for the device."""
    x = _converted("asarray_chkfinite", a, dtype, order, None)
    if dtypes.is_inexact(x.dtype) and not gh.isfinite(x).all():
        raise ValueError("asarray_chkfinite: the array must not contain infs or NaNs")
    return x


@as_numpy
def copy(a: Any, order: Any = "K") -> Array:
    return _converted("copy", a, None, order, True)


@as_numpy
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Array:
    wanted = {_REQUIREMENTS.get(each.upper(), each.upper()) for each in requirements or ()}
    if unknown := wanted - set(_REQUIREMENTS.values()):
        raise ValueError(f"require: {min(unknown)!r} is not a requirement")
    if wanted >= {"C", "F"}:
        raise ValueError("require: the order cannot be both 'C' and 'F'")
    order = min(wanted & {"C", "F"}, default="A")
    x = _converted("require", a, dtype, order, None)
    return x if all(x.flags[flag] for flag in wanted - {"E"}) else x.copy(order)


@as_numpy
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    return gh.from_dlpack(x, device=device, copy=copy)
