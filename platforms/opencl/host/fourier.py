"""Fourier transforms by SciPy, where that is installed.

SciPy has no `out=`, but it transforms a complex array in place. So a complex result is computed in
the device's memory, and only a transform to or from real numbers makes an array on the host.
"""

from importlib import import_module
from math import isclose, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuhal.hal import Library

_NAME = "SciPy"
_LEAST_SIZE_TO_SHARE = 2**15  # a smaller array is done before another thread has woken


def find(name: str, dtype: np.dtype[Any]) -> Library:
    try:
        import_module("scipy.fft")
    except ImportError as error:
        return Library(_NAME, f"It cannot be imported ({error}). Install scipy from PyPI.")
    return Library(_NAME)


def fft(
    y: NDArray[Any], x: NDArray[Any], axes: tuple[int, ...], inverse: bool, scale: float, cores: int
) -> None:
    scipy = import_module("scipy.fft")
    lengths = [(x if x.dtype.kind == "f" else y).shape[axis] for axis in axes]
    norm, remaining = _norm_for(scale, prod(lengths), inverse)
    if x.dtype.kind == "f":
        transform = scipy.ihfftn if inverse else scipy.rfftn
    elif y.dtype.kind == "f":
        transform = scipy.irfftn if inverse else scipy.hfftn
    else:
        transform = scipy.ifftn if inverse else scipy.fftn
        y[...] = x
        x = y
    workers = cores if x.size >= _LEAST_SIZE_TO_SHARE else 1
    with scipy.set_backend("scipy", only=True):  # the program may have chosen another for itself
        result = transform(x, lengths, axes, norm, overwrite_x=x is y, workers=workers)
    if not np.may_share_memory(result, y):
        y[...] = result
    if remaining != 1:
        for part in (y.real, y.imag) if y.dtype.kind == "c" else (y,):
            part *= remaining  # a complex product would turn an infinity into NaN


def _norm_for(scale: float, size: int, inverse: bool) -> tuple[str, float]:
    """Return the `norm` with which SciPy applies a scale, and the factor that is then left."""
    unscaled, divided = ("forward", "backward") if inverse else ("backward", "forward")
    for norm, factor in (divided, 1 / size), ("ortho", size**-0.5):
        if isclose(scale, factor, rel_tol=1e-15):
            return norm, 1
    return unscaled, scale
