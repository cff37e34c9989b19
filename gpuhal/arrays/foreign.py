"""Taking other libraries' arrays, by DLPack or `__cuda_array_interface__`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from gpuhal.dispatch import operands
from gpuhal.engines import elementwise
from gpuhal.hal import PlatformUnavailableError, Sharing, Window
from gpuhal.hal.sharing import ADDRESSES, DL_CPU, DL_CUDA, DL_OPENCL, DL_ROCM
from gpuhal.runtime import dlpack, dtypes, host_data, platforms, ranges, selection, sharing
from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.device import Context, Device, context_of
from gpuhal.runtime.dtypes import UINT8, HostArray
from gpuhal.runtime.sharing import CopyNeededError
from gpuhal.runtime.view import View, allocate, checked_shape, dense_strides

BORROWS = "takes another library's memory"
_ON_HOST = DL_CPU, 3, 11  # plain, and pinned by CUDA or by ROCm
_CUDA_MANAGED = 13
_PLATFORMS = {DL_CUDA: "cuda", DL_ROCM: "hip"}


def for_asarray(obj: Any, device: selection.DeviceLike, copy: bool | None) -> View | None:
    """Return a view of what `asarray` may share, or None for host data that it is to copy.

    That is another library's array on a GPU, which stays there, or host data with `copy=False`.
    With `copy=True`, the view is of a copy.
    """
    what = "asarray"
    if not isinstance(obj, np.ndarray):
        place = None if device is None else selection.device(device)
        if hasattr(obj, "__dlpack_device__"):
            if obj.__dlpack_device__()[0] not in _ON_HOST:
                return from_dlpack(obj, place, copy, what)
            if copy is False:
                return from_dlpack(obj, place or selection.device(), copy, what)
        elif hasattr(obj, "__cuda_array_interface__"):
            return _copied_if_asked(from_cuda_interface(obj, copy is not False, what), copy)
    if copy is not False:
        return None
    try:
        values = np.asarray(obj, copy=False)
    except ValueError:
        kind = type(obj).__name__
        raise CopyNeededError(f"asarray: copy=False, but a {kind} has to be copied") from None
    host_data.host_array(obj, what)
    return _from_host(values, obj, context_of(selection.device(device)), False, what)


def from_dlpack(x: Any, device: Device | None, copy: bool | None, what: str) -> View:
    """Return a view of `x` on `device` if it is host data, and else on the device that it is on."""
    refuse_if_recording(BORROWS)
    if getattr(x, "is_neg", bool)() is True:  # PyTorch would export the values without their sign
        raise BufferError(f"{what}: x is a negated view; call x.resolve_neg() first")
    may_copy = copy is not False
    kind, number = map(int, x.__dlpack_device__())
    if kind in _ON_HOST:
        values = dlpack.as_numpy(dlpack.read(_capsule(x, may_copy), what))
        context = context_of(device or _host_device())
        if copy:
            return _copy_of_host(values, context)
        return _from_host(values, x, context, may_copy, what)
    if kind == _CUDA_MANAGED and platforms.find("cuda").devices:
        if hasattr(x, "__cuda_array_interface__"):  # unlike an old capsule, it can allow writing
            return _copied_if_asked(from_cuda_interface(x, may_copy, what), copy)
        # The number need not be that of the device, so a first export only tells the address.
        unordered = dlpack.read(_capsule(x, may_copy, stream=dlpack.NO_STREAM), what)
        ordinal = _cuda().ordinal_of(unordered.offset)
        kind, number = DL_CUDA, number if ordinal is None else ordinal
    try:
        context, shares = _find_device(kind, number, device, what)
    except BufferError:
        if device is None or not may_copy:
            raise
        capsule = x.__dlpack__(max_version=dlpack.VERSION, dl_device=(DL_CPU, 0))
        return operands.on_device(dlpack.as_numpy(dlpack.read(capsule, what)), context_of(device))
    stream = shares.stream_handle(context.queue().native)
    window = dlpack.read(shares.run(partial(_capsule, x, may_copy, stream=stream)), what)
    view = from_device(context, ADDRESSES, window, _allocation_bounds(x), may_copy, what)
    return _copied_if_asked(view, copy)


def _cuda() -> Any:
    return import_module("gpuhal.platforms.cupy_sharing")


def _copied_if_asked(view: View, copy: bool | None) -> View:
    return _snapshot(view) if copy else view


def _snapshot(view: View) -> View:
    """Return a finished copy of borrowed memory, so that its owner may change that at once."""
    copied = elementwise.copied(view)
    queue = view.context.queue()
    queue.wait(queue.mark())
    return copied


def from_cuda_interface(x: Any, may_copy: bool, what: str) -> View:
    """Return a view of an object that has `__cuda_array_interface__`."""
    refuse_if_recording(BORROWS)
    described = x.__cuda_array_interface__
    if described.get("mask") is not None:
        raise TypeError(f"{what}: masked arrays are not supported")
    dtype = dtypes.supported(described["typestr"], what)
    if not np.dtype(described["typestr"]).isnative:
        raise TypeError(f"{what}: the byte order of {described['typestr']!r} is not the device's")
    shape = checked_shape(described["shape"], what)
    strides = tuple(described.get("strides") or dense_strides(shape, dtype.itemsize))
    address, read_only = described["data"]
    first = selection.device("cuda")
    if 0 in shape:
        current = selection.device()
        return allocate(context_of(current if current.platform == "cuda" else first), shape, dtype)
    if (ordinal := _cuda().ordinal_of(address)) is None:
        raise ValueError(f"{what}: the address {address:#x} is not on a CUDA device")
    context, shares = _find_device(DL_CUDA, ordinal, None, what)
    if not (reached := shares.run(partial(_cuda().address_for_kernels, address))):
        raise BufferError(
            f"{what}: kernels on {context.device.spec} cannot reach the address {address:#x}; "
            "allocate it in the device's primary context, or map it if it is host memory"
        )
    # Producers from before version 3 name no stream, and mostly use the null stream.
    outside = shares.outside_stream(described.get("stream") or 0, context.queue().native)
    sharing.take_back(context, (), outside)
    window = Window(reached, shape, strides, dtype, not read_only, x)
    return from_device(context, ADDRESSES, window, _allocation_bounds(x), may_copy, what)


def from_device(
    context: Context,
    space: int,
    window: Window,
    whole: tuple[int, int] | None,
    may_copy: bool,
    what: str,
) -> View:
    """Return a view of device memory. The current queue must already follow its producer."""
    if 0 in window.shape:
        return allocate(context, checked_shape(window.shape, what), window.dtype)
    try:
        view = sharing.borrow(context, space, window, whole, what)
    except CopyNeededError:
        if not may_copy:
            raise
        return _copy_of_bytes(context, space, window, what)
    context.queue().claim((), [view.block])  # other queues must follow the producer's work too
    return view


def _copy_of_bytes(context: Context, space: int, window: Window, what: str) -> View:
    """Copy memory that cannot be a view, as bytes, which need no alignment."""
    shape = checked_shape((*window.shape, window.dtype.itemsize), what)
    as_bytes = replace(window, shape=shape, strides=(*window.strides, 1), dtype=UINT8)
    sharing.wait_for_all(context)
    copied = _snapshot(sharing.untracked_view(context, space, as_bytes, what))
    return copied.dense(window.shape, 0, window.dtype)


def _copy_of_host(values: HostArray, context: Context) -> View:
    ranges.wait_for_work_on(values)
    return operands.on_device(values, context)


def _from_host(values: HostArray, x: object, context: Context, may_copy: bool, what: str) -> View:
    dtype = dtypes.supported(values.dtype, what)
    if not values.size:
        return allocate(context, checked_shape(values.shape, what), dtype)
    try:
        if not sharing.is_on_host(context):
            spec = context.device.spec
            raise CopyNeededError(f"{what}: copy=False, but host data has to be copied to {spec}")
        if not values.dtype.isnative:
            raise CopyNeededError(f"{what}: copy=False, but its bytes have to be swapped")
        window = replace(dlpack.window_on(values), dtype=dtype)
        return sharing.borrow(context, ADDRESSES, window, _allocation_bounds(x), what)
    except CopyNeededError:
        if not may_copy:
            raise
    return _copy_of_host(values, context)


def _capsule(x: Any, may_copy: bool, **stream: int) -> object:
    try:
        return x.__dlpack__(**stream, max_version=dlpack.VERSION, copy=None if may_copy else False)
    except TypeError:  # a producer from before DLPack 1.0
        return x.__dlpack__(**stream)


def _allocation_bounds(x: Any) -> tuple[int, int] | None:
    """Return the bounds of the allocation behind a NumPy, PyTorch or CuPy array."""
    if isinstance(x, np.ndarray):
        while isinstance(x.base, np.ndarray):
            x = x.base
        return np.lib.array_utils.byte_bounds(x)
    if hasattr(x, "untyped_storage"):
        storage = x.untyped_storage()
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    with suppress(AttributeError):
        memory = x.data.mem
        return memory.ptr, memory.ptr + memory.size
    return None


def _host_device() -> Device:
    """Return the device for host data: the current one, unless it is a GPU and there is a CPU."""
    current = selection.device()
    if current.capabilities.kind != "cpu":
        with suppress(PlatformUnavailableError):
            return selection.device("cpu")
    return current


def _find_device(kind: int, number: int, hint: Device | None, what: str) -> tuple[Context, Sharing]:
    """Return the device that DLPack names, opening as few others as possible."""
    candidates = [hint] if hint and hint._context else []
    if kind in _PLATFORMS:
        # A device's index is its number, or less if an unusable one comes before it.
        candidates += platforms.find(_PLATFORMS[kind]).devices[: number + 1][::-1]
    else:
        candidates.append(hint or selection.device())
    for context in map(context_of, candidates):
        shares = sharing.sharing_of(context)
        if shares and shares.dlpack_device == (kind, number) and kind != DL_OPENCL:
            return context, shares
    raise BufferError(
        f"{what}: no device here can share memory of DLPack device {(kind, number)}; "
        "gh.from_dlpack with `device` copies it through the host"
    )
