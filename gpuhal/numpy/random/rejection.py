"""Sampling by rejection, for the distributions whose inverse has no closed form.

Each round draws again only for the elements that were rejected, and waits to learn which they are.
"""

# A parameter is an array or a scalar, so an expression over it has no static type.
# mypy: disable-error-code="no-any-return"

from collections.abc import Callable
from math import e, prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.numpy.random.parameters import Parameter
from gpuhal.numpy.random.streams import Stream
from gpuhal.runtime.view import Shape

# Every method here accepts over a fifth of its candidates, so a sound one never gets this far.
_MOST_ROUNDS = 1000
_MOST_TABULATED_DEVIATION = 1000
_STIRLING_SHIFT = 8


def unit(stream: Stream, shape: Shape) -> Array:
    """Draw from [0, 1)."""
    return stream.uniform(shape, dtype="float64")


def open_unit(stream: Stream, shape: Shape) -> Array:
    """Draw from (0, 1), halfway between the values of `unit`."""
    return unit(stream, shape) + 2.0**-53


def sampled(propose: Callable[..., tuple[Array, Any]], shape: Shape, *given: Any) -> Array:
    """Fill a shape by `propose(shape, *given)`, which returns candidates and which to reject."""
    given = tuple(gh.broadcast_to(x, shape).reshape(-1) if np.ndim(x) else x for x in given)
    values, rejected = propose((prod(shape),), *given)
    (waiting,) = gh.nonzero(rejected)
    for _ in range(_MOST_ROUNDS):
        if not waiting.size:
            return values.reshape(shape)
        fresh, rejected = propose(waiting.shape, *(x[waiting] if np.ndim(x) else x for x in given))
        values[waiting] = fresh
        waiting = waiting[rejected]
    raise ValueError("the distribution's parameters are too extreme to draw from")


def log_gamma(stream: Stream, shape: Shape, order: Parameter) -> Array:
    """Draw the logarithms of standard gamma variates, which for a small order would underflow."""
    boost = gh.log(open_unit(stream, shape)) / order
    return gh.log(_gamma_from_one(stream, shape, order + 1)) + boost


def gamma(stream: Stream, shape: Shape, order: Parameter) -> Array:
    """Draw standard gamma variates."""
    if not isinstance(order, Array) and order >= 1:
        return _gamma_from_one(stream, shape, order)
    return _gamma_from_one(stream, shape, order + 1) * open_unit(stream, shape) ** (1 / abs(order))


def _gamma_from_one(stream: Stream, shape: Shape, order: Parameter) -> Array:
    """Marsaglia and Tsang's method, for an order of at least 1."""

    def propose(shape: Shape, d: Parameter) -> tuple[Array, Any]:
        z = stream.normal(shape, dtype="float64")
        t = z / np.sqrt(9 * d)
        excess = t * (3 + t * (3 + t))  # (1 + t)^3 - 1
        bound = z * z / 2 + d * (3 * gh.log1p(t) - excess)
        return d * ((1 + t) * (1 + t) * (1 + t)), (t <= -1) | (gh.log(unit(stream, shape)) > bound)

    return sampled(propose, shape, order - 1 / 3)


def von_mises(stream: Stream, shape: Shape, kappa: Parameter) -> Array:
    """Best and Fisher's method, about 0, in terms that cancel for no concentration."""
    kappa = np.clip(kappa, 1e-100, 1e100)

    def propose(shape: Shape, kappa: Parameter, gap: Parameter) -> tuple[Array, Any]:
        half = np.pi * (open_unit(stream, shape) - 0.5)
        sine, cosine = gh.sin(half), gh.cos(half)
        c = kappa * gap * (gap + 2) / (gap + 2 * cosine * cosine)
        angle = 2 * gh.atan(np.sqrt(gap / (gap + 2)) * sine / cosine)
        return angle, gh.log(c / open_unit(stream, shape)) + 1 < c

    # The envelope's usual parameter is 1 + gap.
    gap = (1 + 1 / (np.sqrt(1 + 4 * kappa * kappa) + 2 * kappa)) / (2 * kappa)
    return sampled(propose, shape, kappa, gap)


def zipf(stream: Stream, shape: Shape, a: Parameter) -> Array:
    """Devroye's method, for the values that fit in int64."""

    def propose(shape: Shape, b: Parameter) -> tuple[Array, Any]:
        reach = -np.expm1(-b * np.log(2.0**63))
        x = gh.floor(gh.exp(-gh.log1p(-reach * unit(stream, shape)) / b))
        ratio = x * gh.expm1(-b * gh.log1p(1 / x)) / np.expm1(-b * np.log(2))
        return x, (x >= 2.0**63) | (unit(stream, shape) * ratio > 1)

    return sampled(propose, shape, a - 1).astype("int64")


