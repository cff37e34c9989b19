"""The format of pickles, which outlive the release that wrote them.

A pickle is one call, `gpuhal.interop._restore(kind, version, state)`. It names nothing else of
ours, so classes and modules may move. `state` is a dict of plain Python and NumPy data. To change
what a kind stores, raise its version and keep reading the older ones.
"""

from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any

from gpuhal import lazy

State = dict[str, Any]
Reader = Callable[[State], Any]
Reduced = tuple[Callable[..., Any], tuple[str, int, State]]

_READERS: dict[str, dict[int, Reader]] = {}


def reads(kind: str, version: int) -> Callable[[Reader], Reader]:
    """Register the function that rebuilds one version of a kind, on the current device."""

    def register(reader: Reader) -> Reader:
        _READERS.setdefault(kind, {})[version] = reader
        return reader

    return register


def _readers_of(kind: str) -> dict[int, Reader]:
    lazy.load_all()  # a reader is registered when its module is imported
    return _READERS.get(kind, {})


def reduced(kind: str, **state: Any) -> Reduced:
    """Return what `__reduce__` must, in the kind's newest version."""
    return _restore, (kind, max(_readers_of(kind)), state)


def _restore(kind: str, version: int, state: State) -> Any:
    known = _readers_of(kind)
    if version not in known:
        limit = f"reads up to version {max(known)}" if known else "has no such kind"
        raise UnpicklingError(
            f"this pickle holds a gpuhal {kind} in format version {version}, and the installed "
            f"gpuhal {limit}. Upgrade gpuhal to the release that wrote it."
        )
    return known[version](state)


_restore.__module__ = "gpuhal.interop"  # a public module, so the path can last
