"""Histograms. NumPy chooses the edges from a few statistics of the data, and the device counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.numpy_calls import lacking
from gpuhal.numpy.quantiles import percentile
from gpuhal.numpy.results import extremes, on_host
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.reductions.bins import MOST_COUNTED, count_bins, find_bins
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import FLOAT64, INT64, DType, HostArray

_CPU_BLOCK, _GPU_BLOCK = 1 << 17, 1 << 24  # elements whose bins are stored at one time


def _real(op: str, x: Array) -> Array:
    if x.dtype.kind == "c":
        raise TypeError(f"{op}: the data must be real, got {x.dtype}")
    return x.astype("uint8") if x.dtype.kind == "b" else x


def _freedman_diaconis(x: Array, _: float) -> Any:
    low, high = percentile(x, [25, 75]).numpy()
    return 2 * (high - low) * x.size ** (-1 / 3)


def _doane(x: Array, spread: float) -> Any:
    if x.size <= 2 or not (deviation := float(x.std())):
        return 0
    skewness = float((((x - x.mean()) / deviation) ** 3).mean())
    error = np.sqrt(6 * (x.size - 2) / ((x.size + 1) * (x.size + 3)))
    return spread / (1 + np.log2(x.size) + np.log2(1 + abs(skewness) / error))


def _automatic(x: Array, spread: float) -> Any:
    robust = max(_freedman_diaconis(x, spread), _WIDTHS["sqrt"](x, spread) / 2)
    return min(robust, _WIDTHS["sturges"](x, spread))


# The width that each rule gives a bin, from the data and the distance between their extremes.
_WIDTHS: dict[str, Callable[[Array, float], Any]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda x, spread: spread / (2 * x.size ** (1 / 3)),
    "scott": lambda x, _: (24 * np.pi**0.5 / x.size) ** (1 / 3) * x.std().numpy(),
    "sqrt": lambda x, spread: spread / np.sqrt(x.size),
    "sturges": lambda x, spread: spread / (np.log2(x.size) + 1),
}


def _count_by_rule(op: str, x: Array, rule: str, limits: Any, sample: HostArray) -> int:
    if rule == "stone":  # it would make thousands of histograms
        raise lacking(getattr(np, op), " with bins='stone'")
    if rule not in _WIDTHS:
        raise ValueError(f"{op}: bins must be one of {tuple(_WIDTHS)}, got {rule!r}")
    first, last = np.histogram_bin_edges(sample, 1, limits)
    if limits is not None:
        sample = extremes(x := x[(x >= first) & (x <= last)])
    if not x.size:
        return 1
    spread = sample[1] - sample[0] if dtypes.is_float(x.dtype) else int(sample[1]) - int(sample[0])
    if not (width := _WIDTHS[rule](x, spread)):
        return 1
    return int(np.ceil((last - first) / (width if dtypes.is_float(x.dtype) else max(width, 1))))


def _edges(op: str, x: Array, bins: Any, limits: Any, weights: Array | None) -> HostArray:
    bins, limits = on_host(bins), on_host(limits)
    sample = extremes(x) if limits is None and not np.ndim(bins) else np.empty(0, x.dtype)
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(f"{op}: bins={bins!r} cannot be used with weights")
        bins = _count_by_rule(op, x, bins, limits, sample)
    return np.histogram_bin_edges(sample, bins, limits)


def _weights(op: str, weights: Any, x: Array) -> Array | None:
    if weights is None:
        return None
    amounts = on_common_device(op, weights, x)
    if amounts.shape != x.shape:
        raise ValueError(f"{op}: weights has shape {amounts.shape}, and the data {x.shape}")
    return amounts.reshape(-1)


@dataclass(frozen=True)
class _Axis:
    """One coordinate of the data, with its edges as `find_bins` takes them."""

    x: Array
    edges: Array
    scale: float

    @classmethod
    def of(cls, op: str, x: Array, edges: HostArray) -> "_Axis":
        if edges.dtype.kind == "c" or np.isnan(edges).any():
            raise ValueError(f"{op}: the edges must be real numbers, got {edges}")
        compared = dtypes.wide(dtypes.promote(x.dtype, dtypes.supported(edges.dtype, op)))
        with np.errstate(all="ignore"):
            widths = np.diff(edges.astype(float))
            scale = np.float32(widths.size / widths.sum())
            even = np.allclose(widths * scale, 1, rtol=0.1)
        return cls(
            x, gh.asarray(edges.astype(compared), device=x.device), float(scale) if even else 0
        )


def _totals(
    op: str,
    columns: Sequence[Array],
    edges: Sequence[HostArray],
    weights: Array | None,
    dtype: DType,
) -> Array:
    """Add up the weights in each bin, in the order of the data."""
    size, device = columns[0].size, columns[0].device
    shape = [max(len(each) - 1, 0) for each in edges]
    if not size or not prod(shape):
        return gh.zeros(shape, dtype, device)
    axes = [_Axis.of(op, *pair) for pair in zip(columns, edges, strict=True)]
    if weights is None and len(axes) == 1 and shape[0] <= MOST_COUNTED:
        return count_bins(axes[0].x, axes[0].edges, scale=axes[0].scale)
    padded = [count + 1 for count in shape]  # with a last bin for the outliers
    totals = gh.zeros(padded, dtype, device)
    step = _CPU_BLOCK if device.capabilities.cpu_shape else _GPU_BLOCK
    for start in range(0, size, step):
        block, cells = slice(start, start + step), None
        for axis, count in zip(axes, padded, strict=True):
            places = find_bins(axis.x[block], axis.edges, scale=axis.scale)
            cells = places if cells is None else cells * count + places
        assert cells is not None
        _add(totals.reshape(-1), cells, None if weights is None else weights[block])
    return totals[tuple(map(slice, shape))].copy()


def _add(totals: Array, cells: Array, weights: Array | None) -> None:
    if weights is not None:
        gh.ops.scatter(totals, cells, weights, op="add")
    elif totals.size <= MOST_COUNTED:
        totals += count_bins(cells, totals.size)
    else:  # a sum of integers is the same in any order
        gh.ops.scatter(totals, cells, 1, op="add", deterministic=False)


@as_numpy
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    """This waits for the greatest element, which gives the result's length."""
    if isinstance(x, list | tuple) and not x:
        x = np.empty(0, int)
    indices = on_common_device("bincount", x, weights)
    if indices.dtype.kind not in "biu":
        raise TypeError(f"bincount: x must be of integers, got {indices.dtype}")
    if indices.ndim != 1:
        raise ValueError(f"bincount: x must have one axis, got shape {indices.shape}")
    indices, amounts = _real("bincount", indices), _weights("bincount", weights, indices)
    least, most = extremes(indices).tolist() or (0, -1)
    if (lowest := min(least, layout.integer(minlength, "bincount: minlength"))) < 0:
        raise ValueError(f"bincount: x and minlength must not be negative, got {lowest}")
    dtype = INT64 if amounts is None else FLOAT64
    totals = gh.zeros(max(most + 1, minlength), dtype, indices.device)
    if indices.size:
        _add(totals[: most + 1], indices, amounts)
    return totals


