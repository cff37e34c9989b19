"""NumPy's reductions and running totals."""

from typing import Any

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.reductions import cumulative, statistics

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
