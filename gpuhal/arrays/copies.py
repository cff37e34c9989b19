"""Copies that a program written for NumPy would take for views.

There, `i = x.argmax()` is a scalar and `m[i]` a view. Here `i` is a 0-d array whose value only the
device knows, so `m[i]` is a copy, and `m[i][:] = 0` cannot change `m`.
"""

import warnings
import weakref

from gpuhal.dispatch.registry import levels_to_user

MISTAKABLE: dict[int, weakref.ref[object]] = {}
"""Such copies by `id`, since an array has no hash."""


def mark(copy: object) -> None:
    """Have the first assignment into this copy warn."""
    key, forget = id(copy), MISTAKABLE.pop
    MISTAKABLE[key] = weakref.ref(copy, lambda _: forget(key, None))


def warn_of_assignment(copy: object) -> None:
    """Warn, once, that an assignment does not reach the array that this was read from."""
    warnings.warn(
        "this assigns into x[i], which is a copy because i is a gh.Array, so x does not change; "
        "write x[i, ...] = value or x[int(i)][...] = value, or x[i].copy() if a copy is meant",
        stacklevel=levels_to_user(),
    )
    MISTAKABLE.pop(id(copy), None)
