"""Handing work to the vendor's math libraries, where a device has them and they are not off."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from gpuhal.dispatch import library_trials
from gpuhal.dispatch.switches import Mode, is_auto, switch
from gpuhal.hal import Layout, Libraries, Library, Problem, Routine
from gpuhal.runtime.activity import setting
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8, DType
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.view import View, allocate

DTYPES = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))
"""Those that libraries compute in."""
PROBLEMS = "product", "fft", "cholesky", "lu", "solve", "qr", "eigh", "eig", "svd"
"""`gpuhal.hal.libraries` defines each."""

_MOST_ROUTINES = 256
_found: dict[tuple[Context, str, DType], Library | None] = {}


_ON = switch("gpuhal.libraries", "GPUHAL_LIBRARIES")
are_on = _ON.get


def libraries(mode: Mode) -> AbstractContextManager[None]:
    """Turn the vendors' libraries `"off"` or back to `"auto"`, in a `with` block, for one thread.

    With `"off"`, only gpuhal's own kernels run, and an op that has none is emulated. Results may
    differ in rounding. `GPUHAL_LIBRARIES` sets the default, and a plan keeps what it recorded.

    >>> with gh.libraries("off"):
    ...     print(gh.support("matmul", "float32").library)
    None
    """
    return setting(_ON, is_auto(mode, "libraries: mode"))


def find(context: Context, problem: str, dtype: DType) -> Library | None:
    """Return the library that a device has or lacks for a kind of problem, whatever the mode."""
    key = context, problem, dtype
    if key in _found:
        return _found[key]
    refuse_if_forked()
    offered: Libraries | None = getattr(context.driver, "libraries", None)
    found = offered.find(problem, dtype) if offered and dtype in DTYPES else None
    if found and not found.missing and (cause := library_trials.failure(*key)):
        failed = f"failed a trial of {problem} in {dtype} ({cause})"
        cure = "Update it and the GPU's driver, and report this to gpuhal if that does not help."
        # It is noted first, so that a warning that is raised as an error is not raised for ever.
        _found[key] = Library(found.name, f"It {failed}. {cure}")
        warnings.warn(f"gpuhal will not use {found.name} where it {failed}", RuntimeWarning, 2)
    return _found.setdefault(key, found)


def usable(context: Context, problem: str, dtype: DType) -> str | None:
    """Return the name of the library that would get such a problem now, if any would."""
    found = find(context, problem, dtype) if are_on() else None
    return found.name if found and not found.missing else None


@dataclass(frozen=True, slots=True)
class Call:
    """A library's routine for operands of certain layouts."""

    library: str
    routine: Routine

    def __call__(self, views: Sequence[View], written: int) -> None:
        """Queue it on operands, of which it changes the first `written`."""
        context, roles = views[0].context, [place < written for place in range(len(views))]
        if nbytes := self.routine.workspace:
            views, roles = [*views, allocate(context, (nbytes,), UINT8)], [*roles, True]
        context.queue().call(self.library, self.routine, views, roles)


def prepare(context: Context, problem: Problem) -> Call | None:
    """Return the call for a problem, or None if no library takes it.

    Its dtype is that of the first operand.
    """
    library = usable(context, problem.name, problem.operands[0].dtype)
    return _prepared(context, problem, library) if library else None


@lru_cache(_MOST_ROUTINES)
def _prepared(context: Context, problem: Problem, library: str) -> Call | None:
    refuse_if_forked()
    driver: Any = context.driver
    with context.lock:
        routine = context.pool.with_room(lambda: driver.libraries.prepare(problem))
    return routine and Call(library, routine)


def try_call(name: str, written: Sequence[View], read: Sequence[View], *options: Any) -> bool:
    """Have a library solve a problem, and say whether one took it."""
    views = [*written, *read]
    layouts = tuple(Layout(view.shape, view.strides, view.dtype) for view in views)
    if call := prepare(views[0].context, Problem(name, layouts, options)):
        call(views, len(written))
    return call is not None
