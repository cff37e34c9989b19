"""`numpy.fft`, with NumPy's signatures. Host arrays and lists go to the current device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.operands import Readable
from gpuhal.numpy.results import stored
from gpuhal.ops.fft import frequencies, transforms
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.selection import DeviceLike

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Transform = Callable[..., Array]
_Lengths = Sequence[int | None] | None
_Axes = Sequence[int] | None


def _call(
    ours: _Transform, a: Readable, norm: str | None, out: Array | None, **where: Any
) -> Array:
    """Call a transform. NumPy's `out` may have any dtype that the result casts to."""
    name = ours.__name__
    x, norm = on_common_device(name, a, out), "backward" if norm is None else norm
    is_real = name in ("irfft", "irfftn", "hfft")
    if isinstance(out, Array) and dtypes.is_inexact(x.dtype):
        real = dtypes.real_of(dtypes.wide(x.dtype))
        if out.dtype == (real if is_real else dtypes.complex_of(real)):
            return ours(x, norm=norm, out=out, **where)
    return stored(name, ours(x, norm=norm, **where), out)


def _call_many(
    ours: _Transform, a: Readable, s: _Lengths, axes: _Axes, norm: str | None, out: Array | None
) -> Array:
    """Call a transform of several axes. Unlike the standard, NumPy lets them repeat."""
    name = ours.__name__
    x = on_common_device(name, a, out)
    if axes is None:
        axes = range(x.ndim) if s is None else range(-len(s), 0)
    along = [layout.checked_axis(axis, x.ndim, f"{name}: axes") for axis in axes]
    given = [None] * len(along) if s is None else list(s)
    if len(given) != len(along):
        raise ValueError(f"{name}: s has {len(given)} lengths for {len(along)} axes")
    extents = [x.shape[axis] for axis in along]
    sizes = [extent if n in (None, -1) else n for n, extent in zip(given, extents, strict=True)]
    if name == "irfftn" and along and given[-1] is None:
        sizes[-1] = 2 * (extents[-1] - 1)
    if len(set(along)) == len(along):
        return _call(ours, x, norm, out, s=tuple(sizes), axes=tuple(along))

    each = transforms.ifft if name.startswith("i") else transforms.fft
    steps = [(each, n, axis) for n, axis in zip(sizes, along, strict=True)]
    steps[-1] = getattr(transforms, name.removesuffix("n")), sizes[-1], along[-1]
    for step, n, axis in steps if name == "irfftn" else reversed(steps):
        x = _call(step, x, norm, None, n=n, axis=axis)
    return stored(name, x, out)


def _rolled(shift: _Transform, x: Readable, axes: Any) -> Array:
    """Shift along axes that may repeat, one after another."""
    array = on_common_device(shift.__name__, x)
    if not np.iterable(axes):
        return shift(array, axes=axes)
    along = [layout.checked_axis(axis, array.ndim, f"{shift.__name__}: axes") for axis in axes]
    for group in [along] if len(set(along)) == len(along) else [[axis] for axis in along]:
        array = shift(array, axes=tuple(group))
    return array


def fft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the discrete Fourier transform along an axis.

    >>> np.fft.fft(gh.ones(4, "float32")).shape
    (4,)
    """
    return _call(transforms.fft, a, norm, out, n=n, axis=axis)


def ifft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fft`.

    >>> np.fft.ifft(gh.ones(4, "float32")).shape
    (4,)
    """
    return _call(transforms.ifft, a, norm, out, n=n, axis=axis)


def rfft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the first half of a real array's `fft`.

    >>> np.fft.rfft(gh.ones(4, "float32")).shape
    (3,)
    """
    return _call(transforms.rfft, a, norm, out, n=n, axis=axis)


def irfft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the real inverse of `rfft`, of length `n`.

    >>> np.fft.irfft(gh.ones(4, "float32")).shape
    (6,)
    """
    return _call(transforms.irfft, a, norm, out, n=n, axis=axis)


