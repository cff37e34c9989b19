"""The headers that only users' kernels need. A source gets the larger ones only if it uses them."""

from collections.abc import Iterator, Set

from gpuhal.kernels import philox, source


def for_vectors() -> list[str]:
    """Return the headers with OpenCL's vector types, and what its functions are made of."""
    return [source.beside(__file__, "vectors.h"), source.beside(__file__, "opencl_functions.h")]


def for_names(used: Set[str]) -> Iterator[str]:
    """Yield the headers for a source that has these words."""
    yield source.beside(__file__, "additions.h")
    if not used.isdisjoint(["HAL_FOR_2D", "HAL_FOR_3D"]):
        yield source.beside(__file__, "axes.h")
    if any(word.startswith("hal_random") for word in used):
        yield philox.header()
        yield source.beside(__file__, "streams.h")
