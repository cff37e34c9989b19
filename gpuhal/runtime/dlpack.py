"""Writing and reading DLPack's capsules."""

import ctypes
from ctypes import POINTER, Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpuhal.hal import Window
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import dense_strides

VERSION = 1, 0
NO_STREAM = -1
"""A consumer passes this stream to ask the producer for no synchronisation."""
_READ_ONLY, _COPIED = 1, 2
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"
_TRAITS = {(own.dlpack_code, 8 * own.like.itemsize, 1): own for own in dtypes.TABLE.values()}
_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

# Prototypes of our own, since those in `ctypes.pythonapi` are shared with every other library.
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def as_numpy(window: Window) -> HostArray:
    """Return a NumPy array whose address is the window's offset, and which keeps its owner."""
    if 0 in window.shape and not window.offset:  # to NumPy, a null pointer means something else
        return np.empty(window.shape, window.dtype)
    interface = {
        "version": 3,
        "data": (window.offset, not window.writable),
        "shape": window.shape,
        "strides": window.strides,
        "typestr": window.dtype.str,
    }
    host = np.asarray(SimpleNamespace(__array_interface__=interface, owner=window.owner))
    return (
        host if host.dtype == window.dtype else host.view(window.dtype)
    )  # bfloat16 has no typestr


def window_on(host: HostArray) -> Window:
    """Do the reverse of `as_numpy`."""
    address = host.__array_interface__["data"][0]
    return Window(address, host.shape, host.strides, host.dtype, host.flags.writeable, host)


def is_versioned(max_version: tuple[int, int] | None) -> bool:
    """Say whether a consumer gets the kind of capsule that can be marked read-only."""
    return _NUMPY_HAS_VERSIONS and max_version is not None and max_version[0] >= 1


def write(window: Window, device: tuple[int, int], *, versioned: bool, copied: bool) -> Any:
    """Return a capsule for the memory at the address `window.offset`.

    NumPy makes it, without touching the elements. Its deleter is in C, and so is safe on any
    thread, at exit and while an exception is being raised, as one written in Python is not.
    """
    traits = dtypes.TRAITS[window.dtype]
    host: Any = as_numpy(window).view(traits.like)
    if versioned:
        capsule = host.__dlpack__(max_version=VERSION)
        managed = _Versioned.from_address(_contents(capsule, _VERSIONED))
        managed.flags |= _COPIED * copied
        tensor = managed.tensor
    else:
        capsule = host.__dlpack__()
        tensor = _Tensor.from_address(_contents(capsule, _LEGACY))
    tensor.device_type, tensor.device_id = device
    tensor.code = traits.dlpack_code
    return capsule


def read(capsule: object, what: str) -> Window:
    """Return what a capsule describes, with its address as the offset.

    The owner is the capsule. It is left unconsumed, so dropping it runs the producer's deleter.
    """
    if _is_capsule(capsule, _VERSIONED):
        managed = _Versioned.from_address(_contents(capsule, _VERSIONED))
        if managed.major != VERSION[0]:
            raise BufferError(f"{what}: DLPack {managed.major}.{managed.minor} is not supported")
        tensor, writable = managed.tensor, not managed.flags & _READ_ONLY
    elif _is_capsule(capsule, _LEGACY):
        # It cannot say whether writing is allowed, and JAX's immutable arrays come this way.
        tensor, writable = _Tensor.from_address(_contents(capsule, _LEGACY)), False
    else:
        raise BufferError(f"{what}: __dlpack__ returned {capsule!r}, not an unused DLPack capsule")
    traits = _TRAITS.get((tensor.code, tensor.bits, tensor.lanes))
    if traits is None:
        raise BufferError(
            f"{what}: there is no dtype for DLPack's type code {tensor.code} with {tensor.bits} "
            f"bits and {tensor.lanes} lanes; cast it first"
        )
    dtype = dtypes.load(traits)
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    strides = dense_strides(shape, dtype.itemsize)
    if tensor.strides:
        # CuPy divides a negative stride as unsigned. Wrapping the product undoes that.
        strides = tuple(c_int64(n * dtype.itemsize).value for n in tensor.strides[: tensor.ndim])
    return Window(tensor.data + tensor.byte_offset, shape, strides, dtype, writable, capsule)
