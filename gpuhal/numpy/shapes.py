"""NumPy's functions that only arrange elements."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.shaping import joining, views
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import checked_shape

diagonal = from_method("diagonal")
ravel = from_method("ravel")
squeeze = from_method("squeeze")
swapaxes = from_method("swapaxes")
expand_dims = as_numpy(views.expand_dims, "expand_dims")
flip = as_numpy(views.flip, "flip")
matrix_transpose = as_numpy(views.matrix_transpose, "matrix_transpose")
moveaxis = as_numpy(views.moveaxis, "moveaxis")
roll = as_numpy(joining.roll, "roll")
tile = as_numpy(joining.tile, "tile")
unstack = as_numpy(views.unstack, "unstack")


@as_numpy
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Array:
    return on_common_device("reshape", a).reshape(shape, copy=copy, order=order)


@as_numpy
def transpose(a: Any, axes: Any = None) -> Array:
    return on_common_device("transpose", a).transpose(axes)


permute_dims = transpose


@as_numpy
def rollaxis(a: Any, axis: int, start: int = 0) -> Array:
    x = on_common_device("rollaxis", a)
    moved = layout.checked_axis(axis, x.ndim, "rollaxis: axis")
    before = start if start == x.ndim else layout.checked_axis(start, x.ndim, "rollaxis: start")
    return gh.moveaxis(x, moved, before - (moved < before))


@as_numpy
def fliplr(m: Any) -> Array:
    return gh.flip(m, axis=1)


@as_numpy
def flipud(m: Any) -> Array:
    return gh.flip(m, axis=0)


@as_numpy
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Array:
    x = on_common_device("rot90", m)
    plane = layout.checked_axes(axes, x.ndim, "rot90: axes")
    if len(plane) != 2:
        raise ValueError(f"rot90: axes must name two axes, got {axes!r}")
    turns = layout.integer(k, "rot90: k") % 4
    flipped = gh.flip(x, axis=([], plane[1:], plane, plane[:1])[turns])
    return flipped.swapaxes(*plane) if turns % 2 else flipped


@as_numpy
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    return with_rank(on_common_device("repeat", a, repeats), 1).repeat(repeats, axis)


def cycled(x: Array, count: int) -> Array:
    """Return the first `count` elements of an array repeated end to end, maybe as a view."""
    flat = x.reshape(-1)
    if flat.size == 1:
        return gh.broadcast_to(flat, count)
    return (flat if count <= flat.size else gh.tile(flat, (-(-count // flat.size),)))[:count]


@as_numpy
def resize(a: Any, new_shape: Any) -> Array:
    x, shape = on_common_device("resize", a), checked_shape(new_shape, "resize")
    if not x.size:
        return gh.zeros(shape, x.dtype, x.device)
    count = int(np.prod(shape))
    return cycled(x, count).reshape(shape, copy=None if 1 < x.size < count else True)


def with_three_axes(x: Array) -> Array:
    """Return a vector as a row of an image with one channel, and a matrix as such an image."""
    return x if x.ndim > 2 else with_rank(x, 2)[..., None]


def _one_or_all(found: list[Array]) -> Any:
    return found[0] if len(found) == 1 else tuple(found)


@as_numpy
def atleast_1d(*arys: Any) -> Any:
    return _one_or_all([with_rank(x, 1) for x in all_on_common_device("atleast_1d", *arys)])


@as_numpy
def atleast_2d(*arys: Any) -> Any:
    return _one_or_all([with_rank(x, 2) for x in all_on_common_device("atleast_2d", *arys)])


@as_numpy
def atleast_3d(*arys: Any) -> Any:
    return _one_or_all([with_three_axes(x) for x in all_on_common_device("atleast_3d", *arys)])


@as_numpy
def broadcast_to(array: Any, shape: Any) -> Array:
    return gh.broadcast_to(array, shape)


@as_numpy
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    """If some are objects or text, as matplotlib's are, each is broadcast where it is."""
    if all(dtypes.like(dtype_of(x)).kind in "biufc" for x in args):
        return gh.broadcast_arrays(*args)
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(np.broadcast_to(x, shape) for x in args)


class broadcast:  # noqa: N801
    """Arrays that are broadcast together: their common shape, and their elements side by side.

    >>> broadcast([[1], [2]], [3, 4, 5]).shape
    (2, 3)
    """

    def __init__(self, *arrays: Any) -> None:
        self.values = gh.broadcast_arrays(*arrays)
        self.shape = self.values[0].shape if arrays else ()
        self.size = self.values[0].size if arrays else 1
        self.nd = self.ndim = len(self.shape)
        self.numiter = len(arrays)
        self.reset()

    def reset(self) -> None:
        """Start again from the first elements."""
        self.iters = tuple(x.flat for x in self.values)
        self.index = 0

    def __iter__(self) -> "broadcast":
        return self

    def __next__(self) -> tuple[Array, ...]:
        if self.index == self.size:
            raise StopIteration
        self.index += 1
        return tuple(map(next, self.iters))
