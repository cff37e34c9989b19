"""Copies that a program written for NumPy would take for views.

There, `i = x.argmax()` is a scalar and `m[i]` a view. Here `i` is a 0-d array whose value only the
device knows, so `m[i]` is a copy, and `m[i][:] = 0` cannot change `m`.
"""

import warnings
import weakref

from gpuhal.dispatch.registry import levels_to_user

MISTAKABLE: dict[int, weakref.ref[object]] = {}
"""Such copies by `id`, since an array has no hash."""


def _owner(array: object) -> object:
    base = getattr(array, "_base", None)
    return array if base is None else base


def mark(copy: object) -> None:
    """Have the first assignment into this copy, or into a view of it, warn."""
    key, forget = id(owner := _owner(copy)), MISTAKABLE.pop
    MISTAKABLE[key] = weakref.ref(owner, lambda _: forget(key, None))


def is_mistakable(array: object) -> bool:
    """Say whether an array is such a copy, or a view of one."""
    return id(_owner(array)) in MISTAKABLE


def check_assignment(target: object) -> None:
    """Warn, once, if an assignment does not reach the array that its target was read from."""
    if not is_mistakable(target):
        return
    warnings.warn(
        "this assigns into x[i], which is a copy because i is a gh.Array, so x does not change; "
        "write x[i, ...] = value or x[int(i)][...] = value, or x[i].copy() if a copy is meant",
        stacklevel=levels_to_user(),
    )
    MISTAKABLE.pop(id(_owner(target)), None)
