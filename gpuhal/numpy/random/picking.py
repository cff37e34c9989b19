"""Random integers, choices and permutations, all without bias."""

from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.random import rejection
from gpuhal.numpy.random.parameters import refuse, shape_of
from gpuhal.numpy.random.streams import Stream
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape

_SPARSE = 8  # a population this many times its sample is not worth shuffling


def integers(
    stream: Stream, op: str, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool
) -> Array:
    """Draw from `low` to `high`, or from 0 to `low`. Either may be an array."""
    kind = dtypes.supported(dtype, op)
    if kind.kind not in "biu":
        raise TypeError(f"{op}: dtype must be an integer's or bool, got {kind}")
    if high is None:
        low, high = 0, low
    with operands.context_for(op, low, high).device:
        low, high = _bound(low), _bound(high)
        shape = shape_of(op, size, low=np.shape(low), high=np.shape(high))
        if not prod(shape):
            return gh.empty(shape, kind)
        least, most = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
        refuse(low < least, f"{op}: low is out of bounds for {kind}")
        refuse(high > most + (not endpoint), f"{op}: high is out of bounds for {kind}")
        empty = low > high if endpoint else low >= high
        refuse(empty, f"{op}: low must be {'at most' if endpoint else 'below'} high")
        if isinstance(low, int) and isinstance(high, int):
            drawn = np.dtype("uint8") if kind.kind == "b" else kind
            made = stream.integers(shape, low, high + bool(endpoint), dtype=drawn, even=True)
            return made.astype(kind, copy=False)

        def propose(shape: Shape, count: Array) -> tuple[Array, Any]:
            word = stream.bits(shape, dtype="uint64")
            remainder = gh.where(count == 0, word, word % count)  # 0 stands for 2^64
            return remainder, word - remainder > -count  # the last cycle is incomplete

        start = _unsigned(low)
        count = _unsigned(high) - start + int(bool(endpoint))
        return gh.add(rejection.sampled(propose, shape, count), start).astype(kind)


def _bound(value: Any) -> Any:
    if not isinstance(value, Array) and not np.ndim(value):
        return int(value)
    bounds = gh.asarray(value)
    return bounds if bounds.dtype.kind in "iu" else bounds.astype("int64")


def _unsigned(bound: Any) -> Any:
    return bound.astype("uint64") if isinstance(bound, Array) else np.uint64(bound % 2**64)


def order(stream: Stream, shape: Shape, axis: int = 0) -> Array:
    """Return indices that put each line along an axis in a random order of its own."""
    return gh.argsort(stream.bits(shape, dtype="uint64"), axis=axis)


def permutation(stream: Stream, x: Any, axis: int) -> Array:
    """Return a shuffled copy of an array, or of the range of an integer."""
    if not np.ndim(x):
        return order(stream, (max(layout.integer(x, "permutation: a 0-d x"), 0),))
    array = on_common_device("permutation", x)
    axis = layout.checked_axis(axis, array.ndim, "permutation: axis")
    with array.device:
        return gh.take(array, order(stream, (array.shape[axis],)), axis=axis)


def shuffle(stream: Stream, x: Any, axis: int) -> None:
    """Shuffle one of our arrays, one of NumPy's or a list, in place."""
    if isinstance(x, Array | np.ndarray):
        axis = layout.checked_axis(axis, x.ndim, "shuffle: axis")
    elif axis != 0:
        raise TypeError(f"shuffle: only an array takes axis=, not a {type(x).__name__}")
    if isinstance(x, Array):
        operands.writable(x, "shuffle: x")
        x[...] = permutation(stream, x, axis)
    elif isinstance(x, np.ndarray):
        x[...] = x.take(order(stream, (x.shape[axis],)).numpy(), axis)
    else:
        for place, item in enumerate([x[k] for k in order(stream, (len(x),)).tolist()]):
            x[place] = item


def choice(stream: Stream, a: Any, size: Any, replace: bool, p: Any, axis: int) -> Array:
    """Draw from an array along an axis, or from the range of an integer."""
    with operands.context_for("choice", a, p).device:
        if not np.ndim(a):
            return _chosen(stream, layout.integer(a, "choice: a 0-d a"), size, replace, p)
        array = gh.asarray(a)
        axis = layout.checked_axis(axis, array.ndim, "choice: axis")
        places = _chosen(stream, array.shape[axis], size, replace, p)
        taken = gh.take(array, places.reshape(-1), axis=axis)
        return taken.reshape(array.shape[:axis] + places.shape + array.shape[axis + 1 :])


def _chosen(stream: Stream, population: int, size: Any, replace: bool, p: Any) -> Array:
    shape = shape_of("choice", size)
    if not (count := prod(shape)):
        return gh.empty(shape, "int64")
    if population <= 0:
        raise ValueError("choice: a must not be empty, unless no samples are taken")
    if not replace and count > population:
        raise ValueError(f"choice: cannot take {count} of {population} with replace=False")
    if p is not None:
        weights = _weights(p, population)
        if not replace:  # the first to arrive, after exponential waits at these rates
            refuse(gh.count_nonzero(weights) < count, "choice: p has too few entries above 0")
            waits = gh.log(-gh.log(rejection.open_unit(stream, weights.shape))) - gh.log(weights)
            return gh.argsort(waits)[:count].copy().reshape(shape)
        # A sum in blocks may step where a weight is 0, so those entries are left out.
        (possible,) = gh.nonzero(weights)
        sums = gh.cumulative_sum(weights[possible])
        points = rejection.unit(stream, (count,)) * sums[-1]
        return possible[gh.searchsorted(sums[:-1], points, side="right")].reshape(shape)
    if replace:
        return stream.integers(shape, 0, population, even=True)
    if population < _SPARSE * count:
        return order(stream, (population,))[:count].copy().reshape(shape)
    kept = gh.empty(0, "int64")
    while kept.size < count:
        kept = gh.concat([kept, stream.integers((count + count // 4,), 0, population, even=True)])
        kept = kept[gh.sort(gh.unique_all(kept).indices)]
    return kept[:count].reshape(shape)


def _weights(p: Any, population: int) -> Array:
    given = gh.asarray(p)
    if given.shape != (population,):
        raise ValueError(f"choice: p must have shape {(population,)}, got {given.shape}")
    weights = given.astype("float64", copy=False)
    refuse(~(weights >= 0), "choice: p must not be negative or NaN")
    slack = np.sqrt(gh.finfo(given.dtype if dtypes.is_float(given.dtype) else "float64").eps)
    refuse(abs(gh.sum(weights) - 1) > float(slack), "choice: p must sum to 1")
    return weights
