"""The error functions and the smooth activations, with their gradients.

All pass a NaN on, reach their limits at the infinities, and compute narrow floats in float32. A
gradient takes the forward output if the function can be inverted accurately, and else its input.
"""

from functools import partial
from pathlib import Path

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc, row
from gpuhal.dispatch.op import fusing_op
from gpuhal.dispatch.operands import Readable
from gpuhal.expressions.nodes import HeaderGroup
from gpuhal.expressions.rows import Row
from gpuhal.ops.elementwise import headers
from gpuhal.ops.network import special_host as host
from gpuhal.runtime.dtypes import DType


def _headers(dtype: DType, code: str) -> list[HeaderGroup]:
    real = headers.REAL(dtype, code)
    return [*real, (real[0][0], Path(__file__).with_name("special.h"))]


def _gelu_ufuncs(function: str, *, listed: bool) -> tuple[Ufunc, Ufunc]:
    """Return the op of one form of GELU, and its gradient. Both forms go by the one name."""
    define = partial(Row, headers=_headers)
    code, slope = {"f": f"MATH(T, {function})(x)"}, {"f": f"dy * MATH(T, {function}_slope)(x)"}
    forward = define(function, "T x", code, partial(host.gated, function))
    backward = define(
        f"{function}_grad", "T x, T dy", slope, partial(host.gated_gradient, function)
    )
    return (
        Ufunc(forward, listed=listed, name="gelu"),
        Ufunc(backward, listed=listed, name="gelu_grad"),
    )


_GELU, _GELU_GRAD = _gelu_ufuncs("gelu", listed=True)
_TANH_GELU, _TANH_GELU_GRAD = _gelu_ufuncs("tanh_gelu", listed=False)


def _approximates(approximate: object, op: str) -> bool:
    if not isinstance(approximate, bool | np.bool_):  # PyTorch's "none" would count as true
        raise TypeError(f"{op}: approximate must be True or False, got {approximate!r}")
    return bool(approximate)


@fusing_op()
def gelu(x: Readable, *, approximate: bool = False, out: Array | None = None) -> Array:
    """Return `x` times the standard normal distribution function of `x`.

    With `approximate`, that is `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`, as in GPT-2.

    >>> ops.gelu([-np.inf, 0.0, 1.0]).numpy().round(4)
    array([-0.    ,  0.    ,  0.8413])
    """
    return (_TANH_GELU if _approximates(approximate, "gelu") else _GELU)(x, out=out)


@fusing_op()
def gelu_grad(
    x: Readable, dy: Readable, *, approximate: bool = False, out: Array | None = None
) -> Array:
    """Return the gradient of `gelu(x)`. It takes the input, which the output does not determine.

    >>> ops.gelu_grad([0.0, np.inf], 4.0).numpy().round(4)
    array([2., 4.])
    """
    ufunc = _TANH_GELU_GRAD if _approximates(approximate, "gelu_grad") else _GELU_GRAD
    return ufunc(x, dy, out=out)


@row("T x", {"f": "MATH(T, silu)(x)"}, partial(host.gated, "silu"), headers=_headers)
def silu(x: Readable, *, out: Array | None = None) -> Array:
    """Return `x * sigmoid(x)`.

    >>> ops.silu([0.0, 1.0]).numpy().round(4)
    array([0.    , 0.7311])
    """


@row(
    "T x, T dy",
    {"f": "dy * MATH(T, silu_slope)(x)"},
    partial(host.gated_gradient, "silu"),
    headers=_headers,
)
def silu_grad(x: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return the gradient of `silu(x)`. It takes the input, which the output does not determine.

    >>> ops.silu_grad([0.0, np.inf], 4.0).numpy()
    array([2., 4.])
    """


@row(
    "T x",
    {"f": "MATH(T, logaddexp)(x, 0)"},
    lambda x: np.logaddexp(x, 0),
    headers=headers.EXPONENTIAL,
)
def softplus(x: Readable, *, out: Array | None = None) -> Array:
    """Return `log(1 + exp(x))`, without overflow.

    >>> ops.softplus([0.0, 1000.0]).numpy().round(4).tolist()
    [0.6931, 1000.0]
    """


@row("T y, T dy", {"f": "dy * -hal_expm1(T, -y)"}, lambda y, dy: dy * -np.expm1(-y))
def softplus_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * (1 - exp(-y))`, the gradient of `y = softplus(x)`.

    >>> ops.softplus_grad(ops.softplus([0.0]), [4.0]).numpy().round(4)
    array([2.])
    """


@row("T x", {"f": "MATH(T, erf)(x)"}, host.erf, headers=_headers)
def erf(x: Readable, *, out: Array | None = None) -> Array:
    """Return the error function.

    >>> ops.erf([0.0, 1.0, np.inf]).numpy().round(4)
    array([0.    , 0.8427, 1.    ])
    """


@row(
    "T x, T dy",
    {"f": "dy * MATH(T, erf_slope)(x)"},
    lambda x, dy: dy * host.erf_slope(x),
    headers=_headers,
)
def erf_grad(x: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * 2 / sqrt(pi) * exp(-x * x)`, the gradient of `erf(x)`.

    >>> ops.erf_grad([0.0], [1.0]).numpy().round(4)
    array([1.1284])
    """


@row("T x", {"f": "MATH(T, erfc)(x)"}, host.erfc, headers=_headers)
def erfc(x: Readable, *, out: Array | None = None) -> Array:
    """Return `1 - erf(x)`, accurately where that is small.

    >>> f"{ops.erfc(10.0).item():.4e}"
    '2.0885e-45'
    """


@row(
    "T x, T dy",
    {"f": "-dy * MATH(T, erf_slope)(x)"},
    lambda x, dy: -dy * host.erf_slope(x),
    headers=_headers,
)
def erfc_grad(x: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return the gradient of `erfc(x)`, which is `-erf_grad(x, dy)`.

    >>> ops.erfc_grad([0.0], [1.0]).numpy().round(4)
    array([-1.1284])
    """


@row("T x", {"f": "MATH(T, erfinv)(x)"}, host.erfinv, headers=_headers)
def erfinv(x: Readable, *, out: Array | None = None) -> Array:
    """Return the inverse of `erf`. It is infinite at -1 and 1, and NaN beyond them.

    >>> ops.erfinv([0.0, 0.5, 1.0]).numpy().round(4)
    array([0.    , 0.4769,    inf])
    """


@row(
    "T y, T dy",
    {"f": "dy * MATH(T, erfinv_slope)(y)"},
    lambda y, dy: dy / host.erf_slope(y),
    headers=_headers,
)
def erfinv_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * sqrt(pi) / 2 * exp(y * y)`, the gradient of `y = erfinv(x)`.

    >>> ops.erfinv_grad([0.0], [1.0]).numpy().round(4)
    array([0.8862])
    """
