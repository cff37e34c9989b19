"""Complex transforms of smooth lengths, in one launch or a few.

A line that is too long for a tile is seen as an array with an axis for each factor of its length.
Each pass transforms along one of those axes, so an element's index has a digit for each pass. The
first pass turns the input's highest digit into the result's lowest, and so on.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from gpuhal.engines import walk
from gpuhal.engines.fft import lengths, tables
from gpuhal.engines.fft.lines import FFT_GRAIN, Lines, Spacing
from gpuhal.engines.launching import ROOMY_LOCAL_BYTES, Launches, ceil_div, log_above
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT32, DType, complex_of
from gpuhal.runtime.view import Shape, View

Order = Literal["natural", "to scrambled", "from scrambled"]
"""A scrambled spectrum has its digits reversed, which lets a line of any length stay in place."""

_KERNEL = OpKernel(__file__, "tiles.h", "fft_tiles", {"y": 2, "x": 2, "twiddles": 0})

_CPU_VECTOR_BYTES = 32
_CPU_CELLS = 4096  # which stay in the second cache
_CPU_USUAL_CELLS = 256  # which stay in the first
_CPU_RUN_BYTES = 256  # of lines that lie side by side, enough for the memory to stream them
_GPU_TILE_BYTES = 32 << 10
_MOST_LINES = 128


class _Tile(NamedTuple):
    lanes: int
    cells: int
    longest_pass: int
    """In a transform of several passes, which leaves room for lines side by side."""


@lru_cache(64)
def _tile(context: Context, real: DType) -> _Tile:
    device = context.capabilities
    if device.cpu_shape:
        return _Tile(_CPU_VECTOR_BYTES // real.itemsize, _CPU_CELLS, _CPU_CELLS // 2)
    nbytes = _GPU_TILE_BYTES // (1 if device.local_memory_bytes >= ROOMY_LOCAL_BYTES else 4)
    cells = nbytes // (2 * real.itemsize)
    return _Tile(1, cells, cells // 4)


def fits_a_tile(x: Lines) -> bool:
    """Say whether lines take one pass, and so can be transformed in place in natural order."""
    return x.length <= _tile(x.reals.context, x.reals.dtype).cells


def transform(y: Lines, x: Lines, inverse: bool, scale: float, order: Order = "natural") -> None:
    """Store the transform of `x`, times `scale`, in `y`.

    The two are either apart, or the same lines that fit a tile or whose order is not natural.
    """
    context, real = y.reals.context, y.reals.dtype
    dtype, source = complex_of(real), x.reals
    plan = _plan(context, real, y.batch, y.length, y.spacing, x.spacing, inverse, scale, order)
    for length, so_far, launches in plan:
        roots = twiddles = tables.all_roots(context, dtype, length)
        if so_far > length:
            twiddles = tables.split_roots(context, dtype, so_far).table
        launches(y.reals, source, roots, tables.cached(context, _recipe, length), twiddles)
        source = y.reals


def _recipe(context: Context, n: int) -> View:
    """Return each stage's `Stage`, and then the tile's row for each element of the result."""
    stages, rows, length = [], np.zeros(1, int), n
    for radix in lengths.radices(n):
        length //= radix
        stages += [radix, rows.size, length, *walk.divisor(length, 32)]
        rows = np.add.outer(np.arange(radix) * length, rows).ravel()
    return transfer.from_host(context, np.array([*stages, *rows]), INT32)


class _Pass(NamedTuple):
    length: int
    so_far: int
    """The product of its length and those of the earlier passes."""
    launches: Launches


@lru_cache(1024)
def _plan(
    context: Context,
    real: DType,
    batch: Shape,
    n: int,
    y: Spacing,
    x: Spacing,
    inverse: bool,
    scale: float,
    order: Order,
) -> list[_Pass]:
    tile = _tile(context, real)
    digits = (n,) if n <= tile.cells else lengths.pass_lengths(n, tile.longest_pass)
    if order == "from scrambled":
        digits = digits[::-1]
    places = range(len(digits))
    rising, falling = [prod(digits[:k]) for k in places], [prod(digits[k + 1 :]) for k in places]
    read = rising if order == "from scrambled" else falling
    written = falling if order == "to scrambled" else rising

    passes = []
    for k, length in enumerate(digits):
        others = [place for place in places if place != k]
        extents = (*batch, *(digits[place] for place in others))
        to = _along_digit(y, written, k)
        source = to if k else _along_digit(x, read, k)
        frequencies = (*[0] * len(batch), *(rising[place] * (place < k) for place in others))
        axes = walk.merge(extents, (source.between, to.between, frequencies))
        lines = walk.plan(axes, 3, narrow=False)
        assert not lines.outer
        across = source.lie_across(extents), to.lie_across(extents)
        log_width = _log_width(context, real, length, lines.steps, any(across))
        variant = _KERNEL.variant(
            context,
            F=real,
            C=complex_of(real),
            LANES=tile.lanes,
            CELLS=tile.cells,
            MOST_LINES=_MOST_LINES,
            TABLE=walk.table_length(3),
        )
        variant.reuse = max(variant.reuse, log_above(length))
        groups = ceil_div(lines.steps, tile.lanes << log_width)
        if context.capabilities.cpu_shape:
            groups = min(groups, variant.groups_for(lines.steps * length, FFT_GRAIN))
        magic, shift = walk.divisor(length, 32)
        launches = Launches.of(
            variant,
            context.capabilities,
            groups,
            lines=lines.steps,
            x_step=source.step,
            x_imag=source.imag,
            y_step=to.step,
            y_imag=to.imag,
            scale=1 if k else scale,  # early, so that a mean of large values does not overflow
            x_across=int(across[0]),
            y_across=int(across[1]),
            n=length,
            magic=magic,
            shift=shift,
            log_width=log_width,
            stages=len(lengths.radices(length)),
            twiddle_bits=tables.split_bits(rising[k] * length) if k else 0,
            inverse=int(inverse),
            rank=lines.rank,
            axes=lines.table,
        )
        passes.append(_Pass(length, rising[k] * length, launches))
    return passes


def _along_digit(spacing: Spacing, weights: Sequence[int], place: int) -> Spacing:
    """Return the spacing of the lines along one digit of the index, given each digit's weight."""
    steps = [weight * spacing.step for weight in weights]
    step = steps.pop(place)
    return Spacing((*spacing.between, *steps), step, spacing.imag)


def _log_width(context: Context, real: DType, length: int, lines: int, across: bool) -> int:
    """Return the logarithm of a tile's columns."""
    tile, device = _tile(context, real), context.capabilities
    most = min(tile.cells // length, _MOST_LINES // tile.lanes)
    if device.cpu_shape:
        wanted = max(_CPU_USUAL_CELLS // length, across * _CPU_RUN_BYTES // (2 * _CPU_VECTOR_BYTES))
        most = min(most, wanted)
    most = min(most, lines // (tile.lanes * device.compute_units))
    return max(most, 1).bit_length() - 1
