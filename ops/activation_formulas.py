"""The activations and their gradients, in C and in NumPy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhal.arrays.formula import Formula, Kind, Loop, operation, promote
from gpuhal.dispatch.registry import require_dtype
from gpuhal.ops.elementwise import choosing, formulas
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import HostArray, of_kinds


def _formula(
    name: str, parameters: str, code: str, host: Callable[..., object], kinds: str = "f"
) -> Formula:
    """Operands promote, but for a last one called `alpha`, which has the type `W`."""
    op, names = operation(name, kinds), parameters.split(", ")
    arrays = [each for each in names if each != "alpha"]

    def widened(*values: HostArray) -> object:
        return host(*(x.astype(dtypes.wide(dtypes.supported(x.dtype, name))) for x in values))

    def rule(*given: Kind) -> Loop:
        dtype = promote(*given[: len(arrays)])
        require_dtype(op, dtype, " with ".join(arrays[:2]))
        inputs = tuple(dtypes.wide(dtype) if each == "alpha" else dtype for each in names)
        return Loop(inputs, dtype, code, widened)

    return Formula(op, parameters, rule)


def _forward(name: str, value: str, host: Callable[..., object], kinds: str = "f") -> Formula:
    return _formula(name, "x, alpha" if "alpha" in value else "x", f"out = {value};", host, kinds)


def _backward(name: str, value: str, host: Callable[..., object], kinds: str = "f") -> Formula:
    parameters = "y, dy, alpha" if "alpha" in value else "y, dy"
    return _formula(f"{name}_grad", parameters, f"out = {value};", host, kinds)


def _of_floats(formula: Formula) -> Formula:
    """Return a function of the namespace, with its kernels, for real floats only."""
    narrowed = replace(formula.op, dtypes=of_kinds("f"))

    def rule(kind: Kind) -> Loop:
        require_dtype(narrowed, promote(kind), "x")
        return formula.loop([kind])

    return Formula(formula.op, "x", rule)


def _clipping(x: Any, low: Kind, high: Kind) -> Loop:
    loop = choosing.clipping(x, low, high)
    dtypes.require_same_kind(loop.computed, x, "clip")
    return loop if loop.computed is x else replace(loop, cast_to=x)


def _sigmoid_on_host(x: HostArray) -> object:
    e = np.exp(-np.abs(x))
    return np.where(x < 0, e, 1) / (1 + e)


# fmt: off
RELU = _forward("relu", "hal_max(T, x, 0)", lambda x: np.maximum(x, 0), "iuf")
RELU_GRAD = _backward("relu", "y > 0 ? dy : 0", lambda y, dy: np.where(y > 0, dy, 0), "iuf")
RELU6 = _forward("relu6", "hal_min(T, hal_max(T, x, 0), 6)", lambda x: np.clip(x, 0, 6), "iuf")
RELU6_GRAD = _backward(
    "relu6", "y > 0 && y < 6 ? dy : 0", lambda y, dy: np.where((y > 0) & (y < 6), dy, 0), "iuf")
LEAKY_RELU = _forward("leaky_relu", "x > 0 ? x : alpha * x", lambda x, a: np.where(x > 0, x, a * x))
LEAKY_RELU_GRAD = _backward(
    "leaky_relu", "y > 0 ? dy : alpha * dy", lambda y, dy, a: np.where(y > 0, dy, a * dy))
ELU = _formula(
    "elu", "x, alpha", "const W below = alpha * hal_expm1(T, x); out = x > 0 ? x : below;",
    lambda x, a: np.where(x > 0, x, a * np.expm1(x)))
ELU_GRAD = _backward(
    "elu", "y > 0 ? dy : dy * (y + alpha)", lambda y, dy, a: np.where(y > 0, dy, dy * (y + a)))
CLIP_OP = replace(choosing.CLIP.op, dtypes=of_kinds("iuf"))
CLIP = Formula(choosing.CLIP.op, "x, low, high", _clipping, shown="x, min, max")
# A bound that is absent is NaN here, so that even an infinite y is inside it.
CLIP_GRAD = _formula(
    "clip_grad", "y, dy, low, high", "out = y <= low || y >= high || y != y ? 0 : dy;",
    lambda y, dy, low, high: np.where((y <= low) | (y >= high) | (y != y), 0, dy))
TANH = _of_floats(formulas.TANH)
TANH_GRAD = _backward("tanh", "dy * (1 - y * y)", lambda y, dy: dy * (1 - y * y))
SIGMOID = _formula(
    "sigmoid", "x",
    "const W e = hal_exp(T, -hal_abs(T, x)); out = hal_tame_div(T, x < 0 ? e : 1, 1 + e);",
    _sigmoid_on_host)
SIGMOID_GRAD = _backward("sigmoid", "dy * y * (1 - y)", lambda y, dy: dy * y * (1 - y))
SQRT = _of_floats(formulas.SQRT)
SQRT_GRAD = _backward("sqrt", "dy / (2 * y)", lambda y, dy: dy / (2 * y))
EXP = _of_floats(formulas.EXP)
EXP_GRAD = _backward("exp", "dy * y", lambda y, dy: dy * y)
# fmt: on
