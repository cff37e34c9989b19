"""The transforms. They differ only in their direction and in which side is real."""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.fft.engine import transform
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

Norm = Literal["backward", "ortho", "forward"]


def _on_host(
    y: HostArray, x: HostArray, *, axes: tuple[int, ...], inverse: bool, scale: float
) -> None:
    # NumPy has one direction for real transforms of several axes. Conjugates give the other.
    sizes = [(x if dtypes.is_float(x.dtype) else y).shape[axis] for axis in axes]
    if dtypes.is_float(x.dtype):
        half = np.fft.rfftn(x, sizes, axes)
        y[...] = half.conj() if inverse else half
    elif dtypes.is_float(y.dtype):
        y[...] = np.fft.irfftn(x if inverse else x.conj(), sizes, axes, "forward")
    else:
        y[...] = np.fft.ifftn(x, sizes, axes, "forward") if inverse else np.fft.fftn(x, sizes, axes)
    for part in (y.real, y.imag) if y.dtype.kind == "c" else (y,):
        part *= scale


class _Kind(NamedTuple):
    op: Implementation
    inverse: bool
    real: Literal["input", "output"] | None


def _kind(name: str, inverse: bool, real: Literal["input", "output"] | None = None) -> _Kind:
    accepted = dtypes.of_kinds("f" if real == "input" else "fc")
    entry = Implementation(name, transform, _on_host, accepted, problem="fft")
    return _Kind(register(entry), inverse, real)


_FFT, _IFFT = _kind("fft", False), _kind("ifft", True)
_FFTN, _IFFTN = _kind("fftn", False), _kind("ifftn", True)
_RFFT, _IRFFT = _kind("rfft", False, "input"), _kind("irfft", True, "output")
_RFFTN, _IRFFTN = _kind("rfftn", False, "input"), _kind("irfftn", True, "output")
_HFFT, _IHFFT = _kind("hfft", False, "output"), _kind("ihfft", True, "input")


def _input(kind: _Kind, x: Readable, out: Array | None) -> View:
    name = kind.op.name
    source = operands.view(x, operands.context_for(name, x, out), f"{name}: x")
    if kind.real == "input" and source.dtype.kind == "c":
        raise TypeError(f"{name}: x must be real, got {source.dtype}")
    return source


def _usual_length(kind: _Kind, extent: int) -> int:
    """Return the length that an extent stands for, along the axis that may be halved."""
    return 2 * (extent - 1) if kind.real == "output" else extent


def _along_one(
    kind: _Kind, x: Readable, n: int | None, axis: int, norm: Norm, out: Array | None
) -> Array:
    name, source = kind.op.name, _input(kind, x, out)
    axis = layout.checked_axis(axis, len(source.shape), f"{name}: axis")
    n = _usual_length(kind, source.shape[axis]) if n is None else layout.integer(n, f"{name}: n")
    return _transformed(kind, source, {axis: n}, norm, out)


def _along_many(
    kind: _Kind, x: Readable, s: Any, axes: Any, norm: Norm, out: Array | None
) -> Array:
    name, source = kind.op.name, _input(kind, x, out)
    rank = len(source.shape)
    sizes = None if s is None else operands.integers(s, f"{name}: s")
    if axes is None:
        if sizes and len(sizes) > rank:
            raise ValueError(f"{name}: s has {len(sizes)} lengths, and x only {rank} axes")
        axes = range(0 if sizes is None else rank - len(sizes), rank)
    axes = layout.checked_axes(axes, rank, f"{name}: axes")
    if kind.real and not axes:
        raise ValueError(f"{name}: a real transform needs at least one axis")
    lengths = {axis: source.shape[axis] for axis in axes}
    if sizes is None and axes:
        lengths[axes[-1]] = _usual_length(kind, lengths[axes[-1]])
    elif sizes is not None:
        if len(sizes) != len(axes):
            raise ValueError(f"{name}: s has {len(sizes)} lengths for {len(axes)} axes")
        lengths |= {axis: n for axis, n in zip(axes, sizes, strict=True) if n != -1}
    return _transformed(kind, source, lengths, norm, out)


