"""The products of one vector with each window of another, of which convolutions are made.

They are summed directly, however long. A Fourier transform would spread one NaN over the whole
result, and give the small sums the rounding errors of the large ones.
"""

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import op
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines.launching import CPU_GRAIN, by_name, ceil_div
from gpuhal.engines.reduce.engine import dot
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import View, allocate

_KERNEL = OpKernel(__file__, "sliding.h", "sliding_products")
_CPU_BLOCK_BYTES, _CPU_WIDEST = 256, 32  # enough independent sums to keep the vector units busy
_FEW_SUMS, _MANY_TAPS = 1024, 4096  # with which each sum is better shared among threads


@op
def sliding_products(x: Array, taps: Array, start: int, count: int, /) -> Array:
    """Return for each `i` below `count` the sum of those `x[i + start + j] * taps[j]` that exist.

    The two vectors have one dtype, and are not empty.
    """
    y = allocate(x._view.context, (count,), x.dtype)
    execution.run(_SLIDING_PRODUCTS, x.dtype, (y,), (x._view, taps._view), start=start)
    return wrap(y)


def _native(y: View, x: View, taps: View, *, start: int) -> None:
    whole = start == 0 and y.size + taps.size - 1 <= x.size
    if whole and y.size <= _FEW_SUMS and taps.size >= _MANY_TAPS:
        windows = x.arranged((y.size, taps.size), (x.dtype.itemsize,) * 2)
        dot(y, windows, layout.broadcast(taps, windows.shape), conjugate=False)
        return
    on_cpu = y.context.capabilities.cpu_shape
    width = min(_CPU_BLOCK_BYTES // y.dtype.itemsize, _CPU_WIDEST) if on_cpu else 1
    kernel = _KERNEL.variant(y.context, T=y.dtype, WIDTH=width)
    kernel.count_launch(y.nbytes * taps.size)
    scalars = by_name(kernel, count=y.size, length=x.size, tap_count=taps.size, start=start)
    grain = ceil_div(CPU_GRAIN, width * taps.size)
    kernel.over(ceil_div(y.size, width), grain, (y, x, taps), *scalars)


def _on_host(y: HostArray, x: HostArray, taps: HostArray, *, start: int) -> None:
    wide = dtypes.wide(y.dtype)
    if start == 0 and y.size + taps.size - 1 == x.size:
        y[...] = np.convolve(x.astype(wide), taps[::-1].astype(wide), "valid")
    else:
        first = start + taps.size - 1
        y[...] = np.convolve(x.astype(wide), taps[::-1].astype(wide))[first : first + y.size]


_SLIDING_PRODUCTS = register(Implementation("sliding_products", _native, _on_host, dense=True))
