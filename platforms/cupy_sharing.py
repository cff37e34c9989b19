"""Sharing a CUDA or HIP device's memory and streams with other libraries."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cupy
from cupy_backends.cuda.api import runtime

from gpuhal.hal import DeviceError
from gpuhal.hal.sharing import ADDRESSES, DL_CUDA, DL_ROCM, Place, Window

_LEGACY_STREAM = 1  # CUDA's other name for the null stream
_KNOWN_MEMORY = 1, 2, 3  # the kinds of pointer: pinned or mapped on the host, device, and managed
_CAPTURE_IN_PROGRESS = 900
_CAPTURE_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Stream:
    """A stream of ours or of another library, in a form that CuPy takes."""

    ptr: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr


def ordinal_of(address: int) -> int | None:
    """Return the CUDA device against which an address was allocated or mapped, if any."""
    try:
        found = runtime.pointerGetAttributes(address)
    except runtime.CUDARuntimeError:
        return None
    return int(found.device) if found.type in _KNOWN_MEMORY else None


def address_for_kernels(address: int) -> int:
    """Return where the current context's kernels find an address, or 0 if they cannot reach it."""
    try:
        return int(runtime.pointerGetAttributes(address).devicePointer)
    except runtime.CUDARuntimeError:
        return 0


def _wait_for_device() -> None:
    """Both vendors refuse this while another library captures a graph, and none can be asked."""
    deadline = time.monotonic() + _CAPTURE_SECONDS
    while True:
        try:
            runtime.deviceSynchronize()
            return
        except runtime.CUDARuntimeError as error:
            if error.status != _CAPTURE_IN_PROGRESS:
                raise
            if time.monotonic() > deadline:
                raise DeviceError(
                    "memory that was lent to another library cannot be reused while a stream is "
                    f"being captured ({error}); call device.memory.trim() before the capture"
                ) from error
        time.sleep(0.005)


class CupySharing:
    """See `gpuhal.hal.Sharing`. `call` runs a function with the device current."""

    def __init__(self, ordinal: int, call: Callable[..., Any]) -> None:
        self._ordinal = ordinal
        self._call = call
        self.dlpack_device = DL_ROCM if runtime.is_hip else DL_CUDA, ordinal

    def run(self, function: Callable[[], Any]) -> Any:
        return self._call(function)

    def locate(self, buffer: int) -> Place:
        return Place(ADDRESSES, buffer)

    def borrow(self, place: Place, nbytes: int) -> int:
        return place.start

    def reclaim(self, buffers: Sequence[int]) -> bool:
        self._call(_wait_for_device)  # nobody tells us which streams outsiders used
        return True

    def stream_handle(self, stream: Any) -> int:
        return int(stream.ptr)

    def native_stream(self, stream: Stream) -> Any:
        return cupy.cuda.Stream.from_external(stream)

    def outside_stream(self, native: Any, ours: Any) -> Stream:
        if native is None:
            native = cupy.cuda.get_current_stream(self._ordinal).ptr
        elif hasattr(native, "__cuda_stream__"):
            _, native = native.__cuda_stream__()
        else:
            native = getattr(native, "cuda_stream", native)  # PyTorch's name
        if not isinstance(native, int) or isinstance(native, bool):
            raise TypeError(f"expected a CuPy or PyTorch stream, or its handle, got {native!r}")
        if not 0 <= native < 2**63 or (runtime.is_hip and native in (1, 2)):
            raise ValueError(f"{native} is not a stream's handle")
        return Stream(0 if native == _LEGACY_STREAM else native)

    def native_array(self, buffer: int, nbytes: int, window: Window, stream: Any) -> Any:
        memory = cupy.cuda.UnownedMemory(buffer, nbytes, window.owner, self._ordinal)
        start = cupy.cuda.MemoryPointer(memory, window.offset)
        return cupy.ndarray(window.shape, window.dtype, start, window.strides)
