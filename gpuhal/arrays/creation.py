"""Making arrays, and views that indexing cannot express."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from gpuhal.arrays import casting, foreign
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import guards, operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes, layout, selection
from gpuhal.runtime.device import context_of
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.view import ShapeLike, View, allocate, checked_shape


@unscheduled_op
def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    *,
    copy: bool | None = None,
) -> Array:
    """Return `obj` as an array on `device`, by default its own or else the current one.

    Host data of any layout is copied, and may change on return. An `Array` that already has the
    dtype and device is returned as it is unless `copy` is true. Another library's GPU array is
    shared. `copy=False` shares host memory too on a CPU device, and refuses to copy.

    >>> gh.asarray([[1, 2], [3, 4]], "float32").shape
    (2, 2)
    """
    kind = None if dtype is None else dtypes.supported(dtype, "asarray")
    if not isinstance(obj, Array) and (shared := foreign.for_asarray(obj, device, copy)):
        # If a copy was asked for, `shared` is already one.
        obj, copy = wrap(shared), False if copy is False else None
    if isinstance(obj, Array):
        kind = obj.dtype if kind is None else kind
        place = obj.device if device is None else selection.device(device)
        if kind is obj.dtype and place is obj.device and not copy:
            return obj
        if copy is False:
            raise ValueError("asarray: copy=False, but another dtype or device needs a copy")
        if place is obj.device:
            return obj.astype(kind)
        obj, device = obj.numpy(), place
    elif _are_arrays_on_one_device(obj):
        return asarray(FUNCTIONS["stack"](obj), kind, selection.device(device))
    values = casting.host_values(obj, kind, "asarray")
    checked_shape(values.shape, "asarray")
    return wrap(operands.on_device(values, context_of(selection.device(device))))


def _are_arrays_on_one_device(obj: object) -> bool:
    if not (isinstance(obj, list | tuple) and obj and isinstance(obj[0], Array)):
        return False
    return all(isinstance(x, Array) and x.device is obj[0].device for x in obj)


@unscheduled_op
def array(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = True,
) -> Array:
    """Return `asarray(obj, ...)`, which by default is a copy.

    >>> x = gh.zeros(2)
    >>> gh.array(x) is x
    False
    """
    return asarray(obj, dtype, device, copy=copy)


def on_common_device(op: str, x: Any, *others: object) -> Array:
    """Return an op's operand as an array, uploading host data to the device of the others."""
    context = operands.context_for(op, x, *others)
    return x if isinstance(x, Array) else wrap(operands.view(x, context, f"{op}: x"))


def all_on_common_device(op: str, *values: Any) -> list[Array]:
    """Do as `on_common_device` does, for each of an op's operands."""
    context = operands.context_for(op, *values)
    return [
        x if isinstance(x, Array) else wrap(operands.view(x, context, f"{op}: x")) for x in values
    ]


def _new(op: str, shape: ShapeLike, dtype: DTypeLike | None, device: DeviceLike) -> View:
    extents = checked_shape(shape, op)
    kind = dtypes.supported(float if dtype is None else dtype, op)
    return allocate(context_of(selection.device(device)), extents, kind)


@op(name="full")
def _filled(x: Array, value: int) -> Array:
    elementwise.copy(x._view, x.dtype.type(value))
    return x


@unscheduled_op
def empty(shape: ShapeLike, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Array:
    """Return an uninitialised array, by default of float64.

    >>> gh.empty((2, 3), "int8").strides
    (3, 1)
    """
    return wrap(guards.poisoned(_new("empty", shape, dtype, device)))


@unscheduled_op
def zeros(shape: ShapeLike, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Array:
    """Return an array of zeros, by default of float64.

    >>> gh.zeros(2).numpy()
    array([0., 0.])
    """
    return _filled(wrap(_new("zeros", shape, dtype, device)), 0)


@unscheduled_op
def ones(shape: ShapeLike, dtype: DTypeLike | None = None, device: DeviceLike = None) -> Array:
    """Return an array of ones, by default of float64.

    >>> gh.ones(2, bool).numpy()
    array([ True,  True])
    """
    return _filled(wrap(_new("ones", shape, dtype, device)), 1)


@unscheduled_op
def full(
    shape: ShapeLike, fill_value: Any, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return an array filled with a value, by default in the dtype that NumPy gives the value.

    >>> gh.full(2, 7).numpy()
    array([7, 7])
    """
    what = "full: fill_value"
    if isinstance(fill_value, Array):
        fill_value = asarray(fill_value, dtype, device)
        device = fill_value.device
    elif dtype is not None:
        fill_value = casting.host_values(fill_value, dtypes.supported(dtype, "full"), what)
    value = operands.source(fill_value, what)
    view = _new("full", shape, value.dtype if dtype is None else dtype, device)
    layout.require_broadcast(value.shape, view.shape, what)
    elementwise.copy(view, casting.for_kernel(value, view.dtype, view.context))
    return wrap(view)


@unscheduled_op
def broadcast_to(x: Array, /, shape: ShapeLike) -> Array:
    """Return a read-only view that repeats `x` to fill a shape.

    >>> gh.broadcast_to(gh.zeros(3, "int8"), (2, 3)).strides
    (0, 1)
    """
    x, extents = asarray(x), checked_shape(shape, "broadcast_to")
    layout.require_broadcast(x.shape, extents, "broadcast_to: x")
    return x._viewed(layout.broadcast(x._view, extents))


@unscheduled_op
def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """Return a view with the axes in another order.

    >>> gh.permute_dims(gh.zeros((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    view = (array := asarray(x))._view
    listed = operands.integers(axes, "permute_dims: axes")
    order = [layout.checked_axis(axis, len(view.shape), "permute_dims: an axis") for axis in listed]
    if sorted(order) != list(range(len(view.shape))):
        raise ValueError(f"permute_dims: axes {tuple(listed)} do not reorder shape {view.shape}")
    return array._viewed(layout.permute(view, order))
