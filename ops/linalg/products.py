"""The extension's products and diagonals, which other ops compute."""

from numpy.typing import DTypeLike

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.linalg.stacks import require_matrices
from gpuhal.ops.linalg.systems import inv
from gpuhal.runtime import layout


@unscheduled_op
def cross(x1: Readable, x2: Readable, /, *, axis: int = -1) -> Array:
    """Return the cross products of the vectors of three along `axis`. The other axes broadcast.

    >>> gh.linalg.cross(gh.asarray([1, 0, 0]), gh.asarray([0, 1, 0])).numpy()
    array([0, 0, 1])
    """
    x, y = all_on_common_device("cross", x1, x2)
    a, b = (gh.moveaxis(v, layout.checked_axis(axis, v.ndim, "cross: axis"), -1) for v in (x, y))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise ValueError(f"cross: x1 {x.shape} and x2 {y.shape} must have 3 along axis {axis}")
    batch = list(layout.broadcast_shape("cross", x1=a.shape[:-1], x2=b.shape[:-1]))
    batch.insert(axis % (len(batch) + 1), 3)
    found = gh.empty(tuple(batch), gh.result_type(x, y), x.device)
    vectors = gh.moveaxis(found, axis, -1)
    for k, i, j in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        vectors[..., k] = a[..., i] * b[..., j] - a[..., j] * b[..., i]
    return found


@unscheduled_op
def outer(x1: Readable, x2: Readable, /) -> Array:
    """Return the matrix of each element of one vector times each of another.

    >>> gh.linalg.outer(gh.asarray([1, 2]), gh.asarray([1, 10])).numpy().tolist()
    [[1, 10], [2, 20]]
    """
    a, b = all_on_common_device("outer", x1, x2)
    if (a.ndim, b.ndim) != (1, 1):
        raise ValueError(f"outer: x1 and x2 must have one axis, got {a.shape} and {b.shape}")
    return a[:, None] * b


def diagonal(x: Readable, /, *, offset: int = 0) -> Array:
    """Return a view of the diagonals `offset` above the main ones, in the last two axes.

    >>> gh.linalg.diagonal(gh.asarray([[1, 2], [3, 4]])).numpy()
    array([1, 4])
    """
    a = on_common_device("diagonal", x)
    require_matrices(a.shape, "diagonal: x")
    return a.diagonal(offset, -2, -1)


@unscheduled_op
def trace(x: Readable, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Return the sums of what `diagonal` gives, in the dtype that `sum` would use.

    >>> gh.linalg.trace(gh.asarray([[1, 2], [3, 4]])).item()
    5
    """
    a = on_common_device("trace", x)
    require_matrices(a.shape, "trace: x")
    return gh.sum(diagonal(a, offset=offset), axis=-1, dtype=dtype)


@unscheduled_op
def matrix_power(x: Readable, n: int, /) -> Array:
    """Return square matrices to an integer power, by squaring. A negative one inverts them first.

    >>> gh.linalg.matrix_power(gh.asarray([[1, 1], [1, 0]]), 10).numpy().tolist()
    [[89, 55], [55, 34]]
    """
    a, power = on_common_device("matrix_power", x), layout.integer(n, "matrix_power: n")
    require_matrices(a.shape, "matrix_power: x", square=True)
    if power == 0:
        return gh.broadcast_to(gh.eye(a.shape[-1], dtype=a.dtype, device=a.device), a.shape).copy()
    found = base = inv(a) if power < 0 else a
    for bit in f"{abs(power):b}"[1:]:
        found = found @ found
        if bit == "1":
            found = found @ base
    return found.copy() if found is a else found
