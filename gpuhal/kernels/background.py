"""When a caller waits for the compiler, and what it may keep of a result made meanwhile."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

MODES = ("auto", "wait", "general")


@dataclass(slots=True)
class Counts:
    """Numbers that only rise. Compare one with its earlier value to learn what has happened."""

    missing: int = 0
    """How often `if_ready` has returned None for a kernel whose compile is still to come."""


counts = Counts()

cache_clearers: list[Callable[[], None]] = []
"""Each empties a cache whose entries depend on the mode. `using` calls them."""

_chosen_mode: str | None = None


def mode() -> str:
    """Return one of `MODES`: what `using` has chosen, or else `GPUHAL_COMPILE`."""
    chosen = _chosen_mode or os.environ.get("GPUHAL_COMPILE") or "auto"
    if chosen not in MODES:
        raise ValueError(f"GPUHAL_COMPILE must be auto, wait or general, got {chosen!r}")
    return chosen


@contextmanager
def using(chosen: str) -> Iterator[None]:
    """Change the mode of the whole process for a `with` block."""
    previous = _chosen_mode
    _switch(chosen)
    try:
        yield
    finally:
        _switch(previous)


def _switch(chosen: str | None) -> None:
    global _chosen_mode
    _chosen_mode = chosen
    for clear in cache_clearers:
        clear()


class _Provisional(Exception):  # noqa: N818
    """Carries a result out of `lru_cache`, which keeps nothing from a call that raises."""


def plan_cache(
    size: int,
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Like `lru_cache(size)`, but keep no result that was made while a kernel was missing."""

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @lru_cache(size)
        def final(*args: Any, **kwargs: Any) -> _Result:
            missing = counts.missing
            result = function(*args, **kwargs)
            if counts.missing != missing:
                raise _Provisional(result)
            return result

        @wraps(function)
        def cached(*args: Any, **kwargs: Any) -> _Result:
            try:
                return final(*args, **kwargs)
            except _Provisional as provisional:
                result: _Result = provisional.args[0]
                return result

        cache_clearers.append(final.cache_clear)
        return cached

    return decorate
