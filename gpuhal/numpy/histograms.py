"""Histograms. NumPy chooses the edges from the data's extremes, and the device counts."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.numpy_calls import lacking
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, HostArray


def _on_host(value: Any) -> Any:
    """Download the arrays in `bins` or `range`, which may be nested."""
    if isinstance(value, list | tuple):
        return [_on_host(each) for each in value]
    return value.numpy()[()] if isinstance(value, Array) else value


def _extremes(op: str, x: Array) -> HostArray:
    """Return a sample for which NumPy chooses the same edges as for `x`. This waits."""
    if x.dtype.kind == "c":
        raise TypeError(f"{op}: the data must be real, got {x.dtype}")
    return gh.stack([x.min(), x.max()]).numpy() if x.size else np.empty(0, x.dtype)


def _weights(op: str, weights: Any, x: Array) -> Array | None:
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError(f"{op}: weights has shape {np.shape(weights)}, and the data {x.shape}")
    return None if weights is None else on_common_device(op, weights, x).reshape(-1)


def _totals(
    columns: Sequence[Array], edges: Sequence[HostArray], weights: Array | None, dtype: DType
) -> Array:
    """Add up the weights in each bin. Every axis has a further bin at each end, for outliers."""
    shape = [len(each) + 1 for each in edges]
    cells: Any = 0
    for x, own in zip(columns, edges, strict=True):
        places = gh.searchsorted(own, x, side="right")
        cells = cells * (len(own) + 1) + places - (x == own[-1])  # the last bin has both its edges
    totals = gh.zeros(prod(shape), dtype, columns[0].device)
    gh.ops.scatter(totals, cells, 1 if weights is None else weights, op="add")
    return totals.reshape(shape)[(slice(1, -1),) * len(shape)].copy()


@as_numpy
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    op = "histogram"
    if isinstance(bins, str):
        raise lacking(np.histogram, f" with bins={bins!r}")
    x = on_common_device(op, a, bins, weights)
    amounts = _weights(op, weights, x)
    x = x.reshape(-1).view("uint8") if x.dtype.kind == "b" else x.reshape(-1)
    edges = np.histogram_bin_edges(_extremes(op, x), _on_host(bins), _on_host(range))
    dtype = dtypes.INT64 if amounts is None else amounts.dtype
    # As in NumPy, floats are added in double precision, if the device has that.
    precise = dtype.kind in "fc" and x.device.capabilities.float64
    summed = dtypes.promote(dtype, dtypes.FLOAT64) if precise else dtype
    totals = _totals([x], [edges], amounts, summed).astype(dtype, copy=False)
    if density:
        totals = totals / np.diff(edges).astype(float) / totals.sum()
    return totals, gh.asarray(edges, device=x.device)


def _histogram_of(
    op: str, sample: Sequence[Any], bins: Any, range: Any, density: Any, weights: Any
) -> tuple[Array, list[Array]]:
    columns = [on_common_device(op, x, *sample, weights) for x in sample]
    if not columns or any(x.shape != (columns[0].size,) for x in columns):
        shapes = [x.shape for x in columns]
        raise ValueError(f"{op}: the coordinates must be vectors of one length, got {shapes}")
    amounts = _weights(op, weights, columns[0])
    extremes = np.stack([_extremes(op, x) for x in columns], axis=1)
    edges = np.histogramdd(extremes, _on_host(bins), _on_host(range))[1]
    summed = dtypes.INT64 if amounts is None else dtypes.FLOAT64
    totals = _totals(columns, edges, amounts, summed).astype("float64", copy=False)
    if density:
        whole = totals.sum()
        for widths in np.ix_(*map(np.diff, edges)):
            totals = totals / widths
        totals = totals / whole
    return totals, [gh.asarray(each, device=totals.device) for each in edges]


@as_numpy
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    if isinstance(sample, Array | np.ndarray):
        sample = [sample] if sample.ndim < 2 else list(sample.T)
    return _histogram_of("histogramdd", sample, bins, range, density, weights)


@as_numpy
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array, Array]:
    bins = _on_host(bins)
    if np.iterable(bins) and len(list(bins)) > 2:  # one list of edges serves both axes
        bins = [bins, bins]
    totals, (x_edges, y_edges) = _histogram_of("histogram2d", [x, y], bins, range, density, weights)
    return totals, x_edges, y_edges
