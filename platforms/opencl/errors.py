"""Turning PyOpenCL's exceptions into gpuhal's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

import pyopencl as cl

from gpuhal.hal import DeviceError, Error, OutOfMemoryError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_STATUS = cl.status_code
_NO_MEMORY = (_STATUS.MEM_OBJECT_ALLOCATION_FAILURE, _STATUS.OUT_OF_HOST_MEMORY)
# From other calls these can mean a fault: NVIDIA reports a kernel's overrun as OUT_OF_RESOURCES.
_NO_ROOM = (_STATUS.OUT_OF_RESOURCES, _STATUS.INVALID_BUFFER_SIZE, _STATUS.MAP_FAILURE)


def translate(error: cl.Error) -> Error:
    """Return our error for one of PyOpenCL's."""
    return (OutOfMemoryError if error.code in _NO_MEMORY else DeviceError)(str(error))


def translated(method: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make a method raise our errors in place of PyOpenCL's."""

    @wraps(method)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        try:
            return method(*arguments, **keywords)
        except cl.Error as error:
            raise translate(error) from error

    return call


@contextmanager
def allocating() -> Iterator[None]:
    """Translate the errors of calls that get memory, which have more ways to say there is none."""
    try:
        yield
    except cl.Error as error:
        full = error.code in _NO_ROOM
        raise (OutOfMemoryError(str(error)) if full else translate(error)) from error