def hfft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the real spectrum of a Hermitian signal, given its first half.

    >>> np.fft.hfft(gh.ones(4, "float32")).shape
    (6,)
    """
    return _call(transforms.hfft, a, norm, out, n=n, axis=axis)


def ihfft(
    a: Readable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `hfft`.

    >>> np.fft.ihfft(gh.ones(4, "float32")).shape
    (3,)
    """
    return _call(transforms.ihfft, a, norm, out, n=n, axis=axis)


def fftn(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the discrete Fourier transform along several axes.

    >>> np.fft.fftn(gh.ones((2, 4), "float32")).shape
    (2, 4)
    """
    return _call_many(transforms.fftn, a, s, axes, norm, out)


def fft2(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = (-2, -1),
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Do as `fftn` does, by default along the last two axes.

    >>> np.fft.fft2(gh.ones((2, 4), "float32")).shape
    (2, 4)
    """
    return _call_many(transforms.fftn, a, s, axes, norm, out)


def ifftn(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the inverse of `fftn`.

    >>> np.fft.ifftn(gh.ones((2, 4), "float32")).shape
    (2, 4)
    """
    return _call_many(transforms.ifftn, a, s, axes, norm, out)


def ifft2(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = (-2, -1),
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Do as `ifftn` does, by default along the last two axes.

    >>> np.fft.ifft2(gh.ones((2, 4), "float32")).shape
    (2, 4)
    """
    return _call_many(transforms.ifftn, a, s, axes, norm, out)


def rfftn(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return a real array's `fftn`, with the last of `axes` halved.

    >>> np.fft.rfftn(gh.ones((2, 4), "float32")).shape
    (2, 3)
    """
    return _call_many(transforms.rfftn, a, s, axes, norm, out)


def rfft2(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = (-2, -1),
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Do as `rfftn` does, by default along the last two axes.

    >>> np.fft.rfft2(gh.ones((2, 4), "float32")).shape
    (2, 3)
    """
    return _call_many(transforms.rfftn, a, s, axes, norm, out)


def irfftn(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Return the real inverse of `rfftn`.

    >>> np.fft.irfftn(gh.ones((2, 4), "float32")).shape
    (2, 6)
    """
    return _call_many(transforms.irfftn, a, s, axes, norm, out)


def irfft2(
    a: Readable,
    s: _Lengths = None,
    axes: _Axes = (-2, -1),
    norm: str | None = None,
    out: Array | None = None,
) -> Array:
    """Do as `irfftn` does, by default along the last two axes.

    >>> np.fft.irfft2(gh.ones((2, 4), "float32")).shape
    (2, 6)
    """
    return _call_many(transforms.irfftn, a, s, axes, norm, out)


def fftfreq(n: int, d: float = 1.0, device: DeviceLike = None) -> Array:
    """Return the frequencies of the `fft` of `n` samples that lie `d` apart.

    >>> from gpuhal.numpy.fft import fftfreq
    >>> fftfreq(4).tolist()
    [0.0, 0.25, -0.5, -0.25]
    """
    return frequencies.fftfreq(n, d=d, device=device)


def rfftfreq(n: int, d: float = 1.0, device: DeviceLike = None) -> Array:
    """Return the frequencies of the `rfft` of `n` samples that lie `d` apart.

    >>> from gpuhal.numpy.fft import rfftfreq
    >>> rfftfreq(4).tolist()
    [0.0, 0.25, 0.5]
    """
    return frequencies.rfftfreq(n, d=d, device=device)


def fftshift(x: Readable, axes: int | _Axes = None) -> Array:
    """Roll a spectrum so that its frequencies rise.

    >>> np.fft.fftshift(gh.asarray([0, 1, -1])).tolist()
    [-1, 0, 1]
    """
    return _rolled(frequencies.fftshift, x, axes)


def ifftshift(x: Readable, axes: int | _Axes = None) -> Array:
    """Undo `fftshift`.

    >>> np.fft.ifftshift(gh.asarray([-1, 0, 1])).tolist()
    [0, 1, -1]
    """
    return _rolled(frequencies.ifftshift, x, axes)
