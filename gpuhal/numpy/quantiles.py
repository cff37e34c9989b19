"""Medians, quantiles and percentiles. The device selects the elements on each side of them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.results import on_host
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.sorting.selection import order_statistics
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import DType, HostArray


def _continuous(alpha: float, beta: float) -> Callable[[Any, Any, Any], Any]:
    return lambda _, n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


# Where each method puts the quantile `q` among `n` sorted values, counting from 0. `xp` is NumPy,
# or gpuhal if each row has its own `n`. The first nine are Hyndman and Fan's (1996).
_POSITIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "inverted_cdf": lambda xp, n, q: xp.ceil(n * q - 1),
    "averaged_inverted_cdf": lambda xp, n, q: (xp.ceil(n * q - 1) + xp.floor(n * q)) / 2,
    "closest_observation": lambda xp, n, q: xp.round(n * q) - 1,
    "interpolated_inverted_cdf": _continuous(0, 1),
    "hazen": _continuous(1 / 2, 1 / 2),
    "weibull": _continuous(0, 0),
    "linear": lambda _, n, q: (n - 1) * q,
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
    "lower": lambda xp, n, q: xp.floor((n - 1) * q),
    "higher": lambda xp, n, q: xp.ceil((n - 1) * q),
    "nearest": lambda xp, n, q: xp.round((n - 1) * q),
    "midpoint": lambda xp, n, q: (xp.floor((n - 1) * q) + xp.ceil((n - 1) * q)) / 2,
}
_DISCRETE = "inverted_cdf", "closest_observation", "lower", "higher", "nearest"


@dataclass(frozen=True)
class _Samples:
    """An array of `shape` as a matrix, with a row for each result of reducing `axes`."""

    shape: tuple[int, ...]
    axes: list[int]

    @classmethod
    def of(cls, op: str, x: Array, axis: Any) -> "_Samples":
        return cls(x.shape, layout.axes_or_all(axis, x.ndim, f"{op}: axis"))

    def rows(self, x: Array) -> Array:
        kept = [axis for axis in range(x.ndim) if axis not in self.axes]
        sides = (prod(self.shape[axis] for axis in each) for each in (kept, self.axes))
        return gh.permute_dims(x, (*kept, *self.axes)).reshape(*sides)


def _at_ranks(rows: Array, ranks: Any) -> Array:
    """Select by a matrix of ranks, which may be on the host and have one row for all."""
    places = gh.asarray(ranks, "int64", rows.device)
    return order_statistics(rows, gh.broadcast_to(places, (len(rows), places.shape[1])))


def _counts_of_numbers(rows: Array) -> Array:
    """Return a column of counts. A row of only NaNs counts as one, and so gives a NaN."""
    return gh.maximum(gh.sum(~gh.isnan(rows), axis=1, keepdims=True), 1)


def _with_nans_of(rows: Array, found: Array) -> Array:
    if not dtypes.is_inexact(rows.dtype):
        return found
    return gh.where(gh.any(gh.isnan(rows), axis=1, keepdims=True), np.nan, found)


def _median(op: str, a: Any, axis: Any, keepdims: bool, *, skip_nans: bool) -> Array:
    x = on_common_device(op, a)
    samples = _Samples.of(op, x, axis)
    rows, shape = samples.rows(x), layout.reduced_shape(x.shape, samples.axes, keepdims)
    length = rows.shape[1]
    if not length:
        return gh.mean(rows, axis=1).reshape(shape)
    if skip_nans and dtypes.is_inexact(x.dtype):
        counts = _counts_of_numbers(rows)
        middle = _at_ranks(rows, gh.concat([counts - 1, counts], axis=1) >> 1)
        return gh.where(counts[:, 0] & 1 == 1, middle[:, 0], middle.mean(1)).reshape(shape)
    middle = _at_ranks(rows, [sorted({(length - 1) // 2, length // 2})])
    return _with_nans_of(rows, middle.mean(1, keepdims=True)).reshape(shape)


def _unweighted(rows: Array, q: HostArray, method: str, dtype: DType, skip_nans: bool) -> Array:
    """Return a matrix with a column for each quantile."""
    xp: Any = gh if skip_nans else np
    n: Any = _counts_of_numbers(rows) if skip_nans else rows.shape[1]
    fractions = gh.asarray(q[None], device=rows.device) if skip_nans else q[None]
    unbounded = _POSITIONS[method](xp, n, fractions)
    position = xp.minimum(xp.maximum(unbounded, 0), n - 1)
    below = xp.minimum(xp.floor(position).astype("int64"), n - 1)
    if method in _DISCRETE or (method == "linear" and not dtypes.is_float(q.dtype)):
        return _at_ranks(rows, below).astype(dtype, copy=False)
    # An infinite neighbour gives NaN even with no weight, so it is left out where NumPy leaves it.
    has_next = position > below if method == "averaged_inverted_cdf" else unbounded >= 0
    pairs = _at_ranks(rows, xp.concat([below, xp.minimum(below + has_next, n - 1)], axis=1))
    if not dtypes.is_float(pairs.dtype):  # a difference of integers could wrap
        pairs = pairs.astype(dtype)
    low, high = gh.unstack(pairs.reshape(len(rows), 2, q.size), axis=1)
    weight = position - below
    rise, fall = (gh.asarray(w.astype(dtype), device=rows.device) for w in (weight, 1 - weight))
    # Starting from the nearer end keeps the result monotonic, and exact at both ends.
    return gh.where(rise < 0.5, low + (high - low) * rise, high - (high - low) * fall)


def _weight_rows(op: str, weights: Any, x: Array, samples: _Samples, axis: Any) -> Array:
    given = on_common_device(op, weights, x)
    if given.dtype.kind == "c":
        raise TypeError(f"{op}: weights must be real, got {given.dtype}")
    if given.shape == x.shape:
        return samples.rows(given)
    if axis is None or given.shape != tuple(x.shape[each] for each in samples.axes):
        error = TypeError if axis is None else ValueError
        raise error(f"{op}: weights of shape {given.shape} do not fit {x.shape} with axis={axis}")
    return given.reshape(1, given.size)


def _weighted(op: str, rows: Array, weights: Array, q: HostArray, skip_nans: bool) -> Array:
    """Return the least elements at which the share of the weight reaches each quantile."""
    origins = gh.argsort(rows)
    amounts = gh.where(gh.isnan(rows), False, weights) if skip_nans else weights
    amounts = gh.take_along_axis(gh.broadcast_to(amounts, rows.shape), origins, axis=1)
    running = gh.cumulative_sum(amounts, axis=1, dtype="float64")
    total = running[:, -1:]
    usable = gh.isfinite(total) & (total > 0)
    if skip_nans:
        usable |= gh.isnan(rows).all(1, keepdims=True)
    if (weights < 0).any() | ~usable.all():
        raise ValueError(f"{op}: weights must be finite, not negative, and not all zero")
    shares = (running / total).astype(
        q.dtype if dtypes.is_float(q.dtype) else "float64", copy=False
    )
    shares, wanted = gh.where(shares == 0, -1, shares), gh.asarray(q, device=rows.device)
    if len(rows) == 1:
        ranks = gh.searchsorted(shares[0], wanted)[None]
    else:
        ranks = gh.sum(shares[:, None] < wanted[:, None], axis=2)
    places = gh.take_along_axis(origins, gh.minimum(ranks, rows.shape[1] - 1), axis=1)
    return gh.take_along_axis(rows, places, axis=1)


def _quantile_function(name: str, whole: int, *, skip_nans: bool) -> Callable[..., Array]:
    """Return the function of this name, whose `q` runs from 0 to `whole`."""

    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        *,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        weights: Any = None,
    ) -> Array:
        """`a` is never overwritten. This waits if `q` is on the device, and to check `weights`."""
        x, q = on_common_device(name, a, q, weights), on_host(q)
        if method not in _POSITIONS:
            raise ValueError(f"{name}: method must be one of {tuple(_POSITIONS)}, got {method!r}")
        if weights is not None and method != "inverted_cdf":
            raise ValueError(f"{name}: weights need method='inverted_cdf', got {method!r}")
        # NumPy checks `q` and the dtype, and its rule for the result's dtype varies by release.
        theirs = np.quantile if whole == 1 else np.percentile
        dtype = dtypes.supported(theirs(np.zeros(1, x.dtype), q, method=method).dtype, name)  # type: ignore[call-overload]
        fractions = np.asarray(q if whole == 1 else np.true_divide(q, whole))
        samples = _Samples.of(name, x, axis)
        rows, skips = samples.rows(x), skip_nans and dtypes.is_float(x.dtype)
        if not rows.shape[1]:
            if not skip_nans:
                raise IndexError(f"{name}: there is no quantile of no elements")
            found = gh.broadcast_to(rows.mean(1, keepdims=True), (len(rows), fractions.size))
        elif weights is None:
            found = _unweighted(rows, fractions.ravel(), method, dtype, skips)
        else:
            amounts = _weight_rows(name, weights, x, samples, axis)
            found = _weighted(name, rows, amounts, fractions.ravel(), skips)
        found = found if skip_nans else _with_nans_of(rows, found)
        shape = layout.reduced_shape(x.shape, samples.axes, keepdims)
        return found.T.copy().reshape((*fractions.shape, *shape))

    return as_numpy(function, name)


@as_numpy
def median(
    a: Any, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    """`a` is never overwritten.

    >>> gh.numpy.median([7, 1, 4, 2]).item()
    3.0
    """
    return _median("median", a, axis, keepdims, skip_nans=False)


@as_numpy
def nanmedian(
    a: Any, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    """`a` is never overwritten. Only NaNs give NaN, with no warning."""
    return _median("nanmedian", a, axis, keepdims, skip_nans=True)


quantile = _quantile_function("quantile", 1, skip_nans=False)
percentile = _quantile_function("percentile", 100, skip_nans=False)
nanquantile = _quantile_function("nanquantile", 1, skip_nans=True)
nanpercentile = _quantile_function("nanpercentile", 100, skip_nans=True)
