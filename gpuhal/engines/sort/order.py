"""NumPy's order of each dtype, in the terms of order.h."""

from functools import cache
from pathlib import Path

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.expressions.nodes import Expression
from gpuhal.expressions.rows import Row
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import COMPLEX64, UINT32, UINT64, DType
from gpuhal.runtime.view import View, allocate

DIGITS = 256
"""How many values a digit of the radix sorts has: each pass takes one byte of the ordinals."""

_HEADERS = [(Path(__file__).with_name("complex.h"),)]
_HIGH, _LOW = (
    Row(word, "T re, T im", f"(T)complex_ordinal(re, im, HAL_BITS(T), {high})", headers=_HEADERS)
    for word, high in (("high", 1), ("low", 0))
)


def _infinity(dtype: DType) -> int:
    return int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}"))


@cache
def table(dtype: DType, descending: bool = False) -> bytes:
    """Return the `Order` of a real dtype. That of a complex one is for its `ordinals`."""
    bits = min(8 * dtype.itemsize, 64)
    top, every = 1 << bits - 1, (1 << bits) - 1
    sign, limit = (top, _infinity(dtype)) if dtypes.is_float(dtype) else (0, every)
    flip = top * (dtypes.like(dtype).kind in "if") ^ every * descending
    return np.array([sign, limit, flip], UINT64).tobytes()


@cache
def last_number(dtype: DType) -> int:
    """Return the greatest ordinal that is no NaN's; for complex128, the high word of that."""
    if not dtypes.is_inexact(dtype):
        return 2**64 - 1
    part = dtypes.real_of(dtype)
    last = 1 << 8 * part.itemsize - 1 | _infinity(part)
    return last << 32 | 2**32 - 1 if dtype is COMPLEX64 else last


def words(x: View) -> tuple[View, View]:
    """Return the first and the second half of each element, as unsigned integers."""
    size = x.dtype.itemsize // 2
    unit = UINT32 if size == 4 else UINT64
    return x.arranged(x.shape, x.strides, 0, unit), x.arranged(x.shape, x.strides, size, unit)


def ordinals(x: View) -> View:
    """Return contiguous keys that `table` orders as NumPy orders `x`.

    A real array is its own keys. A complex one's are unsigned numbers of its width.
    """
    if x.dtype.kind != "c":
        return elementwise.contiguous(x)
    keys = allocate(x.context, x.shape, x.dtype)
    low, high = words(keys)
    elementwise.run("complex_ordinals", _ordinal_words, (high, low), words(x))
    return keys


def _ordinal_words(re: Expression, im: Expression) -> tuple[Expression, Expression]:
    return _HIGH(re, im), _LOW(re, im)
