"""What a test may ask of the simulator that it runs under."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from ci.simulator import FOLDER_VARIABLE, LIBRARY, SetupError

Call = Literal["allocation", "pin", "launch", "graph"]


class Usage(NamedTuple):
    """What the process holds, on all devices together."""

    device_bytes: int
    pinned_bytes: int
    events: int
    modules: int


class Graphs(NamedTuple):
    """How many graphs the process holds, and how many it has ever made and launched."""

    live: int
    made: int
    launched: int


def _folder() -> Path:
    if FOLDER_VARIABLE not in os.environ:
        raise SetupError("run this under `python -m ci.simulator {hip|cuda} -- COMMAND...`")
    return Path(os.environ[FOLDER_VARIABLE])


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(_folder() / LIBRARY))


def vendor() -> str:
    """Return `"hip"` or `"cuda"`."""
    return _folder().name.partition("-")[0]


@contextmanager
def failing(call: Call, *, after: int = 0, times: int = 2**62) -> Iterator[None]:
    """Let `after` calls of a kind succeed, and then make `times` of them fail."""
    kind = get_args(Call).index(call)
    _library().sim_inject(kind, ctypes.c_long(after), ctypes.c_long(times))
    try:
        yield
    finally:
        _library().sim_inject(kind, ctypes.c_long(0), ctypes.c_long(0))


def usage() -> Usage:
    """Return the driver's own count, which knows nothing of gpuhal's pools."""
    counts = (ctypes.c_long * len(Usage._fields))()
    _library().sim_usage(counts)
    return Usage(*counts)


def library_handles() -> int:
    """Return how many handles and plans of the math libraries the process holds."""
    return int(_library().sim_library_handles())


def graphs() -> Graphs:
    """Return the driver's count of graphs."""
    counts = (ctypes.c_long * len(Graphs._fields))()
    _library().sim_graphs(counts)
    return Graphs(*counts)
