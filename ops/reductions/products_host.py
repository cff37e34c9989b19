"""Products on the host that, like the kernels', leave the range only where their value does."""

import numpy as np

from gpuhal.runtime.dtypes import HostArray

_BLOCK = 32  # so many fractions multiply within float32's range
_FAR = 1 << 16  # an exponent beyond the range of every dtype


def running_product(x: HostArray, axis: int) -> HostArray:
    """Return the running products along an axis, in the dtype of `x`."""
    try:
        with np.errstate(over="raise", under="raise"):
            return np.multiply.accumulate(x, axis, x.dtype)
    except FloatingPointError:
        fractions, exponents = _scan(np.moveaxis(x, axis, -1))
        return np.moveaxis(_scaled(fractions, exponents.clip(-_FAR, _FAR)), -1, axis)


def product(x: HostArray, axis: int) -> HostArray:
    """Return the product along an axis that is not empty."""
    return np.asarray(running_product(x, axis).take(-1, axis))


def _scan(x: HostArray) -> tuple[HostArray, HostArray]:
    """Return the running products along the last axis, as fractions and powers of two."""
    *others, length = x.shape
    padded = np.ones((*others, length + -length % _BLOCK), x.dtype)
    padded[..., :length] = x
    blocks = padded.reshape(*others, -1, _BLOCK)
    fractions, exponents = _split(blocks)
    fractions, exponents = fractions.cumprod(-1), exponents.cumsum(-1)
    if length > _BLOCK:
        carried, shifts = _scan(fractions[..., :-1, -1])
        fractions[..., 1:, :] *= carried[..., None]
        exponents[..., 1:, :] += (shifts + exponents[..., :-1, -1].cumsum(-1))[..., None]
    fractions, rest = _split(fractions.reshape(*others, -1)[..., :length])
    return fractions, exponents.reshape(*others, -1)[..., :length] + rest


def _split(x: HostArray) -> tuple[HostArray, HostArray]:
    exponents = np.frexp(np.maximum(abs(x.real), abs(x.imag)))[1]
    return _scaled(x, -exponents), exponents


def _scaled(x: HostArray, exponents: HostArray) -> HostArray:
    scaled = x.copy()
    for part in (scaled.real, scaled.imag) if x.dtype.kind == "c" else (scaled,):
        np.ldexp(part, exponents.astype(np.intc), out=part)
    return scaled