def poisson(stream: Stream, shape: Shape, mean: Parameter) -> Array:
    """Draw counts, as float64."""

    def log_ratio(d: Any, mode: Any, mean: Any) -> Any:
        return _times_log(d, mean) - _log_rising(mode, d)

    return _counts(stream, shape, log_ratio, mean, mean, np.floor(mean), np.inf, mean)


def binomial(stream: Stream, shape: Shape, n: Parameter, p: Parameter) -> Array:
    """Draw counts, as float64."""

    def log_ratio(d: Any, mode: Any, n: Any, odds: Any) -> Any:
        return _times_log(d, odds) - _log_rising(mode, d) - _log_rising(n - mode, -d)

    rarer = np.minimum(p, 1 - p)
    moments = n * rarer, n * rarer * (1 - rarer), np.floor((n + 1) * rarer)
    drawn = _counts(stream, shape, log_ratio, *moments, n, n, rarer / (1 - rarer))
    return gh.where(p > 0.5, n - drawn, drawn)


def hypergeometric(
    stream: Stream, shape: Shape, good: Parameter, bad: Parameter, taken: Parameter
) -> Array:
    """Draw counts, as float64."""

    def log_ratio(d: Any, mode: Any, few: Any, many: Any, n: Any) -> Any:
        growing = _log_rising(mode, d) + _log_rising(many - n + mode, d)
        return -growing - _log_rising(few - mode, -d) - _log_rising(n - mode, -d)

    total, few, many = good + bad, np.minimum(good, bad), np.maximum(good, bad)
    n, share = np.minimum(taken, total - taken), few / np.maximum(total, 1)
    variance = n * share * (1 - share) * (total - n) / np.maximum(total - 1, 1)
    moments = n * share, variance, np.floor((n + 1) * (few + 1) / (total + 2))
    drawn = _counts(stream, shape, log_ratio, *moments, np.minimum(n, few), few, many, n)
    drawn = gh.where(good > bad, n - drawn, drawn)
    return gh.where(n < taken, good - drawn, drawn)


def _counts(
    stream: Stream,
    shape: Shape,
    log_ratio: Callable[..., Any],
    mean: Parameter,
    variance: Parameter,
    mode: Parameter,
    most: Parameter,
    *given: Parameter,
) -> Array:
    """Draw from 0 to `most`. `log_ratio(d, mode, *given)` is `log(P(mode + d) / P(mode))`.

    One narrow distribution is inverted by a table. Others take Stadlober's ratio of uniforms.
    """
    deviation = np.sqrt(variance + 0.5)
    if not isinstance(deviation, Array) and deviation <= _MOST_TABULATED_DEVIATION:
        reach = np.ceil(9 * deviation) + 20  # what lies beyond is rarer than any value of `unit`
        values = np.arange(max(mode - reach, 0), min(mode + reach, most) + 1)
        sums = np.cumsum(np.exp(log_ratio(values - mode, mode, *given)))
        places = gh.searchsorted(gh.asarray(sums / sums[-1]), unit(stream, shape), side="right")
        return places + values[0]

    def propose(shape: Shape, centre: Any, width: Any, most: Any, mode: Any, *given: Any) -> Any:
        u = open_unit(stream, shape)
        d = gh.floor(centre + width * (unit(stream, shape) - 0.5) / u)
        outside = (d < -mode) | (d > most - mode)
        return mode + d, outside | (2 * gh.log(u) > log_ratio(d, mode, *given))

    width = np.sqrt(8 / e) * deviation + (3 - np.sqrt(12 / e))
    return sampled(propose, shape, mean - mode + 0.5, width, most, mode, *given)


def _times_log(d: Any, x: Any) -> Any:
    return np.where(d == 0, 0.0, d * np.log(x))


def _log_rising(m: Any, d: Any) -> Any:
    """Return `log((m + d)! / m!)`, by Stirling's series at arguments shifted to where it holds."""
    shifted = 1.0
    for step in range(1, _STIRLING_SHIFT + 1):
        shifted = shifted * ((m + step) / (m + step + d))
    x = m + (_STIRLING_SHIFT + 1)
    leading = (x - 0.5) * np.log1p(d / x) + d * (np.log(x + d) - 1)
    return leading + _stirling_tail(1 / (x + d)) - _stirling_tail(1 / x) + np.log(shifted)


def _stirling_tail(r: Any) -> Any:
    s = r * r
    return r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680)))
