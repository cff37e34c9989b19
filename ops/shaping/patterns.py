"""Arrays shaped like others, and those with a pattern: diagonals, triangles and grids."""

from typing import Any, Literal

from numpy.typing import DTypeLike

from gpuhal.arrays import creation
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.engines import elementwise
from gpuhal.ops.moving import select
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import BOOL
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.view import Shape, checked_shape


def _like(
    op: str, x: Readable, dtype: DTypeLike | None, device: DeviceLike
) -> tuple[Shape, DTypeLike, DeviceLike]:
    model = operands.source(x, f"{op}: x")
    place = x.device if device is None and isinstance(x, Array) else device
    return model.shape, model.dtype if dtype is None else dtype, place


@unscheduled_op
def empty_like(
    x: Readable, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return an uninitialised array of `x`'s shape, and by default of its dtype and device.

    >>> gh.empty_like(gh.zeros((2, 3))).shape
    (2, 3)
    """
    return creation.empty(*_like("empty_like", x, dtype, device))


@unscheduled_op
def zeros_like(
    x: Readable, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return zeros of `x`'s shape, and by default of its dtype and device.

    >>> gh.zeros_like(gh.asarray([3, 4])).numpy()
    array([0, 0])
    """
    return creation.zeros(*_like("zeros_like", x, dtype, device))


@unscheduled_op
def ones_like(
    x: Readable, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return ones of `x`'s shape, and by default of its dtype and device.

    >>> gh.ones_like(gh.asarray([3, 4])).numpy()
    array([1, 1])
    """
    return creation.ones(*_like("ones_like", x, dtype, device))


@unscheduled_op
def full_like(
    x: Readable, /, fill_value: Any, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return an array of `x`'s shape filled with a value, by default of its dtype and device.

    >>> gh.full_like(gh.asarray([3, 4]), 7).numpy()
    array([7, 7])
    """
    shape, kind, place = _like("full_like", x, dtype, device)
    return creation.full(shape, fill_value, kind, place)


@unscheduled_op
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Array:
    """Return a matrix with ones on the diagonal `k` places above the main one, and else zeros.

    >>> gh.eye(2, 3, k=1, dtype="int64").numpy().tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    rows = layout.integer(n_rows, "eye: n_rows")
    columns = rows if n_cols is None else layout.integer(n_cols, "eye: n_cols")
    matrix = creation.zeros(checked_shape((rows, columns), "eye"), dtype, device)
    ones = layout.diagonal(matrix._view, layout.integer(k, "eye: k"), 0, 1)
    elementwise.copy(ones, matrix.dtype.type(1))
    return matrix


def _triangle(op: str, x: Readable, k: int, out: Array | None) -> Array:
    x = creation.on_common_device(op, x, out)
    if x.ndim < 2:
        raise ValueError(f"{op}: x must have at least two axes, and has shape {x.shape}")
    rows, columns = x.shape[-2:] if x.size else (0, 0)
    # The mask stores one value for each diagonal, and its strides repeat that along the diagonal.
    diagonals = creation.zeros(rows + columns, BOOL, x.device)
    edge = max(rows + layout.integer(k, f"{op}: k") + (op == "tril"), 0)
    diagonals[slice(edge) if op == "tril" else slice(edge, None)] = True
    mask = wrap(diagonals._view.arranged(x.shape[-2:], (-1, 1), rows))
    return select(mask, x, x.dtype.type(0), out=out)


@op
def tril(x: Readable, /, *, k: int = 0, out: Array | None = None) -> Array:
    """Return the matrices in the last two axes with zeros above diagonal `k`.

    >>> gh.tril(gh.asarray([[1, 2], [3, 4]])).numpy().tolist()
    [[1, 0], [3, 4]]
    """
    return _triangle("tril", x, k, out)


@op
def triu(x: Readable, /, *, k: int = 0, out: Array | None = None) -> Array:
    """Return the matrices in the last two axes with zeros below diagonal `k`.

    >>> gh.triu(gh.asarray([[1, 2], [3, 4]])).numpy().tolist()
    [[1, 2], [0, 4]]
    """
    return _triangle("triu", x, k, out)


@op
def meshgrid(*arrays: Readable, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Return each vector repeated over the grid that they span. `"xy"` swaps the first two axes.

    >>> x, y = gh.meshgrid(gh.asarray([1, 2]), gh.asarray([3, 4]))
    >>> x.numpy().tolist(), y.numpy().tolist()
    ([[1, 2], [1, 2]], [[3, 3], [4, 4]])
    """
    operands.choice(indexing, ("xy", "ij"), "meshgrid: indexing")
    vectors = [x.reshape(-1) for x in creation.all_on_common_device("meshgrid", *arrays)]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = tuple(vectors[axis].size for axis in axes)
    return tuple(
        creation.broadcast_to(vector.reshape(-1, *[1] * (len(axes) - 1 - axis)), shape).copy()
        for vector, axis in zip(vectors, axes, strict=True)
    )
