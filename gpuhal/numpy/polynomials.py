"""Polynomials whose coefficients start with the highest power, and the class `poly1d`.

Where the count of coefficients or the dtype depends on the data, these wait for the device.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpuhal as gh
import gpuhal.numpy.linalg as linalg
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch.registry import levels_to_user
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.signals import convolve
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.reductions.monic import monic_polynomial
from gpuhal.runtime import dtypes, layout

_NEGLIGIBLE = 1e-8  # NumPy drops a remainder's leading coefficients up to this size


def _coefficients(op: str, *given: Any) -> list[Array]:
    arrays = all_on_common_device(op, *(p.coeffs if isinstance(p, poly1d) else p for p in given))
    if any(x.ndim > 1 for x in arrays):
        raise ValueError(f"{op}: coefficients must have one axis, got {[x.shape for x in arrays]}")
    return [with_rank(x, 1) for x in arrays]


def _like(found: Array, *given: Any) -> Any:
    return poly1d(found) if any(isinstance(p, poly1d) for p in given) else found


def _from_first(c: Array, significant: Array) -> Array:
    """Drop the coefficients before the first significant one, but never the last."""
    places = gh.nonzero(significant)[0]
    return c[int(places[0]) :] if places.size else c[-1:]


def _trimmed(c: Array) -> Array:
    return _from_first(c, c != 0) if c.size else gh.zeros(1, c.dtype, c.device)


def _aligned(op: str, a1: Any, a2: Any) -> list[Array]:
    pair = _coefficients(op, a1, a2)
    size = max(map(len, pair))
    return [
        gh.concat([gh.zeros(size - c.size, c.dtype, c.device), c]) if c.size < size else c
        for c in pair
    ]


@as_numpy
def polyadd(a1: Any, a2: Any) -> Any:
    return _like(gh.add(*_aligned("polyadd", a1, a2)), a1, a2)


@as_numpy
def polysub(a1: Any, a2: Any) -> Any:
    return _like(gh.subtract(*_aligned("polysub", a1, a2)), a1, a2)


@as_numpy
def polymul(a1: Any, a2: Any) -> Any:
    return _like(convolve(*map(_trimmed, _coefficients("polymul", a1, a2))), a1, a2)


@as_numpy
def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    """Each coefficient of the quotient takes a few launches."""
    dividend, divisor = (c + 0.0 for c in _coefficients("polydiv", u, v))
    remainder = dividend.astype(gh.result_type(dividend[0], divisor[0]))
    steps, scale = dividend.size - divisor.size + 1, 1 / divisor[0]
    quotient = gh.zeros(max(steps, 1), remainder.dtype, remainder.device)
    for k in range(steps):
        quotient[k] = scale * remainder[k]
        remainder[k : k + divisor.size] -= quotient[k] * divisor
    remainder = _from_first(remainder, ~(abs(remainder) <= _NEGLIGIBLE))
    return _like(quotient, u, v), _like(remainder, u, v)


def _order(what: str, m: Any) -> int:
    if int(m) < 0:
        raise ValueError(f"{what} must not be negative, got {m}")
    return int(m)


@as_numpy
def polyder(p: Any, m: int = 1) -> Any:
    (c,) = _coefficients("polyder", p)
    for _ in range(_order("polyder: m", m)):
        c = c[:-1] * gh.arange(c.size - 1, 0, -1, device=c.device)
    return _like(c, p)


@as_numpy
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    times = _order("polyint: m", m)
    c, constants = _coefficients("polyint", p, 0.0 if k is None else k)
    if constants.size != 1 and constants.size < times:
        raise ValueError(f"polyint: k must have one constant or {times}, got {constants.size}")
    for step in range(times):
        powers = gh.arange(c.size, 0, -1, device=c.device)
        c = gh.concat([c / powers, constants[step % constants.size, None]])
    return _like(c, p)


@as_numpy
def polyval(p: Any, x: Any) -> Any:
    """Horner's rule, whose steps are fused.

    >>> gh.numpy.polyval([1, 0, -1], [2, 3]).tolist()
    [3, 8]
    """
    p = p.coeffs if isinstance(p, poly1d) else p
    found: Any
    if isinstance(x, poly1d):
        c, found = on_common_device("polyval", p, x.coeffs), 0
    else:
        c, x = all_on_common_device("polyval", p, x)
        found = gh.broadcast_to(gh.zeros((), x.dtype, x.device), x.shape)
    for coefficient in c:
        found = found * x + coefficient
    return found.copy() if isinstance(found, Array) and not len(c) else found


@as_numpy
def poly(seq_of_zeros: Any) -> Any:
    zeros = on_common_device("poly", seq_of_zeros)
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] != 0:
        zeros = linalg.eigvals(zeros)
    elif zeros.ndim > 1:
        raise ValueError(f"poly: it needs a vector or a square matrix, got shape {zeros.shape}")
    zeros = zeros.reshape(-1).astype(np.mintypecode(dtypes.like(zeros.dtype).char), copy=False)
    if not zeros.size:
        return 1.0
    c = monic_polynomial(zeros)
    paired = c.dtype.kind == "c" and (gh.sort(zeros) == gh.sort(gh.conj(zeros))).all()
    return c.real.copy() if paired else c


@as_numpy
def roots(p: Any) -> Array:
    """The eigenvalues of the companion matrix, by `linalg.eigvals`."""
    (c,) = _coefficients("roots", p)
    if not (places := gh.nonzero(c)[0]).size:
        return gh.empty(0, "float64", c.device)
    first, last = int(places[0]), int(places[-1])
    found = gh.empty(0, "float64", c.device)
    if last > first:
        c = c + 0.0
        companion = gh.eye(last - first, k=-1, dtype=c.dtype, device=c.device)
        companion[0] = -c[first + 1 : last + 1] / c[first]
        found = linalg.eigvals(companion)
    return gh.concat([found, gh.zeros(c.size - last - 1, found.dtype, c.device)])


@as_numpy
def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: Any = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    """A least-squares fit, by `linalg.lstsq`.

    >>> gh.numpy.polyfit([0, 1, 2], [1, 3, 5], 1).round(6).tolist()
    [2.0, 1.0]
    """
    points, values = (each + 0.0 for each in all_on_common_device("polyfit", x, y))
    count = _order("polyfit: deg", deg) + 1
    if not points.size or values.ndim not in (1, 2) or points.shape != values.shape[:1]:
        raise TypeError(
            "polyfit: x must be a vector with elements, and y have one or two axes and as many "
            f"rows; got shapes {points.shape} and {values.shape}"
        )
    rcond = points.size * gh.finfo(points.dtype).eps if rcond is None else rcond
    # Each power is a row here, so that it is contiguous.
    dtype = dtypes.promote(points.dtype, dtypes.FLOAT64)
    powers = gh.empty((count, points.size), dtype, points.device)
    powers[-1] = 1
    if w is not None:
        if (weights := on_common_device("polyfit", w, points)).shape != points.shape:
            raise TypeError(f"polyfit: w has shape {weights.shape}, and x {points.shape}")
        powers[-1], values = weights, (values.T * weights).astype(values.dtype, copy=False).T
    for k in reversed(range(count - 1)):
        gh.multiply(powers[k + 1], points, out=powers[k])
    scale = gh.sqrt((powers * powers).sum(1))  # columns of one length improve the conditioning
    powers /= scale[:, None]
    c, residuals, rank, singular_values = linalg.lstsq(powers.T, values, rcond)
    c = (c.T / scale).T
    if full:
        return c, residuals, rank, singular_values, gh.asarray(rcond, device=c.device)
    if int(rank) != count:
        message = "Polyfit may be poorly conditioned"
        warnings.warn(message, np.exceptions.RankWarning, levels_to_user())
    if not cov:
        return c
    covariance = linalg.inv(powers @ powers.T) / (scale[:, None] * scale)
    covariance = covariance if values.ndim == 1 else covariance[..., None]
    if cov == "unscaled":
        return c, covariance
    if points.size <= count:
        raise ValueError(f"polyfit: scaling the covariance takes over {count} points")
    return c, covariance * (residuals / (points.size - count))


class poly1d:  # noqa: N801
    """`numpy.poly1d`, with its coefficients on the device.

    >>> p = gh.numpy.poly1d([1, -1])
    >>> (p * p)(4).item(), (p * p).deriv()
    (9, poly1d([ 2, -2]))
    """

    __array_ufunc__ = None  # so that an array's operators leave it to this class

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        inherited = c_or_r.variable if isinstance(c_or_r, poly1d) else "x"
        self.variable: str = inherited if variable is None else variable
        self._coeffs = _trimmed(*_coefficients("poly1d", poly(c_or_r) if r else c_or_r))

    @property
    def coeffs(self) -> Array:
        """The coefficients, from that of the highest power."""
        return self._coeffs

    @coeffs.setter
    def coeffs(self, value: Array) -> None:
        if value is not self._coeffs:  # as it is after `p.coeffs += 1`
            raise AttributeError("poly1d: the coefficients can be changed only in place")

    @property
    def order(self) -> int:
        """The degree."""
        return self._coeffs.size - 1

    @property
    def roots(self) -> Array:
        """The values at which it is zero."""
        return roots(self._coeffs)

    c = coef = coefficients = coeffs
    o, r = order, roots

    def get(self) -> np.poly1d:
        """Return NumPy's `poly1d` with these coefficients."""
        return np.poly1d(self._coeffs.numpy(), variable=self.variable)

    def deriv(self, m: int = 1) -> poly1d:
        """Return the derivative of order `m`."""
        return poly1d(polyder(self._coeffs, m))

    def integ(self, m: int = 1, k: Any = 0) -> poly1d:
        """Return the integral of order `m`, with the constants `k`."""
        return poly1d(polyint(self._coeffs, m, k))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._coeffs, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(self.get())

    def __str__(self) -> str:
        return str(self.get())

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[Array]:
        return iter(self._coeffs)

    def __call__(self, val: Any) -> Any:
        return polyval(self._coeffs, val)

    def __getitem__(self, power: int) -> Array:
        if 0 <= power <= self.order:
            return self._coeffs[self.order - power, ...].copy()
        return gh.zeros((), self._coeffs.dtype, self._coeffs.device)

    def __setitem__(self, power: int, value: Any) -> None:
        if power < 0:
            raise ValueError(f"poly1d: a power must not be negative, got {power}")
        if power > self.order:
            room = gh.zeros(power - self.order, self._coeffs.dtype, self._coeffs.device)
            self._coeffs = gh.concat([room, self._coeffs])
        self._coeffs[self.order - power] = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return self.order == other.order and bool((self._coeffs == other.coeffs).all())

    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> poly1d:
        return poly1d(-self._coeffs)

    def __pos__(self) -> poly1d:
        return self

    def __add__(self, other: Any) -> poly1d:
        return poly1d(polyadd(self, other))

    def __sub__(self, other: Any) -> poly1d:
        return poly1d(polysub(self, other))

    def __radd__(self, other: Any) -> Any:
        return other + self._coeffs if _is_array(other) else self + other

    def __rsub__(self, other: Any) -> Any:
        return other - self._coeffs if _is_array(other) else poly1d(polysub(other, self))

    def __mul__(self, other: Any) -> poly1d:
        return poly1d(self._coeffs * other if _is_number(other) else polymul(self, other))

    def __rmul__(self, other: Any) -> Any:
        return other * self._coeffs if _is_array(other) else self * other

    def __truediv__(self, other: Any) -> Any:
        return poly1d(self._coeffs / other) if _is_number(other) else polydiv(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        if _is_array(other):
            return other / self._coeffs
        return poly1d(other / self._coeffs) if _is_number(other) else polydiv(other, self)

    def __pow__(self, power: int) -> poly1d:
        if layout.integer(power, "poly1d: a power") < 0:
            raise ValueError(f"poly1d: a power must not be negative, got {power}")
        found = gh.ones(1, "int64", self._coeffs.device)
        for _ in range(power):
            found = convolve(self._coeffs, found)
        return poly1d(found)


def _is_array(value: Any) -> bool:
    """As in NumPy, one of these on the left of an operator meets each coefficient on its own."""
    return isinstance(value, Array | np.ndarray | np.generic)


def _is_number(value: Any) -> bool:
    return not value.ndim if isinstance(value, Array) else np.isscalar(value)
