"""Power series, whose coefficients start with the constant term."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.polynomial.polyutils import as_series
from gpuhal.runtime import dtypes, layout

__all__ = ["polycompanion", "polyval", "polyvalfromroots", "polyvander"]


def _operands(op: str, x: Any, series: Any, tensor: bool) -> tuple[Any, Array]:
    """With `tensor`, give the series an axis of length 1 for each of `x`. A number stays weak."""
    points, c = all_on_common_device(op, x, series)
    c = with_rank(c, 1)
    c = c.astype("float64") if c.dtype.kind in "biu" else c
    c = c.reshape(c.shape + (1,) * points.ndim) if tensor else c
    return x if type(x) in dtypes.PYTHON_SCALARS else points, c


def polyval(x: Any, c: Any, tensor: bool = True) -> Array:
    """Evaluate the series along the first axis of `c`: each at every `x`, or else broadcast.

    >>> polyval([2, 3], [-1, 0, 1]).tolist()
    [3.0, 8.0]
    """
    points, series = _operands("polyval", x, c, tensor)
    found: Array = series[-1] + points * 0
    for coefficient in series[-2::-1]:
        found = coefficient + found * points
    return found


def polyvalfromroots(x: Any, r: Any, tensor: bool = True) -> Array:
    """Evaluate the polynomials whose roots lie along the first axis of `r`.

    >>> polyvalfromroots([2, 3], [-1, 1]).tolist()
    [3.0, 8.0]
    """
    points, roots = _operands("polyvalfromroots", x, r, tensor)
    if not tensor and isinstance(points, Array) and points.ndim >= roots.ndim:
        raise ValueError("polyvalfromroots: without tensor, x must have fewer axes than r")
    return gh.prod(points - roots, axis=0)


def polyvander(x: Any, deg: int) -> Array:
    """Return the powers of `x` from 0 to `deg`, along a new last axis.

    >>> polyvander([2, 3], 2).tolist()
    [[1.0, 2.0, 4.0], [1.0, 3.0, 9.0]]
    """
    if layout.integer(deg, "polyvander: deg") < 0:
        raise ValueError(f"polyvander: deg must not be negative, got {deg}")
    points = on_common_device("polyvander", x) + 0.0
    points = with_rank(points, 1)
    powers = gh.empty((deg + 1, *points.shape), points.dtype, points.device)
    powers[0] = points * 0 + 1
    for k in range(deg):
        powers[k + 1] = powers[k] * points if k else points
    return gh.moveaxis(powers, 0, -1)


def polycompanion(c: Any) -> Array:
    """Return the matrix whose eigenvalues are the roots of a series.

    >>> polycompanion([6, -5, 1]).tolist()
    [[0.0, -6.0], [1.0, 5.0]]
    """
    (series,) = as_series([c])
    if series.size < 2:
        raise ValueError("polycompanion: the series must have a degree of at least 1")
    matrix = gh.eye(series.size - 1, k=-1, dtype=series.dtype, device=series.device)
    matrix[:, -1] -= series[:-1] / series[-1]
    return matrix
