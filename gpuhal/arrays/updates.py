"""`a += b` where NumPy would not change the same things. The answer stays, and is not silent."""

import dis
import sys
import warnings
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from gpuhal.arrays import copies
from gpuhal.dispatch import aliases
from gpuhal.dispatch.registry import levels_to_user
from gpuhal.runtime.activity import recording


def update(array: Any, other: Any, into: Callable[..., Any], caller: FrameType) -> Any:
    """Do `into(array, array, other)` for a statement in `caller`, and return the value to bind."""
    view = array._view
    if not view.shape and aliases.release(array):
        # If only the element holds its base, and only those two the memory, nothing else can tell.
        seen = sys.getrefcount(array._base) > 2 or sys.getrefcount(view.allocation) > 3
        if seen and _binds_a_name(caller.f_code, caller.f_lasti):
            warnings.warn(
                "this updates an element such as s = x[0], which is a view, so x changes too, "
                "where in NumPy it would not. Take x[0].copy(), or x[0, ...] if a view is meant",
                stacklevel=levels_to_user(),
            )
    elif id(array) in copies.MISTAKABLE and _binds_a_name(caller.f_code, caller.f_lasti):
        copies.warn_of_assignment(array)
    if aliases.is_watched(view):
        with aliases.writing(view):
            into(array, array, other)
    else:
        into(array, array, other)
    if not view.shape and hasattr(array, "_is_scalar") and not recording():
        return aliases.renamed(array)
    return array


@lru_cache(1024)
def _binds_a_name(code: CodeType, offset: int) -> bool:
    """Tell `s += 1` from `x[0] += 1`, which stores the element back and so means what it does."""
    names = (each.opname for each in dis.get_instructions(code) if each.offset >= offset)
    if next(names, "") != "BINARY_OP":
        return False
    return next((name for name in names if name.startswith("STORE_")), "") != "STORE_SUBSCR"
