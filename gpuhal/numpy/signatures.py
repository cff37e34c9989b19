"""Giving one of our functions NumPy's signature, so that it need only name what it honours.

Such a function takes NumPy's required arguments in order, and the optional ones that it supports
under NumPy's names and with its defaults. Any other is refused by name, but for those that are
handled here for all: `out`, `like` and `device`.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.numpy_calls import normalised, parameters_of, require_known
from gpuhal.numpy.results import accumulator, dtype_of, stored, widened
from gpuhal.runtime import dtypes, selection

_Result = TypeVar("_Result")

# Given `out` and no `dtype`, these compute in a dtype that holds both.
_ACCUMULATING = {"sum", "prod", "mean", "std", "var", "trace"}
_ACCUMULATING |= {"nansum", "nanprod", "nanmean", "nanstd", "nanvar", "nancumsum", "nancumprod"}
_ACCUMULATING |= {"cumsum", "cumprod", "cumulative_sum", "cumulative_prod"}
# These have no `dtype`, and do the same. An extreme needs to only if it has an `initial`.
_WIDENING = {"ptp", "median"}
_EXTREMES = {"min", "max", "nanmin", "nanmax"}


def as_numpy(
    ours: Callable[..., _Result], name: str = "", module: ModuleType = np
) -> Callable[..., _Result]:
    """Return `ours` with the signature of NumPy's function of the same name, or of `name`."""
    name = name or ours.__name__
    theirs = getattr(module, name, ours)  # an older NumPy lacks a few
    known = parameters_of(ours)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in known.values())
    alike, alike_by_name = _common_positions(ours, theirs), _common_keywords(ours, theirs)

    @wraps(ours)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) <= alike and alike_by_name.issuperset(keywords):
            return ours(*arguments, **keywords)
        required, optional = normalised(theirs, arguments, keywords, known)
        if "correction" in optional and "ddof" not in optional:
            optional["ddof"] = optional.pop("correction")
        out, like, device = (optional.pop(key, None) for key in ("out", "like", "device"))
        if not takes_any:
            require_known(theirs, optional, known)
        if out is not None:
            operands.writable(out, f"{name}: out")
            with out.device:
                return _into(out, name, ours, required, optional)
        if device is None and not isinstance(like, Array):
            return ours(*required, **optional)
        if "device" in known and device is not None:
            return ours(*required, **optional, device=device)
        with like.device if device is None else selection.device(device):
            return ours(*required, **optional)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"`{module.__name__}.{name}`, on the device.\n\n{ours.__doc__ or ''}".strip()
    with suppress(ValueError):  # before NumPy 2.4, those written in C have no signature
        vars(call)["__signature__"] = inspect.signature(theirs)
    return call


def from_method(name: str) -> Callable[..., Any]:
    """Return NumPy's function that is the same as the array's method of that name."""

    def call(a: Any, *arguments: Any, **keywords: Any) -> Any:
        x = on_common_device(name, a, *arguments, *keywords.values())
        return getattr(x, name)(*arguments, **keywords)

    vars(call)["__signature__"] = inspect.signature(getattr(Array, name))
    return as_numpy(call, name)


def _common_positions(ours: Callable[..., Any], theirs: Callable[..., Any]) -> int:
    """Count the leading arguments that both functions take alike by position."""
    count = 0
    for a, b in zip(parameters_of(ours).values(), parameters_of(theirs).values(), strict=False):
        by_position = max(a.kind, b.kind) <= a.POSITIONAL_OR_KEYWORD
        if not by_position or b.name == "out" or (b.default is not b.empty and a.name != b.name):
            break
        count += 1
    return count


def _common_keywords(ours: Callable[..., Any], theirs: Callable[..., Any]) -> frozenset[str]:
    """Return the usual keywords that both functions take, and with the same default."""
    a, b = parameters_of(ours), parameters_of(theirs)
    shared = a.keys() & b.keys() & {"axis", "dtype"}
    return frozenset(name for name in shared if a[name].default is b[name].default is None)


def _into(
    out: Array, op: str, ours: Callable[..., Any], required: list[Any], optional: dict[str, Any]
) -> Any:
    if op in _ACCUMULATING and dtype_of(required[0]) != out.dtype:
        both = accumulator(required[0], out)
        optional.setdefault("dtype", dtypes.real_of(both) if op.endswith(("std", "var")) else both)
    if op in _WIDENING or (op in _EXTREMES and "initial" in optional):
        required = [widened(on_common_device(op, required[0], out), out), *required[1:]]
    call = partial(ours, *required, **optional)
    if "out" in parameters_of(ours):
        # An op refuses an `out` of another dtype before it does anything, and the result is then
        # cast below. A TypeError with any other cause is raised again there.
        with suppress(TypeError):
            return call(out=out)
    return stored(op, call(), out)
