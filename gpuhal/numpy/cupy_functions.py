"""CuPy's functions that NumPy has no need of."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from gpuhal.arrays import orders
from gpuhal.arrays.array import Array
from gpuhal.dispatch.fusion_mode import fusion
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.stream import Stream


def asnumpy(
    a: Any,
    stream: Stream | None = None,
    order: Any = "C",
    out: HostArray | None = None,
    *,
    blocking: bool = True,
) -> HostArray:
    """Return an array's values on the host. It always waits, whatever `blocking` allows.

    >>> import gpuhal.numpy as np
    >>> np.asnumpy(np.arange(3))
    array([0, 1, 2])
    """
    if not isinstance(a, Array):
        if out is not None:
            raise TypeError(f"asnumpy: out= needs an array on a device, got {type(a).__name__}")
        return np.asarray(a, order=order)
    if order in ("A", "a"):
        order = "F" if orders.is_contiguous(a._view, "F") else "C"
    with stream or nullcontext():
        return np.asarray(a.numpy(), order=order) if out is None else a.numpy(out)


def get_array_module(*args: object) -> ModuleType:
    """Return `gpuhal.numpy` if any argument is one of our arrays, and else `numpy`.

    >>> import gpuhal.numpy as np
    >>> np.get_array_module(1, np.zeros(2)) is np
    True
    """
    return sys.modules["gpuhal.numpy"] if any(isinstance(x, Array) for x in args) else np


def fuse(function: Callable[..., Any] | None = None, /, *, kernel_name: str | None = None) -> Any:
    """Decorate a function to run with automatic fusion, so that any call may be in it.

    Kernels are named after their ops, so `kernel_name` has no effect.

    >>> import gpuhal.numpy as np
    >>> np.fuse()(lambda x: np.sum(x * x))(np.arange(3)).item()
    5
    """
    if function is None:
        return fuse

    @wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        with fusion("auto"):
            return function(*arguments, **keywords)

    return fused
