"""NumPy's functions that find elements."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.results import on_host
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, host_data
from gpuhal.runtime.dtypes import DType, HostArray


@as_numpy
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Array:
    x = on_common_device("searchsorted", a, v, sorter)
    if dtypes.is_inexact(x.dtype) and not isinstance(v, Array):
        v = host_data.host_array(float(v) if type(v) is int else v, "searchsorted: v")  # not weak
        if dtypes.is_float(x.dtype) and v.dtype.kind != "c":
            v = _rounded(v, x.dtype, up=side == "left")
    return gh.searchsorted(x, v, side=side, sorter=sorter)


def _rounded(values: HostArray, dtype: DType, *, up: bool) -> HostArray:
    """Round one way, which keeps a value's place among floats of `dtype` without widening those."""
    with np.errstate(all="ignore"):
        nearest = values.astype(dtype)
        beyond = np.nextafter(nearest, dtype.type(np.inf if up else -np.inf))
        return np.where(nearest < values if up else nearest > values, beyond, nearest)


@as_numpy
def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """This waits to see whether the bins increase or decrease, if they are on the device."""
    values, edges = on_common_device("digitize", x, bins), np.asarray(on_host(bins))
    if values.dtype.kind == "c":
        raise TypeError(f"digitize: x must be real, got {values.dtype}")
    np.digitize((), edges)  # it checks that they are in order
    side: Any = "left" if right else "right"
    if edges.size and (edges[0] > edges[-1] or np.isnan(edges[0]) > np.isnan(edges[-1])):
        return edges.size - gh.searchsorted(edges[::-1], values, side=side)
    return gh.searchsorted(edges, values, side=side)


@as_numpy
def nonzero(a: Any) -> tuple[Array, ...]:
    return on_common_device("nonzero", a).nonzero()


@as_numpy
def flatnonzero(a: Any) -> Array:
    return on_common_device("flatnonzero", a).reshape(-1).nonzero()[0]


@as_numpy
def argwhere(a: Any) -> Array:
    x = on_common_device("argwhere", a)
    return gh.stack(x.nonzero()).T if x.ndim else argwhere(x[None])[:, :0]
