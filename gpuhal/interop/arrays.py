"""Converting other libraries' arrays to ours, and ours to CuPy's or PyOpenCL's."""

from dataclasses import replace
from typing import Any

from gpuhal.arrays import foreign
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.engines import elementwise
from gpuhal.hal import Window
from gpuhal.interop.handles import adopt
from gpuhal.runtime import dtypes, pickles, selection, sharing, transfer
from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.device import context_of
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.sharing import CopyNeededError
from gpuhal.runtime.view import allocate, span


@unscheduled_op
def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """Return an array over the memory of any object that has `__dlpack__`.

    It is on `device` or else where `x` is, which for host memory is a CPU device. What cannot be
    shared is copied, unless `copy=False` makes that an error. `copy=True` always copies.

    Our work follows all that was queued on `x` before this call. For later work of the other
    library, see `gpuhal.interop.outside`.

    >>> gh.from_dlpack(np.arange(3)).numpy()
    array([0, 1, 2])
    """
    place = None if device is None else selection.device(device)
    if isinstance(x, Array):
        found = wrap(x._view)
    elif hasattr(x, "__dlpack__"):
        found = wrap(foreign.from_dlpack(x, place, copy, "from_dlpack"))
        copy = copy and None  # if a copy was asked for, `found` is already one
    else:
        raise AttributeError(f"from_dlpack: x is a {type(x).__name__}, which has no __dlpack__")
    if place is None or place is found.device:
        return wrap(elementwise.copied(found._view)) if copy else found
    if copy is False:
        specs = f"{found.device.spec} to {place.spec}"
        raise CopyNeededError(f"from_dlpack: copy=False, but x has to be copied from {specs}")
    return found.to_device(place)


@unscheduled_op
def to_native(x: Array, /) -> Any:
    """Return `x` as a `cupy.ndarray` or a `pyopencl.array.Array`, with no copy.

    That library's work on it follows ours so far; put it in `outside` for ours to follow it in
    turn. Neither library has read-only arrays, so the result must not be written if `x` is one.

    >>> gh.interop.to_native(gh.zeros((2, 3))).shape
    (2, 3)
    """
    if not isinstance(x, Array):
        raise TypeError(f"to_native: x must be a gh.Array, got {type(x).__name__}")
    view, context = x._view, x._view.context
    shares = sharing.required(context, "to_native")
    sharing.lend(view, shares, queued=True)
    ours = context.queue().native
    sharing.hand_over(context, [view], shares.outside_stream(None, ours))
    window = Window(view.offset, view.shape, view.strides, view.dtype, view.writable, view)
    return shares.native_array(view.block.buffer, view.block.nbytes, window, ours)


@unscheduled_op
def from_native(x: Any, /) -> Array:
    """Return an array over the memory of a `cupy.ndarray` or a `pyopencl.array.Array`.

    It never copies, as with `copy=False`, and our work follows what was queued on `x` so far. An
    OpenCL context that is new to gpuhal is adopted. `__cuda_array_interface__` is read too.

    >>> gh.interop.from_native(gh.interop.to_native(gh.ones(2))).numpy()
    array([1., 1.])
    """
    what = "from_native"
    if hasattr(x, "base_data"):
        return _from_pyopencl(x, what)
    if hasattr(x, "__dlpack__"):
        return from_dlpack(x, copy=False)
    if hasattr(x, "__cuda_array_interface__"):
        return wrap(foreign.from_cuda_interface(x, False, what))
    raise TypeError(f"{what}: x must be a CuPy or PyOpenCL array, got {type(x).__name__}")


def _from_pyopencl(x: Any, what: str) -> Array:
    refuse_if_recording(foreign.BORROWS)
    dtype = dtypes.supported(x.dtype, what)
    if not x.dtype.isnative:
        raise TypeError(f"{what}: the byte order of {x.dtype} is not the device's")
    context = context_of(adopt(x.context if x.queue is None else x.queue))
    if not x.size:
        return wrap(allocate(context, x.shape, dtype))
    shares: Any = sharing.required(context, what)
    queue = context.queue()
    with context.lock:
        space, window, whole = shares.receive(x, queue.native)
    start, stop = span(window)
    if start < whole[0] or stop > whole[1]:
        raise ValueError(f"{what}: x, of shape {x.shape}, reaches outside its buffer")
    window = replace(window, dtype=dtype)
    return wrap(foreign.from_device(context, space, window, whole, False, what))


@pickles.reads("Array", 1)
def _restored(state: pickles.State) -> Array:
    dtype = dtypes.supported(state["values"].dtype, "a pickled Array")
    return wrap(transfer.from_host(context_of(selection.device()), state["values"], dtype))
