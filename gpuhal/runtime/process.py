"""Refusing to work in a forked child, where every driver hangs or fails obscurely."""

import ctypes
import os

from gpuhal.hal import DeviceError

_driver_state: list[object] = []
_forked = False


def holds_driver_state(owner: object) -> None:
    """Note that `owner` makes this process unfit to fork, and keep it for the process's life."""
    _driver_state.append(owner)


def is_forked() -> bool:
    """Say whether this process inherited a driver from its parent."""
    return _forked


def refuse_if_forked() -> None:
    """Call this before any driver call or lock: the child inherits locks that nobody releases."""
    if _forked:
        raise DeviceError(
            "gpuhal was in use when this process was forked, and GPU drivers do not survive a "
            'fork. Start workers with the "spawn" method: multiprocessing.get_context("spawn").'
        )


def leak_driver_state() -> None:
    """Keep the drivers' objects and memory from being destroyed, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_driver_state))


def _after_fork() -> None:
    global _forked
    if _driver_state:
        _forked = True
        leak_driver_state()  # the destructors would wait for driver threads that the child lacks


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
