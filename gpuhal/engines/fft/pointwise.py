"""The steps around a complex transform that make it a real one, or one of another length."""

from enum import IntEnum, auto
from functools import lru_cache
from typing import Any

from gpuhal.engines import walk
from gpuhal.engines.fft import tables
from gpuhal.engines.fft.lines import FFT_GRAIN, Lines, Spacing
from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, complex_of
from gpuhal.runtime.view import Shape, View

_KERNEL = OpKernel(__file__, "pointwise.h", "fft_pointwise", {"y": 2, "x": 2, "table": 0})
_CPU_RUN = 1024


class _Mode(IntEnum):
    COPY = auto()
    CHIRP = auto()
    MULTIPLY = auto()
    PACK = auto()
    UNPACK = auto()


def copy(y: Lines, x: Lines, n: int) -> None:
    """Fill `y` with the first `n` elements of `x`, as far as they go, and then with zeros.

    If `x` has fewer than `n`, it is half of a Hermitian line and `n` is odd. A real `y` gets the
    real parts.
    """
    _launch(_Mode.COPY, y, x, y.length, n, x.reals)


def chirp(y: Lines, x: Lines, n: int, inverse: bool) -> None:
    """Like `copy`, but multiply element `k` by `exp(-1j * pi * k**2 / n)`, or its conjugate."""
    _launch(_Mode.CHIRP, y, x, y.length, n, *_roots(y, 2 * n), inverse)


def multiply(y: Lines, x: Lines, n: int, conjugated: bool, factors: View) -> None:
    """Like `copy`, but multiply each line by a contiguous complex one, or by its conjugate."""
    _launch(_Mode.MULTIPLY, y, x, y.length, n, factors, 0, conjugated)


def unpack(y: Lines, inverse: bool) -> None:
    """Turn the forward transforms of packed real lines into the halves of their own spectra.

    Those have one more element, for which `y` has room.
    """
    n = y.length - 1
    _launch(_Mode.UNPACK, y, y, n // 2 + 1, n, *_roots(y, 2 * n), inverse)


def pack(y: Lines, x: Lines, inverse: bool) -> None:
    """Turn halves of spectra into lines whose inverse transforms are the packed real results."""
    _launch(_Mode.PACK, y, x, y.length // 2 + 1, y.length, *_roots(y, 2 * y.length), inverse)


def _roots(y: Lines, order: int) -> tables.Roots:
    return tables.split_roots(y.reals.context, complex_of(y.reals.dtype), order)


def _launch(
    mode: _Mode,
    y: Lines,
    x: Lines,
    count: int,
    n: int,
    table: View,
    bits: int = 0,
    inverse: bool = False,
) -> None:
    layouts = y.reals.context, y.reals.dtype, y.batch, y.spacing, x.spacing
    variant, runs, grain, scalars = _plan(*layouts, mode, count, n, x.length, bits, inverse)
    variant.over(runs, grain, (y.reals, x.reals, table), *scalars)


@lru_cache(1024)
def _plan(
    context: Context,
    real: DType,
    batch: Shape,
    y: Spacing,
    x: Spacing,
    mode: _Mode,
    count: int,
    n: int,
    stored: int,
    bits: int,
    inverse: bool,
) -> tuple[Variant, int, int, tuple[Any, ...]]:
    modes = {each.name: each.value for each in _Mode}
    types = {"F": real, "C": complex_of(real)}
    variant = _KERNEL.variant(context, **types, **modes, RUN=_CPU_RUN, TABLE=walk.table_length(3))
    run = min(_CPU_RUN, count) if context.capabilities.cpu_shape and not y.lie_across(batch) else 1
    # The kernel finds an element from its line's start, so a step of runs moves only its index.
    axes = walk.merge(batch, (y.between, x.between, (0,) * len(batch)))
    inner = sum(abs(axis.strides[0]) < abs(y.step) for axis in axes)
    axes.insert(inner, walk.Axis(ceil_div(count, run), (0, 0, run)))
    runs = walk.plan(axes, 3, narrow=False)
    assert not runs.outer
    magic, shift = walk.divisor(2 * n, 64)
    scalars = by_name(
        variant,
        runs=runs.steps,
        count=count,
        n=n,
        stored=stored,
        magic=magic,
        x_step=x.step,
        x_imag=x.imag,
        y_step=y.step,
        y_imag=y.imag,
        run=run,
        shift=shift,
        bits=bits,
        mode=mode.value,
        inverse=int(inverse),
        rank=runs.rank,
        axes=runs.table,
    )
    return variant, runs.steps, FFT_GRAIN // run, scalars
