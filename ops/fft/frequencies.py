"""The frequencies of a spectrum's elements, and their order."""

from collections.abc import Sequence
from numbers import Real

from numpy.typing import DTypeLike

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.shaping.joining import roll
from gpuhal.ops.shaping.ranges import arange
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.selection import DeviceLike


def _frequencies(
    name: str, n: int, d: float, dtype: DTypeLike | None, device: DeviceLike, *, halved: bool
) -> Array:
    n = layout.integer(n, f"{name}: n")
    if not isinstance(d, Real):
        raise TypeError(f"{name}: d must be a real number, got {type(d).__name__}")
    if n < 1 or d == 0:
        raise ValueError(f"{name}: n must be at least 1 and d not 0, got {n} and {d}")
    kind = dtypes.FLOAT64 if dtype is None else dtypes.supported(dtype, f"{name}: dtype")
    dtypes.require_among(dtypes.of_kinds("f"), kind, f"{name}: dtype")
    if halved:
        cycles = arange(n // 2 + 1, device=device)
    else:
        cycles = roll(arange(-(n // 2), n - n // 2, device=device), -(n // 2))
    return (cycles.astype(dtypes.wide(kind)) * (1 / (n * float(d)))).astype(kind, copy=False)


@unscheduled_op
def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return the frequency of each element of the `fft` of `n` samples that lie `d` apart.

    >>> gh.fft.fftfreq(4, d=0.5, dtype="float32").numpy()
    array([ 0. ,  0.5, -1. , -0.5], dtype=float32)
    """
    return _frequencies("fftfreq", n, d, dtype, device, halved=False)


@unscheduled_op
def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """Return the frequency of each element of the `rfft` of `n` samples that lie `d` apart.

    >>> gh.fft.rfftfreq(4, d=0.5, dtype="float32").numpy()
    array([0. , 0.5, 1. ], dtype=float32)
    """
    return _frequencies("rfftfreq", n, d, dtype, device, halved=True)


def _shifted(
    name: str, x: Readable, axes: int | Sequence[int] | None, sign: int, out: Array | None
) -> Array:
    array = on_common_device(name, x, out)
    given = range(array.ndim) if axes is None else axes
    checked = layout.checked_axes(given, array.ndim, f"{name}: axes")
    if not checked:
        return roll(array, 0, out=out)
    return roll(array, [sign * (array.shape[k] // 2) for k in checked], axis=checked, out=out)


@op
def fftshift(
    x: Readable, /, *, axes: int | Sequence[int] | None = None, out: Array | None = None
) -> Array:
    """Roll a spectrum so that its frequencies rise, along `axes` or all axes.

    >>> gh.fft.fftshift(gh.asarray([0, 1, 2, -2, -1])).numpy()
    array([-2, -1,  0,  1,  2])
    """
    return _shifted("fftshift", x, axes, 1, out)


@op
def ifftshift(
    x: Readable, /, *, axes: int | Sequence[int] | None = None, out: Array | None = None
) -> Array:
    """Undo `fftshift`.

    >>> gh.fft.ifftshift(gh.asarray([-2, -1, 0, 1, 2])).numpy()
    array([ 0,  1,  2, -2, -1])
    """
    return _shifted("ifftshift", x, axes, -1, out)
