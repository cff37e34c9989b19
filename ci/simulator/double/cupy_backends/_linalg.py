"""What the doubles of cuBLAS and cuSOLVER share. They call the simulator's routines for ROCm."""

import inspect
from collections.abc import Callable
from ctypes import byref, c_long, c_void_p
from typing import Any

from cupy.cuda import get_current_stream

from cupy_backends._simulator import describe, library

ITEMSIZES = {"s": 4, "d": 8, "c": 8, "z": 16}
OPERATIONS = {0: 111, 1: 112, 2: 113}
_INVALID_VALUE = 1


def spelt(letter: str, name: str) -> str:
    """Return a routine's name for a type, given the one for real numbers."""
    complex_name = name.replace("syev", "heev").replace("orgqr", "ungqr")
    return letter + (complex_name if letter in "cz" else name)


def for_each_type(routine: Callable[..., Any]) -> None:
    """Define a function in its module for each of LAPACK's letters, which it takes first."""
    signature = inspect.signature(routine)
    for letter in ITEMSIZES:

        def typed(*arguments: int, letter: str = letter) -> Any:
            return routine(letter, *arguments)

        typed.__signature__ = signature.replace(parameters=[*signature.parameters.values()][1:])
        routine.__globals__[spelt(letter, routine.__name__)] = typed


def check(status: int) -> None:
    if status:
        raise RuntimeError(describe(_INVALID_VALUE))


def create() -> int:
    handle = c_void_p()
    check(library.hipblasCreate(byref(handle)))
    return handle.value


def destroy(handle: int) -> None:
    check(library.hipblasDestroy(c_void_p(handle)))


def call(name: str, handle: int, *arguments: int) -> None:
    """As CuPy does, first point the handle at the current stream. Each argument gets 64 bits."""
    check(library.hipblasSetStream(c_void_p(handle), c_void_p(get_current_stream().ptr)))
    check(getattr(library, name)(*map(c_long, (handle, *arguments))))
