"""Checking and trimming series of coefficients. Trimming waits for the device."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.inspection import common_type

__all__ = ["as_series", "trimcoef", "trimseq"]


def _up_to_last(c: Array, significant: Array) -> Array:
    places = gh.nonzero(significant)[0]
    return c[: int(places[-1]) + 1 if places.size else 1]


def trimseq(seq: Any) -> Array:
    """Return a view without the zeros at the end, but with the first element.

    >>> trimseq([1, 0, 2, 0]).tolist()
    [1, 0, 2]
    """
    c = on_common_device("trimseq", seq)
    if c.ndim != 1:
        raise ValueError(f"trimseq: seq must have one axis, got shape {c.shape}")
    return _up_to_last(c, c != 0)


def as_series(alist: Any, trim: bool = True) -> list[Array]:
    """Return copies of the items, as vectors of one float or complex dtype.

    >>> [c.tolist() for c in as_series([[1, 0], 2])]
    [[1.0], [2.0]]
    """
    series = [with_rank(c, 1) for c in all_on_common_device("as_series", *alist)]
    if any(c.ndim > 1 or not c.size or c.dtype.kind == "b" for c in series):
        given = ", ".join(f"{c.shape} of {c.dtype}" for c in series)
        raise ValueError(f"as_series: coefficients must be vectors of numbers, got {given}")
    dtype = common_type(*series)
    return [(trimseq(c) if trim else c).astype(dtype) for c in series]


def trimcoef(c: Any, tol: float = 0) -> Array:
    """Return the coefficients up to the last one whose size is above `tol`, or else one zero.

    >>> trimcoef([1, 2, 1e-9], 1e-6).tolist()
    [1.0, 2.0]
    """
    if tol < 0:
        raise ValueError(f"trimcoef: tol must not be negative, got {tol}")
    (series,) = as_series([c], trim=False)
    significant = abs(series) > tol
    return _up_to_last(series, significant) if significant.any() else series[:1] * 0
