"""`a += b` where NumPy would not change the same things. The answer stays, and is not silent."""

import dis
import sys
import warnings
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from gpuhal.arrays import copies
from gpuhal.dispatch import aliases
from gpuhal.dispatch.registry import FUNCTIONS, levels_to_user, ufunc_of
from gpuhal.runtime.activity import recording


def update(op: str, array: Any, other: Any, caller: FrameType) -> Any:
    """Apply an op in place for a statement in `caller`, and return the value to bind."""
    view, into = array._view, ufunc_of(op).into
    is_element = not view.shape and aliases.release(array)
    is_result = not view.shape and hasattr(array, "_is_scalar")
    # If only an element holds its base, and only those two the memory, nothing else can tell.
    seen = is_element and (sys.getrefcount(array._base) > 2 or sys.getrefcount(view.allocation) > 3)
    try:
        if aliases.is_watched(view):
            with aliases.writing(view):
                into(array, array, other)
        else:
            into(array, array, other)
    except (TypeError, ValueError):
        if not (is_element or is_result):
            raise
        # NumPy's scalar is replaced, not updated, so it may take another dtype or shape.
        if is_element:
            aliases.watch(array)
        return FUNCTIONS[op](array, other)
    if seen and _binds_a_name(caller.f_code, caller.f_lasti):
        warnings.warn(
            "this updates an element such as s = x[0], which is a view, so x changes too, "
            "where in NumPy it would not. Take x[0].copy(), or x[0, ...] if a view is meant",
            stacklevel=levels_to_user(),
        )
    elif copies.is_mistakable(array) and _binds_a_name(caller.f_code, caller.f_lasti):
        copies.check_assignment(array)
    return aliases.renamed(array) if is_result and not recording() else array


@lru_cache(1024)
def _binds_a_name(code: CodeType, offset: int) -> bool:
    """Tell `s += 1` from `x[0] += 1`, which stores the element back and so means what it does."""
    names = (each.opname for each in dis.get_instructions(code) if each.offset >= offset)
    if next(names, "") != "BINARY_OP":
        return False
    return next((name for name in names if name.startswith("STORE_")), "") != "STORE_SUBSCR"
