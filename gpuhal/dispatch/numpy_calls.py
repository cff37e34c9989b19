"""Reading a call as NumPy would, so that no argument is lost or lands in the wrong place."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from inspect import Parameter
from typing import Any

# With any value, these change nothing here.
_HINTS = ("subok",)
# These ask for what we do anyway, even where NumPy's default is spelt otherwise.
_USUAL: dict[str, object] = {"order": "C", "where": True, "device": None, "kind": "introselect"}
_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD


def lacking(function: Any, detail: str = "") -> TypeError:
    """Return the error for one of NumPy's functions, or a use of it, that we do not have."""
    module = (getattr(function, "__module__", None) or "numpy").replace("numpy", "np", 1)
    return TypeError(
        f"gpuhal has no {module}.{function.__name__}{detail}; to run it on the host, pass it "
        "x.numpy()"
    )


def require_known(function: Any, keywords: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a keyword that our form of the function does not take."""
    if unknown := sorted(name for name in keywords if name not in known):
        raise lacking(function, f" with {unknown[0]}=")


def is_default(value: object, default: object) -> bool:
    """Compare without calling an array's `==`."""
    return value is default or (type(value) is type(default) is str and value == default)


@cache
def parameters_of(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """Return a function's parameters by name."""
    try:
        return inspect.signature(function).parameters
    except ValueError:  # before NumPy 2.4, those written in C have no signature
        return {}


@cache
def _places(function: Callable[..., Any]) -> list[tuple[str, bool]]:
    """Return each positional parameter's name, and whether it is passed on by position."""
    return [
        (p.name, p.default is p.empty or p.kind is p.POSITIONAL_ONLY)
        for p in parameters_of(function).values()
        if p.kind in _POSITIONAL
    ]


def normalised(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
    known: Collection[str] = (),
) -> tuple[list[Any], dict[str, Any]]:
    """Return a call's required arguments in order, and by name the others that matter.

    One that is `known` to our form of the function matters unless it has NumPy's default.
    """
    parameters, places = parameters_of(function), _places(function)
    if len(arguments) > len(places):  # it is variadic, or takes more than its signature says
        places = []
    first, named = [], dict(keywords)
    for (name, in_order), value in zip(places, arguments, strict=False):
        if in_order:
            first.append(value)
        else:
            named[name] = value
    for name, in_order in places[len(arguments) :]:
        if in_order and name in named:
            first.append(named.pop(name))
    return [*first, *arguments[len(places) :]], {
        name: value
        for name, value in named.items()
        if name not in _HINTS
        and not (name in _USUAL and name not in known and is_default(value, _USUAL[name]))
        and not (name in parameters and is_default(value, parameters[name].default))
    }