@as_numpy
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    op = "histogram_bin_edges"
    x = _real(op, on_common_device(op, a, bins, weights))
    edges = _edges(op, x.reshape(-1), bins, range, _weights(op, weights, x))
    return gh.asarray(edges, device=x.device)


@as_numpy
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    """This waits for the data's extremes, unless `range` or the edges are given.

    >>> gh.numpy.histogram([1, 2, 2, 5], bins=2)[0].tolist()
    [3, 1]
    """
    op = "histogram"
    x = _real(op, on_common_device(op, a, bins, weights))
    x, amounts = x.reshape(-1), _weights(op, weights, x)
    edges = _edges(op, x, bins, range, amounts)
    dtype = INT64 if amounts is None else amounts.dtype
    # As in NumPy, floats are added in double precision, if the device has that.
    precise = dtypes.is_inexact(dtype) and x.device.capabilities.float64
    summed = dtypes.promote(dtype, FLOAT64) if precise else dtype
    totals = _totals(op, [x], [edges], amounts, summed).astype(dtype, copy=False)
    if density:
        totals = totals / np.diff(edges).astype(float) / totals.sum()
    return totals, gh.asarray(edges, device=x.device)


def _histogram_of(
    op: str, sample: Sequence[Any], bins: Any, range: Any, density: Any, weights: Any
) -> tuple[Array, list[Array]]:
    columns = [_real(op, on_common_device(op, x, *sample, weights)) for x in sample]
    if not columns or any(x.shape != (columns[0].size,) for x in columns):
        shapes = [x.shape for x in columns]
        raise ValueError(f"{op}: the coordinates must be vectors of one length, got {shapes}")
    amounts = _weights(op, weights, columns[0])
    corners = np.stack([extremes(x) for x in columns], axis=1)
    edges = np.histogramdd(corners, on_host(bins), on_host(range))[1]
    summed = INT64 if amounts is None else FLOAT64
    totals = _totals(op, columns, edges, amounts, summed).astype(FLOAT64, copy=False)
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
    if not isinstance(sample, Array | np.ndarray) and len(sample) and not np.ndim(sample[0]):
        sample = [sample]
    elif isinstance(sample, Array | np.ndarray):
        sample = [sample.reshape(-1)] if sample.ndim < 2 else list(sample.T)
    return _histogram_of("histogramdd", sample, bins, range, density, weights)


@as_numpy
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array, Array]:
    bins = on_host(bins)
    if np.iterable(bins) and len(list(bins)) > 2:  # one list of edges serves both axes
        bins = [bins, bins]
    totals, (x_edges, y_edges) = _histogram_of("histogram2d", [x, y], bins, range, density, weights)
    return totals, x_edges, y_edges
