"""Numbers that are arguments of a schedule, so that a new value records and compiles nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.dtypes import DType, HostArray


class Scalar:
    """What an op's body gets in place of a number while it is recorded.

    It remembers the conversions that are made on the way to a launch, so that the schedule can make
    them again on the number of each later call. Once it has a dtype, it serves as a NumPy scalar
    does. A body must not decide anything by `value`, beyond what the op's key holds.
    """

    __slots__ = ("_latest", "conversions", "place", "value")

    shape, ndim, size = (), 0, 1

    def __init__(
        self, value: Any, place: int, conversions: tuple[Callable[[Any], Any], ...] = ()
    ) -> None:
        self.value = value
        self.place = place
        """Among the call's arguments, the positional ones first."""
        self.conversions = conversions
        self._latest: tuple[object, Any] = None, None

    def repeat(self, number: Any) -> Any:
        """Return a later call's number, converted as `value` was."""
        latest = self._latest
        if latest[0] is not number:  # a constant in a loop is the same object each time
            value = number
            for conversion in self.conversions:
                value = conversion(value)
            self._latest = latest = number, value
        return latest[1]

    @property
    def dtype(self) -> DType:
        dtype: DType = self.value.dtype
        return dtype

    def astype(self, dtype: DType, *, copy: bool = False) -> Any:
        return self if dtype is self.dtype else converted(self, lambda value: value.astype(dtype))

    def tobytes(self) -> Any:
        return converted(self, type(self.value).tobytes)

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> HostArray:
        return np.asarray(needed_now(self), dtype)


def converted(value: Any, conversion: Callable[[Any], Any]) -> Any:
    """Return `conversion(value)`, or for a `Scalar` one that has been converted so."""
    if type(value) is Scalar:
        return Scalar(conversion(value.value), value.place, (*value.conversions, conversion))
    return conversion(value)


def needed_now(value: Any) -> Any:
    """Like `unwrapped`, for a body that uses the number. Its call is then not scheduled."""
    if type(value) is Scalar:
        refuse_if_recording("needs a scalar's value on the host")
    return unwrapped(value)


def unwrapped(value: Any) -> Any:
    """Return the number in a `Scalar`, and anything else as it is."""
    return value.value if type(value) is Scalar else value
