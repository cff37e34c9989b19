"""The parameters of a distribution: their ranges, their device, and the shape of the draw."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import asarray
from gpuhal.dispatch import operands
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape, checked_shape

Parameter = Any
"""A float64 array on the device, or one of NumPy's scalars. NumPy's functions take either."""


class Range(NamedTuple):
    """The values that a parameter may have. As in NumPy, some let NaN through to the result."""

    description: str
    excludes: Callable[[Parameter], Any]


NOT_NEGATIVE = Range("must not be negative", lambda x: x < 0)
POSITIVE = Range("must be positive", lambda x: x <= 0)
PROBABILITY = Range("must be from 0 to 1", lambda p: ~((p >= 0) & (p <= 1)))
CHANCE = Range("must be above 0 and at most 1", lambda p: ~((p > 0) & (p <= 1)))
# Counts are computed in float64, which holds every integer up to there.
MEAN_COUNT = Range("must be from 0 to 2^53", lambda x: ~((x >= 0) & (x <= 2.0**53)))
COUNT = Range(
    "must be a whole number from 0 to 2^53", lambda n: MEAN_COUNT.excludes(n) | (np.floor(n) != n)
)


def refuse(wrong: Any, message: str) -> None:
    """Raise if any element is true. For an array on the device, this waits."""
    if np.any(wrong):
        raise ValueError(message)


def real(value: Any, what: str) -> Parameter:
    """Return an argument as a `Parameter`."""
    given = value if isinstance(value, Array) else np.asarray(value)
    if dtypes.like(given.dtype).kind not in "biuf":
        raise TypeError(f"{what} must be real numbers, got {given.dtype}")
    if isinstance(given, Array) or given.shape:
        return asarray(given, "float64")
    return np.float64(given[()])


def shape_of(op: str, size: Any, **shapes: Shape) -> Shape:
    """Return the shape of a draw: `size`, or else that which the parameters broadcast to."""
    if size is None:
        return layout.broadcast_shape(op, **shapes) if shapes else ()
    shape = checked_shape(size, f"{op}: size")
    for name, own in shapes.items():
        layout.require_broadcast(own, shape, f"{op}: {name}")
    return shape


def distribution(**ranges: Range) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Decorate a method that takes real parameters, and then `size`.

    Its body gets each parameter as a `Parameter` within its range, and `size` as a shape. It runs
    on the device of any that is an array.
    """

    def decorate(body: Callable[..., Array]) -> Callable[..., Array]:
        signature, op = inspect.signature(body), body.__name__

        @wraps(body)
        def method(*arguments: Any, **keywords: Any) -> Array:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            given = bound.arguments
            self, size = given.pop("self"), given.pop("size")
            with operands.context_for(op, *given.values()).device, np.errstate(all="ignore"):
                values = {name: real(value, f"{op}: {name}") for name, value in given.items()}
                for name, allowed in ranges.items():
                    refuse(allowed.excludes(values[name]), f"{op}: {name} {allowed.description}")
                shape = shape_of(op, size, **{name: x.shape for name, x in values.items()})
                return body(self, **values, size=shape)

        return method

    return decorate
