"""Bluestein's algorithm: a transform of any length as a convolution of a smooth length."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from gpuhal.engines.fft import lengths, pointwise, tables, tiles
from gpuhal.engines.fft.lines import Lines, lines_of, scratch_lines
from gpuhal.hal import UnsupportedError
from gpuhal.runtime import dtypes, layout, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import View, allocate

_LONGEST = 2**32  # the kernel squares half of it in 64 bits


def padded_length(n: int) -> int:
    """Return the convolution's length. The chirp is symmetric, so its two ends may overlap."""
    return lengths.smooth_above(2 * n - 2)


def transform(y: Lines, x: Lines, axis: int, n: int, inverse: bool, scale: float) -> None:
    """Store a transform of length `n`. The lines are as for `pointwise.copy`, and may overlap."""
    if n > _LONGEST:
        raise UnsupportedError(f"a transform longer than 2^32 has no prime factor above 7, got {n}")
    context, real = y.reals.context, y.reals.dtype
    spectrum = tables.cached(context, _chirp_spectrum, real, n)
    modulate: Callable[[Lines, Lines, int, bool], None] = pointwise.chirp
    if prod(y.batch) > 1:  # for one line, a table would only take memory
        modulate = partial(pointwise.multiply, factors=tables.cached(context, _chirp, real, n))
    work = scratch_lines(y.reals, axis, padded_length(n))
    modulate(work, x, n, inverse)
    tiles.transform(work, work, False, scale, "to scrambled")
    pointwise.multiply(work, work, work.length, inverse, spectrum)
    tiles.transform(work, work, True, 1, "from scrambled")
    modulate(y, work, n, inverse)


def _ones(context: Context, real: DType, n: int) -> Lines:
    return lines_of(layout.broadcast(transfer.from_host(context, np.ones(1), real), (n,)), 0)


def _chirp(context: Context, real: DType, n: int) -> View:
    chirp = allocate(context, (n,), dtypes.complex_of(real))
    pointwise.chirp(lines_of(chirp, 0), _ones(context, real, n), n, False)
    return chirp


def _chirp_spectrum(context: Context, real: DType, n: int) -> View:
    """Return the scrambled spectrum of the conjugate chirp, divided by its length."""
    length, ones = padded_length(n), _ones(context, real, n)
    # One more element takes the place of index 0 when the chirp is written backwards from the end.
    spectrum = allocate(context, (length + 1,), dtypes.complex_of(real))
    whole = lines_of(layout.index(spectrum, slice(length)), 0)
    backwards = lines_of(layout.index(spectrum, slice(length, length - n, -1)), 0)
    pointwise.chirp(whole, ones, n, True)
    pointwise.chirp(backwards, ones, n, True)
    tiles.transform(whole, whole, False, 1 / length, "to scrambled")
    return spectrum