def _transformed(
    kind: _Kind, x: View, lengths: dict[int, int], norm: Norm, out: Array | None
) -> Array:
    """Transform along the axes in `lengths`, of which the last is halved if a side is real."""
    name, axes = kind.op.name, tuple(lengths)
    operands.choice(norm, get_args(Norm), f"{name}: norm")
    for axis, n in lengths.items():
        if n < 1:
            raise ValueError(f"{name}: the length along axis {axis} must be at least 1, got {n}")
    whole = half = checked_shape([lengths.get(k, n) for k, n in enumerate(x.shape)], name)
    if kind.real:
        half = layout.with_extent(whole, axes[-1], whole[axes[-1]] // 2 + 1)
    real = dtypes.real_of(dtypes.wide(x.dtype)) if dtypes.is_inexact(x.dtype) else dtypes.FLOAT64
    signal = whole, real if kind.real else dtypes.complex_of(real)
    spectrum = half, dtypes.complex_of(real)
    given, wanted = (spectrum, signal) if kind.real == "output" else (signal, spectrum)

    y = operands.output(out, x.context, *wanted, name)
    if not axes:
        casting.assign(y, x)
    elif y.size:
        size = prod(lengths.values())
        divided = norm == ("backward" if kind.inverse else "forward")
        scale = size**-0.5 if norm == "ortho" else 1 / size if divided else 1.0
        source = _resized(x, *given)
        execution.run(
            kind.op, source.dtype, (y,), (source,), axes=axes, inverse=kind.inverse, scale=scale
        )
    return result(out, y)


def _resized(x: View, shape: Shape, dtype: DType) -> View:
    """Return `x` in a dtype, cut short or padded with zeros at the end of each axis."""
    x = x.arranged(tuple(map(min, x.shape, shape)), x.strides)
    if x.shape == shape:
        return casting.on_device(x, x.context, dtype)
    padded = allocate(x.context, shape, dtype)
    elementwise.copy(padded, dtype.type(0))
    casting.assign(padded.arranged(x.shape, padded.strides), x)
    return padded


@op
def fft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the discrete Fourier transform along an axis.

    `n` cuts the axis short or pads it with zeros. `norm` names the direction that is divided by
    `n`, and `"ortho"` divides both by its square root. A real `x` counts as complex. float16 is
    computed in single precision, and integers in double.

    >>> gh.fft.fft(gh.asarray([1, 2, 3, 4], "complex64")).numpy()
    array([10.+0.j, -2.+2.j, -2.+0.j, -2.-2.j], dtype=complex64)
    """
    return _along_one(_FFT, x, n, axis, norm, out)


@op
def ifft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fft`, whose arguments it takes.

    >>> gh.fft.ifft(gh.asarray([10, -2 + 2j, -2, -2 - 2j], "complex64")).numpy()
    array([1.+0.j, 2.+0.j, 3.+0.j, 4.+0.j], dtype=complex64)
    """
    return _along_one(_IFFT, x, n, axis, norm, out)


@op
def fftn(
    x: Readable,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the discrete Fourier transform along several distinct axes.

    `s` has a length for each of `axes`, or -1 to keep its extent. `axes` defaults to the last
    `len(s)` axes, or to all. The rest is as for `fft`.

    >>> gh.fft.fftn(gh.asarray([[1, 2], [3, 4]], "complex64")).real.numpy()
    array([[10., -2.],
           [-4.,  0.]], dtype=float32)
    """
    return _along_many(_FFTN, x, s, axes, norm, out)


@op
def ifftn(
    x: Readable,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fftn`, whose arguments it takes.

    >>> gh.fft.ifftn(gh.asarray([[10, -2], [-4, 0]], "complex64")).real.numpy()
    array([[1., 2.],
           [3., 4.]], dtype=float32)
    """
    return _along_many(_IFFTN, x, s, axes, norm, out)


@op
def rfft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the first `n // 2 + 1` elements of a real array's `fft`. The others mirror them.

    >>> gh.fft.rfft(gh.asarray([4, 3, 2, 1], "float32")).real.numpy()
    array([10.,  2.,  2.], dtype=float32)
    """
    return _along_one(_RFFT, x, n, axis, norm, out)


@op
def irfft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the real inverse of `rfft`, of length `n`.

    That defaults to the even length that fits `x`, so give it for an odd one. The imaginary parts
    that a real array's spectrum cannot have, at 0 and at half of an even `n`, are ignored.

    >>> gh.fft.irfft(gh.asarray([10, -2 + 2j, -2], "complex64")).numpy()
    array([1., 2., 3., 4.], dtype=float32)
    """
    return _along_one(_IRFFT, x, n, axis, norm, out)


@op
def rfftn(
    x: Readable,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return a real array's `fftn`, with the last of `axes` halved as by `rfft`.

    >>> gh.fft.rfftn(gh.ones((4, 6), "float32")).shape
    (4, 4)
    """
    return _along_many(_RFFTN, x, s, axes, norm, out)


@op
def irfftn(
    x: Readable,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the real inverse of `rfftn`. `s` has the result's lengths, as `n` has for `irfft`.

    >>> gh.fft.irfftn(gh.asarray([[10, -2], [-4, 0]], "complex64")).numpy()
    array([[1., 2.],
           [3., 4.]], dtype=float32)
    """
    return _along_many(_IRFFTN, x, s, axes, norm, out)


@op
def hfft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the real spectrum of a Hermitian signal, given its first half. `n` is as for `irfft`.

    >>> gh.fft.hfft(gh.asarray([1, 2j, 3], "complex64")).numpy()
    array([ 4.,  2.,  4., -6.], dtype=float32)
    """
    return _along_one(_HFFT, x, n, axis, norm, out)


@op
def ihfft(
    x: Readable,
    /,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = "backward",
    out: Array | None = None,
) -> Array:
    """Return the first half of the Hermitian signal that has a real spectrum: `hfft`'s inverse.

    >>> gh.fft.ihfft(gh.asarray([4, 2, 4, -6], "float32"))[1].item().imag
    2.0
    """
    return _along_one(_IHFFT, x, n, axis, norm, out)
