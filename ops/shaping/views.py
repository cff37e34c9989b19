"""Rearranging axes, which moves no data."""

from collections.abc import Sequence
from typing import Any

from gpuhal.arrays import creation
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import asarray
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.runtime import layout
from gpuhal.runtime.view import Shape, ShapeLike, checked_shape

Axes = int | Sequence[int]


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """Return the shape that arrays of these shapes broadcast to.

    >>> gh.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    named = {f"#{k}": checked_shape(shape, "broadcast_shapes") for k, shape in enumerate(shapes, 1)}
    return layout.broadcast_shape("broadcast_shapes", **named)


@unscheduled_op
def broadcast_arrays(*arrays: Readable) -> tuple[Array, ...]:
    """Return read-only views that repeat the arrays to fill their common shape.

    >>> [x.shape for x in gh.broadcast_arrays(gh.zeros((2, 1)), gh.zeros(3))]
    [(2, 3), (2, 3)]
    """
    placed = creation.all_on_common_device("broadcast_arrays", *arrays)
    named = {f"#{k}": x.shape for k, x in enumerate(placed, 1)}
    shape = layout.broadcast_shape("broadcast_arrays", **named)
    return tuple(creation.broadcast_to(x, shape) for x in placed)


@unscheduled_op
def expand_dims(x: Readable, /, axis: Axes = 0) -> Array:
    """Return a view with new axes of size 1, at these places of the result.

    >>> gh.expand_dims(gh.zeros(3), (0, -1)).shape
    (1, 3, 1)
    """
    view = (array := asarray(x))._view
    rank = len(view.shape) + (len(axis) if isinstance(axis, Sequence) else 1)
    new = layout.checked_axes(axis, rank, "expand_dims: axis")
    return array._viewed(
        layout.index(view, tuple(None if a in new else slice(None) for a in range(rank)))
    )


@unscheduled_op
def squeeze(x: Readable, /, axis: Axes | None = None) -> Array:
    """Return a view without these axes, which have size 1, or without all such.

    >>> gh.squeeze(gh.zeros((1, 3, 1)), 0).shape
    (3, 1)
    """
    view = (array := asarray(x))._view
    ones = [a for a, extent in enumerate(view.shape) if extent == 1]
    gone = ones if axis is None else layout.checked_axes(axis, len(view.shape), "squeeze: axis")
    if not set(gone) <= set(ones):
        raise ValueError(f"squeeze: axis {axis} of shape {view.shape} does not have size 1")
    return array._viewed(layout.permute(view, [a for a in range(len(view.shape)) if a not in gone]))


@unscheduled_op
def flip(x: Readable, /, *, axis: Axes | None = None) -> Array:
    """Return a view that is reversed along these axes, or along all.

    >>> gh.flip(gh.asarray([1, 2, 3])).numpy()
    array([3, 2, 1])
    """
    view = (array := asarray(x))._view
    every = range(len(view.shape))
    axes = layout.axes_or_all(axis, len(every), "flip: axis")
    key = tuple(slice(None, None, -1 if a in axes else 1) for a in every)
    return array._viewed(layout.index(view, key))


@unscheduled_op
def moveaxis(x: Readable, source: Axes, destination: Axes, /) -> Array:
    """Return a view with some axes in new places, and the others in their old order.

    >>> gh.moveaxis(gh.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    view = (array := asarray(x))._view
    rank = len(view.shape)
    moved = layout.checked_axes(source, rank, "moveaxis: source")
    places = layout.checked_axes(destination, rank, "moveaxis: destination")
    if len(moved) != len(places):
        raise ValueError(
            f"moveaxis: source {source} and destination {destination} differ in length"
        )
    given = dict(zip(places, moved, strict=True))
    others = (a for a in range(rank) if a not in moved)
    return array._viewed(
        layout.permute(view, [given[a] if a in given else next(others) for a in range(rank)])
    )


@unscheduled_op
def matrix_transpose(x: Readable, /) -> Array:
    """Return a view with the last two axes swapped.

    >>> gh.matrix_transpose(gh.zeros((2, 3, 4))).shape
    (2, 4, 3)
    """
    return asarray(x).mT


@unscheduled_op
def reshape(x: Readable, /, shape: ShapeLike, *, copy: bool | None = None) -> Array:
    """Return the elements, in C order, in a shape with at most one -1.

    It is a view if strides allow, unless `copy` is true. `copy=False` refuses to copy.

    >>> gh.reshape(gh.zeros(6), (2, -1)).shape
    (2, 3)
    """
    return asarray(x).reshape(shape, copy=copy)


@unscheduled_op
def unstack(x: Readable, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return a view for each position along an axis.

    >>> [row.shape for row in gh.unstack(gh.zeros((2, 3)))]
    [(3,), (3,)]
    """
    array = asarray(x)
    along = layout.checked_axis(axis, array.ndim, "unstack: axis")
    before: Any = (slice(None),) * along
    return tuple(array[*before, place] for place in range(array.shape[along]))
