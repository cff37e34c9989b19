"""How a generator's draws become part of a plan, and still give fresh numbers each time."""

import gc
import weakref
from collections.abc import Callable
from functools import partial

from gpuhal.dispatch.recorder import Feed, Recorder
from gpuhal.hal import UnsupportedError
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT64
from gpuhal.runtime.text import printable
from gpuhal.runtime.view import View, allocate


class _ReplayCounter:
    """Advances a generator past all that one replay draws, and gives the counter to start at."""

    def __init__(self, advance: Callable[[int], int]) -> None:
        self.count = 0
        self._advance = advance

    def __call__(self) -> bytes:
        return self._advance(self.count).to_bytes(16, "little")


def reserve(
    recorder: Recorder, context: Context, advance: Callable[[int], int], count: int
) -> tuple[View, int]:
    """Note a draw of `count` elements from the generator whose bound method is `advance`.

    Return where each replay finds the generator's counter, and how many elements come first.
    """
    if advance not in recorder.feeds:
        recorder.feeds[advance] = Feed(allocate(context, (2,), UINT64), _ReplayCounter(advance))
    feed = recorder.feeds[advance]
    assert isinstance(feed.source, _ReplayCounter)
    feed.source.count += count
    return feed.view, feed.source.count - count


def require_temporary(recorder: Recorder, generator: object) -> None:
    """Refuse the plan if a generator that it made outlives it, as replays would not advance it."""
    recorder.at_end.append(partial(_require_gone, recorder.name, weakref.ref(generator)))


def _require_gone(plan: str, generator: Callable[[], object]) -> None:
    if generator() is not None:
        gc.collect()
    if generator() is not None:
        raise UnsupportedError(
            f"cannot record {printable(plan)}: it makes a Generator that outlives the call, and "
            "every replay would draw the same numbers; make it beforehand"
        )
