"""Arrays and streams, as far as exchanging them goes.

`tests/interop` runs the same calls on the real wheel for ROCm.
"""

from __future__ import annotations

import ctypes
import threading
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from cupy_backends.cuda.api import runtime

_HOST, _CUDA = 1, 2
_LEGACY_STREAM, _NO_STREAM = 1, -1
_DEVICE_FIELD = 40  # in a DLManagedTensorVersioned
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass
class Stream:
    ptr: int

    @classmethod
    def from_external(cls, obj: Any) -> Stream:
        return cls(obj.__cuda_stream__()[1])

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    def use(self) -> Stream:
        _thread.current = self
        return self

    def __enter__(self) -> Stream:
        _thread.entered.append(self)
        return self.use()

    def __exit__(self, *_: object) -> None:
        _thread.entered.pop()
        _thread.entered[-1].use()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.current = Stream(0)
        self.entered = [self.current]


_thread = _Thread()


def get_current_stream(device_id: int = -1) -> Stream:
    return _thread.current


@dataclass
class UnownedMemory:
    ptr: int
    size: int
    owner: object
    device_id: int = -1


class MemoryPointer:
    def __init__(self, mem: UnownedMemory, offset: int) -> None:
        self.mem, self.ptr = mem, mem.ptr + offset


def _device_of(capsule: object) -> Any:
    return (ctypes.c_int32 * 2).from_address(
        _contents(capsule, b"dltensor_versioned") + _DEVICE_FIELD
    )


class ndarray:  # noqa: N801
    def __init__(self, shape: Any, dtype: Any, memptr: MemoryPointer, strides: Any = None) -> None:
        self.data = memptr
        described = {"shape": shape, "strides": strides, "typestr": np.dtype(dtype).str}
        self._interface = {"version": 3, "data": (memptr.ptr, False), **described}
        outline = self._outline()
        self.shape, self.strides, self.dtype = outline.shape, outline.strides, outline.dtype
        self.nbytes = outline.nbytes

    def _outline(self) -> Any:
        return np.asarray(SimpleNamespace(__array_interface__=self._interface, memory=self.data))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {**self._interface, "stream": get_current_stream().ptr or _LEGACY_STREAM}

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self.data.mem.device_id

    def __dlpack__(self, *, stream: int, max_version: tuple[int, int], copy: Any = None) -> object:
        if stream != _NO_STREAM:
            event = runtime.eventCreateWithFlags(runtime.eventDisableTiming)
            runtime.eventRecord(event, get_current_stream().ptr)
            runtime.streamWaitEvent(stream, event)
            runtime.eventDestroy(event)
        capsule = self._outline().__dlpack__(max_version=max_version)
        _device_of(capsule)[:] = self.__dlpack_device__()
        return capsule


def from_dlpack(array: Any) -> ndarray:
    capsule = array.__dlpack__(
        stream=get_current_stream().ptr or _LEGACY_STREAM, max_version=(1, 0)
    )
    kind, device_id = _device_of(capsule)
    if kind != _CUDA:
        raise BufferError(f"CuPy cannot take memory of DLPack device type {kind}")
    _device_of(capsule)[:] = _HOST, 0  # so that NumPy reads the capsule, and later frees it
    seen = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    memory = UnownedMemory(seen.ctypes.data, seen.nbytes, seen, device_id)
    return ndarray(seen.shape, seen.dtype, MemoryPointer(memory, 0), seen.strides)
