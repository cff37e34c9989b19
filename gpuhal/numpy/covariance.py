"""Matrices of covariances and of correlation coefficients."""

import warnings
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch.registry import levels_to_user
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> Array:
    """Return a matrix with a row for each variable."""
    given = all_on_common_device("cov", *([m] if y is None else [m, y]))
    if any(x.ndim > 2 for x in given):
        raise ValueError(f"cov: the data may have two axes, got {[x.shape for x in given]}")
    dtype = gh.result_type(*given, np.float64) if dtype is None else dtypes.parsed(dtype)
    if not dtypes.is_inexact(dtype):
        raise TypeError(f"cov: dtype must be a float or complex one, got {dtype}")
    parts = []
    for place, x in enumerate(given):
        matrix = x.astype(dtype, copy=False) if x.ndim == 2 else x.astype(dtype).reshape(1, x.size)
        is_row = x.ndim < 2 or (place and len(x) == 1)  # NumPy never turns a `y` of one row
        parts.append(matrix if rowvar or is_row else matrix.T)
    return gh.concat(parts) if len(parts) > 1 else parts[0]


def _weights(name: str, given: Any, x: Array) -> Array:
    weights = on_common_device("cov", given, x).astype("float64", copy=False)
    if weights.shape != x.shape[1:]:
        raise RuntimeError(f"cov: {name} has shape {weights.shape}, for {x.shape[1]} observations")
    if name == "fweights" and (weights != gh.round(weights)).any():
        raise TypeError("cov: fweights must be whole numbers")
    if (weights < 0).any():
        raise ValueError(f"cov: {name} must not be negative")
    return weights


@as_numpy
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Array:
    """With weights, this waits to check them.

    >>> gh.numpy.cov([0, 1, 2], [4, 2, 0]).tolist()
    [[1.0, -2.0], [-2.0, 4.0]]
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be a whole number, got {ddof}")
    x, lost = _variables(m, y, rowvar, dtype), int(not bias if ddof is None else ddof)
    if not len(x):
        return gh.empty((0, 0), "float64", x.device)
    if fweights is None and aweights is None:
        weighted = centred = x - x.mean(1, keepdims=True)
        freedom: float = x.shape[1] - lost
    else:
        counts: Any = 1 if fweights is None else _weights("fweights", fweights, x)
        trust: Any = 1 if aweights is None else _weights("aweights", aweights, x)
        weights = counts * trust
        if not (total := float(weights.sum())):
            raise ZeroDivisionError("cov: the weights add up to 0")
        centred = (x - (x * weights).sum(1, keepdims=True) / total).astype(x.dtype, copy=False)
        weighted = centred * weights
        freedom = total - lost * float((weights * trust).sum()) / total
    if freedom <= 0:
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, levels_to_user())
    sums = centred @ (gh.conj(weighted) if x.dtype.kind == "c" else weighted).T
    return (sums / max(freedom, 0)).squeeze()


@as_numpy
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    covariances = cov(x, y, rowvar, dtype=dtype)
    if not covariances.ndim:
        return covariances / covariances
    deviations = gh.sqrt(covariances.diagonal().real)
    found = covariances / deviations[:, None] / deviations
    for part in (found.real, found.imag) if found.dtype.kind == "c" else (found,):
        part.clip(-1, 1, part)  # rounding can take it just beyond
    return found
