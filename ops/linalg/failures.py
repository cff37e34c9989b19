"""Turning a matrix that fails into a deferred `LinAlgError`, and its results into NaN."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gpuhal.arrays.execution import DeferredError
from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN, ceil_div
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import INT32, UINT32, HostArray
from gpuhal.runtime.view import Shape, View, allocate

_SCREEN = OpKernel(__file__, "failures.h", "screen")
_SPOIL = OpKernel(__file__, "failures.h", "spoil_failed", {"y": 0})

_HAS_INFINITY, _HAS_NAN = 1, 2
_CODE_OF_FIRST = 2**32 - 1  # see report.h
_NUMBERS_IN_A_PART = 4096


@dataclass(frozen=True, slots=True)
class Failure:
    """How an op can fail for a matrix."""

    op: str
    batch: Shape
    problem: str
    """Ends a sentence that starts with the matrix."""
    tolerates_infinity: bool = False
    """A matrix with an infinity gives NaN and no error."""
    raises: bool = True

    def error(self, place: int) -> LinAlgError:
        """Return the error for the matrix at a flat position."""
        index = [int(k) for k in np.unravel_index(place, self.batch)]
        where = f" at {index} of the batch" if self.batch else ""
        return LinAlgError(f"{self.op}: the matrix{where} {self.problem}")

    def _describe(self, code: int, _: int) -> LinAlgError:
        error = self.error(_CODE_OF_FIRST - code)
        if code == 1:
            error.add_note("It may be a later one, since only places below 2^32 are told apart.")
        return error

    def slot(self, *outputs: View) -> AbstractContextManager[View]:
        """Give the slot for the kernels' `report_matrix`."""
        if self.raises:
            return Checked(outputs[0].context, self._describe, outputs)
        return nullcontext(_zeros(outputs[0], 1))


def _zeros(like: View, count: int) -> View:
    words = allocate(like.context, (count,), UINT32)
    elementwise.copy(words, np.uint32(0))
    return words


def _variant(kernel: OpKernel, x: View) -> tuple[Variant, int]:
    """Return a kernel for a stack, and the real numbers in each of its matrices."""
    real = dtypes.real_of(x.dtype)
    variant = kernel.variant(x.context, F=real, HAS_INFINITY=_HAS_INFINITY, HAS_NAN=_HAS_NAN)
    return variant, x.nbytes // real.itemsize // x.shape[0]


def new_info(stack: View) -> View:
    """Return room for a status for each matrix."""
    return allocate(stack.context, stack.shape[:1], INT32)


def screen(a: View, *, lower: bool = False) -> View:
    """Make a column-major stack finite, and return flags for the matrices that were not.

    With `lower`, only the lower triangles count.
    """
    flags, (variant, size) = _zeros(a, a.shape[0]), _variant(_SCREEN, a)
    total = size * a.shape[0]
    variant.over(total, CPU_GRAIN, [a, flags], total, size, size // a.shape[2] * lower)
    return flags


def check(failure: Failure, outputs: Sequence[View], info: View, flags: View | None = None) -> None:
    """Report the first matrix that has a status or a flag. The outputs are dense."""
    tolerated = _HAS_INFINITY * failure.tolerates_infinity
    with failure.slot(*outputs) as slot:
        for y in outputs:
            variant, size = _variant(_SPOIL, y)
            parts = ceil_div(size, _NUMBERS_IN_A_PART)
            tasks = parts * y.shape[0]
            views = [slot, y, info, flags or info]
            variant.over(tasks, CPU_GRAIN, views, tasks, parts, size, tolerated)


def on_host(
    function: Callable[..., Any],
    outputs: Sequence[HostArray],
    inputs: Sequence[HostArray],
    failure: Failure,
    *,
    screens: bool = False,
) -> None:
    """Store what one of NumPy's functions gives for stacks, and fail as the device would.

    With `screens`, the function gets only the finite matrices.
    """
    x = inputs[0]
    spoilt = ~np.isfinite(x).all((1, 2)) if screens else np.zeros(len(x), bool)
    failed: Any = np.isnan(x).any((1, 2)) if failure.tolerates_infinity else spoilt.copy()
    parts = [np.flatnonzero(~spoilt)]
    while parts:
        part = parts.pop()
        try:
            found = function(*(each[part] for each in inputs))
        except LinAlgError:  # NumPy does not say which of its matrices failed
            if len(part) > 1:
                parts += np.array_split(part, 2)
            else:
                failed[part] = True
            continue
        for y, values in zip(outputs, found if isinstance(found, tuple) else [found], strict=True):
            y[part] = values
    for y in outputs:
        y[failed | spoilt] = complex(np.nan, np.nan) if y.dtype.kind == "c" else np.nan
    if failure.raises and failed.any():
        raise DeferredError(failure.error(int(failed.argmax())))
