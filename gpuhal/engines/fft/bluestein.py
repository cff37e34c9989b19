"""Bluestein's algorithm: a transform of any length as a convolution of a smooth length."""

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
    factors = tables.cached(y.reals.context, _chirp_spectrum, y.reals.dtype, n)
    work = scratch_lines(y.reals, axis, padded_length(n))
    pointwise.chirp(work, x, n, inverse)
    tiles.transform(work, work, False, scale, "to scrambled")
    pointwise.multiply(work, factors, inverse)
    tiles.transform(work, work, True, 1, "from scrambled")
    pointwise.chirp(y, work, n, inverse)


def _chirp_spectrum(context: Context, real: DType, n: int) -> View:
    """Return the scrambled spectrum of the conjugate chirp, divided by its length."""
    length = padded_length(n)
    ones = lines_of(layout.broadcast(transfer.from_host(context, np.ones(1), real), (n,)), 0)
    # One more element takes the place of index 0 when the chirp is written backwards from the end.
    spectrum = allocate(context, (length + 1,), dtypes.complex_of(real))
    whole = lines_of(layout.index(spectrum, slice(length)), 0)
    backwards = lines_of(layout.index(spectrum, slice(length, length - n, -1)), 0)
    pointwise.chirp(whole, ones, n, True)
    pointwise.chirp(backwards, ones, n, True)
    tiles.transform(whole, whole, False, 1 / length, "to scrambled")
    return spectrum
