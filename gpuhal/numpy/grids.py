"""NumPy's grids of coordinates: `meshgrid`, `mgrid`, `indices` and their kin."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime.view import checked_shape


def _open_grid(vectors: Sequence[Array]) -> tuple[Array, ...]:
    """Return each vector along an axis of its own."""
    axes = range(len(vectors))
    return tuple(x.reshape([x.size if a == k else 1 for a in axes]) for k, x in enumerate(vectors))


def _dense_grid(vectors: Sequence[Array], dtype: Any) -> Array:
    return gh.stack(gh.broadcast_arrays(*_open_grid(vectors))) if vectors else gh.empty(0, dtype)


@as_numpy
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    operands.choice(indexing, ("xy", "ij"), "meshgrid: indexing")
    grid = _open_grid(all_on_common_device("meshgrid", *xi))
    if indexing == "xy" and len(grid) > 1:
        grid = tuple(x.swapaxes(0, 1) for x in grid)
    grid = grid if sparse else gh.broadcast_arrays(*grid)
    return tuple(x.copy() for x in grid) if copy else grid


@as_numpy
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [gh.arange(n, dtype=dtype) for n in checked_shape(dimensions, "indices")]
    return _open_grid(vectors) if sparse else _dense_grid(vectors, dtype)


@as_numpy
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any
) -> Any:
    return function(*indices(shape, dtype), **kwargs)


@as_numpy
def ix_(*args: Any) -> tuple[Array, ...]:
    vectors = []
    for given, x in zip(args, all_on_common_device("ix_", *args), strict=True):
        if x.ndim != 1:
            raise ValueError(f"ix_: each index must have one axis, and one has shape {x.shape}")
        if x.dtype.kind == "b":
            (x,) = x.nonzero()
        vectors.append(x if x.size or hasattr(given, "dtype") else x.astype(int))
    return _open_grid(vectors)


def _bounds(key: object, what: str) -> tuple[Any, Any, Any]:
    if not isinstance(key, slice) or key.stop is None:
        raise TypeError(f"{what}: expected a slice with a stop, got {key!r}")
    given = 0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step
    start, stop, step = (n.numpy()[()] if isinstance(n, Array) else n for n in given)
    return start, stop, step


def _counts_points(step: Any) -> bool:
    return gh.result_type(step).kind == "c"


def slice_values(key: object, what: str) -> Array:
    """Return a slice's values. An imaginary step is their number, and then the stop is included."""
    start, stop, step = _bounds(key, what)
    if _counts_points(step):
        return gh.linspace(start, stop, int(abs(step)))
    return gh.arange(start, stop, step)


@dataclass(frozen=True)
class _SlicedGrid:
    """`mgrid` or `ogrid`, which give the grid that some slices span.

    >>> from gpuhal.numpy import mgrid
    >>> mgrid[:2, 0:1:3j][1].tolist()
    [[0.0, 0.5, 1.0], [0.0, 0.5, 1.0]]
    """

    name: str
    sparse: bool

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return slice_values(key, self.name)
        numbers: list[Any] = [0]
        ramps = []
        for start, stop, step in (_bounds(each, self.name) for each in key):
            if _counts_points(step):
                numbers += start, stop, abs(step)
                count = int(abs(step))
                ramps.append((start, (stop - start) / max(count - 1, 1), count))
            else:
                numbers += start, stop, step
                ramps.append((start, step, math.ceil((stop - start) / step)))
        dtype = gh.result_type(*numbers)
        vectors = [
            gh.arange(count, dtype=dtype) * dtype.type(step) + dtype.type(start)
            for start, step, count in ramps
        ]
        return _open_grid(vectors) if self.sparse else _dense_grid(vectors, dtype)


mgrid = _SlicedGrid("mgrid", sparse=False)
ogrid = _SlicedGrid("ogrid", sparse=True)
