"""The headers that only users' kernels need. A source gets the larger ones only if it uses them."""

from collections.abc import Iterator, Set
from functools import cache
from pathlib import Path

from gpuhal.kernels import philox, source


@cache
def _read(name: str) -> str:
    return source.read(Path(__file__).with_name(name))


def for_vectors() -> list[str]:
    """Return the headers with OpenCL's vector types, and what its functions are made of."""
    return [_read("vectors.h"), _read("opencl_functions.h")]


def for_names(used: Set[str]) -> Iterator[str]:
    """Yield the headers for a source that has these words."""
    yield _read("additions.h")
    if not used.isdisjoint(["HAL_FOR_2D", "HAL_FOR_3D"]):
        yield _read("axes.h")
    if any(word.startswith("hal_random") for word in used):
        yield philox.header()
        yield _read("streams.h")
