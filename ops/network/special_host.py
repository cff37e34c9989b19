"""The functions of special.h on the host, computed in float64."""

import math
from statistics import NormalDist

import numpy as np

from gpuhal.runtime.dtypes import HostArray

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR

erf = np.vectorize(math.erf, [np.float64])
erfc = np.vectorize(math.erfc, [np.float64])


def _inverse_of_one(x: float) -> float:
    size = abs(x)
    if not size < 1:
        return x * math.inf if size == 1 else math.nan
    y = -NormalDist().inv_cdf((1 - size) / 2) / math.sqrt(2)
    if size < 0.5:  # Newton's step restores the digits that `1 - size` lost
        y -= (math.erf(y) - size) * math.exp(y * y) / _ERF_SLOPE
    return math.copysign(y, x)


erfinv = np.vectorize(_inverse_of_one, [np.float64])


def erf_slope(x: HostArray) -> HostArray:
    """Return the derivative of `erf`."""
    slope: HostArray = _ERF_SLOPE * np.exp(-np.square(x, dtype=np.float64))
    return slope


def _bounded(x: HostArray) -> HostArray:
    """Clamp to where every weight below has reached 0 or 1."""
    bounded: HostArray = np.clip(x.astype(np.float64), -1000, 1000)
    return bounded


def _logistic(x: HostArray) -> tuple[HostArray, HostArray]:
    e = np.exp(-abs(x))
    return np.where(x < 0, e, 1) / (1 + e), e / (1 + e) ** 2


def _weight_and_slope(name: str, x: HostArray) -> tuple[HostArray, HostArray]:
    if name == "silu":
        return _logistic(x)
    if name == "gelu":
        return erfc(-x / math.sqrt(2)) / 2, np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    weight, slope = _logistic(x * (_LINEAR + _CUBIC * x * x))
    return weight, slope * (_LINEAR + 3 * _CUBIC * x * x)


def gated(name: str, x: HostArray) -> object:
    """Return `silu`, `gelu` or `tanh_gelu`, each of which is `x` times a weight."""
    return np.maximum(x, -1000) * _weight_and_slope(name, _bounded(x))[0]


def gated_gradient(name: str, x: HostArray, dy: HostArray) -> object:
    """Return the gradient of `gated`."""
    weight, slope = _weight_and_slope(name, bounded := _bounded(x))
    return dy * (weight + bounded * slope)
