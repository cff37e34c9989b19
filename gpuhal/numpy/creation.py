"""NumPy's functions that make an array of one value, in either order or like another array."""

from collections.abc import Callable
from typing import Any

import gpuhal as gh
from gpuhal.arrays import orders
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout
from gpuhal.runtime.view import Shape, checked_shape

_Maker = Callable[[Shape], Array]


def _laid_out(make: _Maker, shape: Shape, axes: list[int]) -> Array:
    """Make an array whose axes lie in memory in this order, the slowest first."""
    if axes == sorted(axes):
        return make(shape)
    return make(tuple(shape[axis] for axis in axes)).transpose(orders.inverse(axes))._as_owner()


def _new(op: str, make: Callable[..., Array], shape: Any, dtype: Any, order: Any) -> Array:
    if orders.checked(order, "CF", op) == "C":
        return make(shape, dtype)
    return make(checked_shape(shape, op)[::-1], dtype).T._as_owner()


def _like(
    op: str, make: Callable[..., Array], a: Any, dtype: Any, order: Any, shape: Any, device: Any
) -> Array:
    model = operands.source(a, f"{op}: the prototype")
    extents = model.shape if shape is None else checked_shape(shape, op)
    order = orders.checked(order, "KACF", op)
    axes = orders.slowest_first(model, order)
    if len(extents) != len(axes):
        fortran = order == "F" or (order == "A" and axes != sorted(axes))
        axes = sorted(range(len(extents)), reverse=fortran)
    place = a.device if device is None and isinstance(a, Array) else device
    kind = model.dtype if dtype is None else dtype
    return _laid_out(lambda dense: make(dense, kind, place), extents, axes)


@as_numpy
def empty(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return _new("empty", gh.empty, shape, dtype, order)


@as_numpy
def zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return _new("zeros", gh.zeros, shape, dtype, order)


@as_numpy
def ones(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return _new("ones", gh.ones, shape, dtype, order)


@as_numpy
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Array:
    if orders.checked(order, "CF", "full") == "C":
        return gh.full(shape, fill_value, dtype, device)
    value, extents = gh.asarray(fill_value, dtype, device), checked_shape(shape, "full")
    layout.require_broadcast(value.shape, extents, "full: fill_value")
    return gh.broadcast_to(value, extents).copy("F")


@as_numpy
def empty_like(
    prototype: Any, /, dtype: Any = None, order: Any = "K", *, shape: Any = None, device: Any = None
) -> Array:
    return _like("empty_like", gh.empty, prototype, dtype, order, shape, device)


@as_numpy
def zeros_like(
    a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None, device: Any = None
) -> Array:
    return _like("zeros_like", gh.zeros, a, dtype, order, shape, device)


@as_numpy
def ones_like(
    a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None, device: Any = None
) -> Array:
    return _like("ones_like", gh.ones, a, dtype, order, shape, device)


@as_numpy
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    *,
    shape: Any = None,
    device: Any = None,
) -> Array:
    made = _like("full_like", gh.empty, a, dtype, order, shape, device)
    if not isinstance(fill_value, int | float | complex):
        fill_value = gh.asarray(fill_value, made.dtype, made.device)
    made[...] = fill_value
    return made
