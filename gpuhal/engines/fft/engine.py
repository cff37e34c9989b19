"""Fourier transforms along any axes: by a vendor's library, or by our kernels an axis at a time."""

from collections.abc import Iterator

from gpuhal.engines import elementwise
from gpuhal.engines.fft import bluestein, lengths, pointwise, tiles
from gpuhal.engines.fft.library import try_library
from gpuhal.engines.fft.lines import Lines, lines_of, packed_lines_of, scratch_lines
from gpuhal.engines.launching import ceil_div
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import View, allocate

_MOST_STRIDED_AXES = 4  # a kernel walks eight, and a long line's digits need the others
_LITTLE_SCRATCH = 1 << 20  # bytes, which are not worth more launches to save


def transform(y: View, x: View, *, axes: tuple[int, ...], inverse: bool, scale: float) -> None:
    """Store the unnormalised transform of `x` along distinct axes, times `scale`.

    The two have one precision, and neither is empty. If one is real, the other has `n // 2 + 1`
    elements along the last of `axes`.
    """
    if y.overlaps(x) or _has_many_strides(y):
        apart = allocate(y.context, y.shape, y.dtype)
        transform(apart, x, axes=axes, inverse=inverse, scale=scale)
        elementwise.copy(y, apart)
        return
    if try_library(y, x, axes, inverse, scale):
        return
    if _has_many_strides(x):
        x = elementwise.copied(x)
    *others, last = axes
    if y.dtype.kind == "c":
        order, between = [last, *reversed(others)], y
    else:
        order, between = [*others, last], allocate(x.context, x.shape, x.dtype) if others else x
    for axis in order:
        target = y if axis == last else between
        for pieces in _pieces(target, x, axis):
            _along(*pieces, axis, inverse, scale)
        x, scale = target, 1


def _has_many_strides(x: View) -> bool:
    return not x.contiguous and sum(extent > 1 for extent in x.shape) > _MOST_STRIDED_AXES


def _length(y: View, x: View, axis: int) -> int:
    return (x if dtypes.is_float(x.dtype) else y).shape[axis]


def _pieces(y: View, x: View, axis: int) -> Iterator[tuple[View, View]]:
    """Split the lines, so that the scratch for an awkward length stays below their own size."""
    n = _length(y, x, axis)
    each = 0 if lengths.is_smooth(n) and (y.dtype is x.dtype or n % 2 == 0) else 2 * n
    scratch = y.size // y.shape[axis] * each * dtypes.complex_of(y.dtype).itemsize
    if scratch <= _LITTLE_SCRATCH or y.size == y.shape[axis]:
        yield y, x
        return
    extent, split = max((extent, k) for k, extent in enumerate(y.shape) if k != axis)
    size = ceil_div(extent, ceil_div(2 * scratch, y.nbytes + x.nbytes))
    for start in range(0, extent, size):
        key = (*[slice(None)] * split, slice(start, start + size))
        piece = layout.index(y, key)
        yield piece, piece if x is y else layout.index(x, key)


def _along(y: View, x: View, axis: int, inverse: bool, scale: float) -> None:
    """Transform along one axis. If both are complex, `x` may be `y`."""
    n = _length(y, x, axis)
    to, source = lines_of(y, axis), lines_of(x, axis)
    if y.dtype is x.dtype:
        _complex(to, to if x is y else source, axis, inverse, scale)
    elif n % 2 and not lengths.is_smooth(n):
        bluestein.transform(to, source, axis, n, inverse, scale)
    elif n % 2:
        whole = scratch_lines(y, axis, n)
        pointwise.copy(whole, source, n)
        spectrum = whole if tiles.fits_a_tile(whole) else scratch_lines(y, axis, n)
        tiles.transform(spectrum, whole, inverse, scale)
        pointwise.copy(to, spectrum, n)
    elif dtypes.is_float(x.dtype):
        _complex(to._replace(length=n // 2), packed_lines_of(x, axis), axis, False, scale)
        pointwise.unpack(to, inverse)
    else:
        packed = packed_lines_of(y, axis)
        spectrum = packed if tiles.fits_a_tile(packed) else scratch_lines(y, axis, n // 2)
        pointwise.pack(spectrum, source, inverse)
        _complex(packed, spectrum, axis, True, scale)


def _complex(y: Lines, x: Lines, axis: int, inverse: bool, scale: float) -> None:
    if not lengths.is_smooth(y.length):
        bluestein.transform(y, x, axis, y.length, inverse, scale)
        return
    if x is y and not tiles.fits_a_tile(y):
        x = scratch_lines(y.reals, axis, y.length)
        pointwise.copy(x, y, y.length)
    tiles.transform(y, x, inverse, scale)
