"""The polynomial that has given zeros. Composed of ops, it would take two launches for each."""

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import op
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import View, allocate

_KERNEL = OpKernel(__file__, "monic.h", "monic_polynomial")
_DTYPES = tuple(np.dtype(code) for code in "fdFD")


@op
def monic_polynomial(zeros: Array, /) -> Array:
    """Return the coefficients of the product of each `x - zeros[i]`, highest power first."""
    y = allocate(zeros._view.context, (zeros.size + 1,), zeros.dtype)
    execution.run(_MONIC_POLYNOMIAL, zeros.dtype, (y,), (zeros._view,))
    return wrap(y)


def _native(y: View, zeros: View) -> None:
    spare = allocate(y.context, y.shape, y.dtype)
    _KERNEL.variant(y.context, T=y.dtype).in_groups(1, (y, spare, zeros), zeros.size)


def _on_host(y: HostArray, zeros: HostArray) -> None:
    y[0], y[1:] = 1, 0
    for degree, zero in enumerate(zeros, 1):
        y[1 : degree + 1] -= zero * y[:degree]


_MONIC_POLYNOMIAL = register(
    Implementation("monic_polynomial", _native, _on_host, dtypes=_DTYPES, dense=True)
)
