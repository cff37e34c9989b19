"""NumPy's functions that apply a function of the user's to elements, lines or axes."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

import gpuhal as gh
import gpuhal.numpy.line_tracing as line_tracing
import gpuhal.numpy.scalar_tracing as scalar_tracing
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands, registry
from gpuhal.hal import UnsupportedError
from gpuhal.numpy.conversion import asarray
from gpuhal.numpy.scalar_tracing import UntraceableError
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout
from gpuhal.runtime.activity import refuse_if_recording
from gpuhal.runtime.dtypes import in_numpy

# Tracing ends in one of these if the function does what a traced number cannot.
_TRACING_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
    ValueError,
    UntraceableError,
)


def _takes_axis(function: Any) -> bool:
    name = getattr(function, "__name__", None)
    module = getattr(function, "__module__", None) or ""
    return name in line_tracing.TAKING_AXIS and module.partition(".")[0] in ("numpy", "gpuhal")


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Array:
    """`numpy.apply_along_axis`, on the device.

    A function made of operators, ufuncs, subscripts and NumPy's common reductions, scans and sorts
    runs once, on all the lines. Any other is called with a view of each line.

    >>> gh.numpy.apply_along_axis(lambda line: line[0] + line[-1], 0, [[1, 2], [3, 4]]).tolist()
    [4, 6]
    """
    x = on_common_device("apply_along_axis", arr)
    along = layout.checked_axis(axis, x.ndim, "apply_along_axis: axis")
    lines = gh.moveaxis(x, along, -1)
    if 0 in lines.shape[:-1]:
        raise ValueError(f"apply_along_axis: shape {x.shape} has no line along axis {axis}")
    if _takes_axis(func1d) and not (args or kwargs):
        whole: Array = func1d(x, axis=along)
        return whole
    with x.device:
        found = _for_each_line(func1d, lines, args, kwargs)
    own = range(x.ndim - 1, found.ndim)
    return gh.moveaxis(found, own, range(along, along + len(own)))


def _for_each_line(
    function: Callable[..., Any], lines: Array, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Array:
    with suppress(*_TRACING_ERRORS):  # the loop raises an error that is the function's own
        return line_tracing.evaluate(function, lines, args, kwargs)
    for place in np.ndindex(across := lines.shape[:-1]):
        value = gh.asarray(function(lines[*place, ...], *args, **kwargs))
        if not any(place):
            found = gh.empty(across + value.shape, value.dtype)
        found[place] = value
    return found


@as_numpy
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Array:
    x = on_common_device("apply_over_axes", a)
    rank = x.ndim
    for axis in operands.integers(axes, "apply_over_axes: axes"):
        along = layout.checked_axis(axis, rank, "apply_over_axes: an axis")
        x = gh.asarray(func(x, along))
        if x.ndim not in (rank, rank - 1):
            raise ValueError(f"apply_over_axes: func gave shape {x.shape} for {rank} axes")
        x = x if x.ndim == rank else gh.expand_dims(x, along)
    return x


class vectorize(np.vectorize):  # noqa: N801
    """`numpy.vectorize`, whose function runs on the device if it is arithmetic and branches.

    It may use operators, `if`, constants, the common functions of `math` and NumPy, and other
    functions of that kind. Anything else runs on the host, with a `gh.EmulationWarning` that says
    why. Either way it computes as Python's numbers do, and the call waits for the device.

    >>> gh.numpy.vectorize(lambda a, b: a - b if a > b else a + b)([1, 2, 3], 2).tolist()
    [3, 4, 1]
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not callable(self.pyfunc):  # as a decorator with options, it now gets its function
            return super().__call__(*args, **kwargs)
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        with operands.context_for("vectorize", *given.values()).device:
            try:
                return self._on_device(given)
            except _TRACING_ERRORS as error:
                reason = str(error)
            if all(x.size for x in given.values() if isinstance(x, Array)):
                _declare_emulation(getattr(self.pyfunc, "__name__", "the function"), reason)
            found = self._by_numpy(given)
            return tuple(map(asarray, found)) if isinstance(found, tuple) else asarray(found)

    def _by_numpy(self, given: dict[Any, Any]) -> Any:
        named = {
            key: in_numpy(x.numpy()) if isinstance(x, Array) and key not in self.excluded else x
            for key, x in given.items()
        }
        placed = [named.pop(key) for key in given if isinstance(key, int)]
        return super().__call__(*placed, **named)

    def _on_device(self, given: dict[Any, Any]) -> Any:
        if self.signature is not None:
            raise UntraceableError("it has a signature")
        function = scalar_tracing.stateless(self.pyfunc)
        arrays = {
            key: gh.asarray(x)
            for key, x in given.items()
            if key not in self.excluded and type(x) not in (bool, int, float)
        }
        constants = {
            key: scalar_tracing.stateless(x) for key, x in given.items() if key not in arrays
        }
        # As in NumPy, the results have the dtypes of those for the first elements.
        firsts = {key: x[(slice(1),) * x.ndim] for key, x in arrays.items()}
        sample = self._by_numpy(given | firsts)
        several = isinstance(sample, tuple)
        dtypes = [np.asarray(x).dtype for x in (sample if several else [sample])]
        shape = gh.broadcast_shapes(*(x.shape for x in arrays.values()))
        ordered = given | arrays | constants
        found = scalar_tracing.evaluate(function, ordered, dtypes, shape, gh.device())
        return tuple(found) if several else found[0]


def _declare_emulation(name: str, reason: str) -> None:
    refuse_if_recording("is emulated on the host")
    if registry.current_mode() == "error":
        raise UnsupportedError(f"vectorize cannot run {name} on the device: {reason}")
    if registry.current_mode() == "warn":
        message = f"vectorize runs {name} on the host: {reason}"
        warnings.warn(message, registry.EmulationWarning, stacklevel=registry.levels_to_user())
