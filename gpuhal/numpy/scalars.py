"""Elementwise functions of host scalars stay on the host, and give NumPy's scalars.

A program uses `np.sqrt(2.0)` as a number: in `range`, as a key, or as an operand. On the device it
would cost a launch, and a wait for each such use.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.operands import Traced
from gpuhal.numpy.signatures import as_numpy

SCALARS = (int, float, complex, np.number, np.bool_)


def as_elementwise(ours: Callable[..., Any]) -> Callable[..., Any]:
    """Do as `as_numpy` does, and leave a call that has only scalars to NumPy."""
    on_device, theirs = as_numpy(ours), getattr(np, ours.__name__)

    def is_scalar(value: object) -> bool:
        return value is None or isinstance(value, SCALARS)

    @wraps(on_device)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not (all(map(is_scalar, arguments)) and all(map(is_scalar, keywords.values()))):
            return on_device(*arguments, **keywords)
        found = theirs(*arguments, **keywords)
        return found[()] if isinstance(found, np.ndarray) else found

    return call


def operand(op: str, x: Any, *others: object) -> Any:
    """Do as `on_common_device` does, but let an array that `gh.fuse` traces through."""
    return x if isinstance(x, Traced) else on_common_device(op, x, *others)
