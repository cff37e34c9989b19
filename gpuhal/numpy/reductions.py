"""NumPy's reductions and running totals."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.reductions import cumulative, statistics
from gpuhal.runtime import dtypes, layout

all = from_method("all")
any = from_method("any")
argmax = from_method("argmax")
argmin = from_method("argmin")
cumprod = from_method("cumprod")
cumsum = from_method("cumsum")
max = from_method("max")
mean = from_method("mean")
min = from_method("min")
prod = from_method("prod")
std = from_method("std")
sum = from_method("sum")
var = from_method("var")
count_nonzero = as_numpy(statistics.count_nonzero, "count_nonzero")
cumulative_prod = as_numpy(cumulative.cumulative_prod, "cumulative_prod")
cumulative_sum = as_numpy(cumulative.cumulative_sum, "cumulative_sum")
diff = as_numpy(cumulative.diff, "diff")
amax, amin = max, min


@as_numpy
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    x = on_common_device("ptp", a)
    return x.max(axis, None, keepdims) - x.min(axis, None, keepdims)


@as_numpy
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """With weights this waits, to refuse a sum of them that is zero."""
    if weights is None:
        x = on_common_device("average", a)
        found = x.mean(axis, keepdims=keepdims)
        count = x.size / found.size if returned else 0
        return (found, gh.full_like(found, count)) if returned else found
    x, w = all_on_common_device("average", a, weights)
    if w.shape != x.shape:
        if axis is None:
            raise TypeError(f"average: weights {w.shape} differ from a {x.shape}, so give an axis")
        axes = layout.axes_or_all(axis, x.ndim, "average: axis")
        if w.shape != tuple(x.shape[k] for k in axes):
            raise ValueError(f"average: weights {w.shape} do not fit axis {axis} of {x.shape}")
        w = gh.moveaxis(w[..., *[None] * (x.ndim - w.ndim)], range(w.ndim), axes)
    kind = dtypes.promote(x.dtype, w.dtype, dtypes.FLOAT64 if x.dtype.kind in "biu" else x.dtype)
    scale = w.sum(axis, kind, keepdims=keepdims)
    if not scale.all():
        raise ZeroDivisionError("average: the weights sum to zero")
    found = (x.astype(kind, copy=False) * w).sum(axis, keepdims=keepdims) / scale
    return (found, gh.broadcast_to(scale, found.shape).copy()) if returned else found
