"""Functions of dtypes, which are NumPy's own objects and follow its rules."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import asarray
from gpuhal.arrays.operators import Operators
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType
from gpuhal.runtime.selection import DeviceLike

Kind = DType | str | tuple[DType | str, ...]


@dataclass(frozen=True)
class FloatInfo:
    """What `finfo` returns."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    """What `iinfo` returns."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: Any, what: str) -> DType:
    has_one = isinstance(value, Array | np.ndarray | np.generic)
    return dtypes.supported(value.dtype if has_one else value, what)


@unscheduled_op
def astype(
    x: Readable, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Array:
    """Return `x.astype(dtype, copy=copy)`, moved to `device` if one is given.

    >>> gh.astype(gh.asarray([1.5]), gh.int64).numpy()
    array([1])
    """
    source: Any = x if isinstance(x, Operators) else asarray(x)  # `gh.fuse` traces the method
    cast: Array = source.astype(dtype, copy=copy)
    return cast if device is None else cast.to_device(device)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Say whether a cast is safe, by NumPy's rule.

    >>> gh.can_cast(gh.int8, gh.float32), gh.can_cast(gh.int8, gh.uint64)
    (True, False)
    """
    return np.can_cast(_dtype_of(from_, "can_cast: from_"), dtypes.supported(to, "can_cast: to"))


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """Return a float or complex dtype's `bits`, `eps`, `max`, `min`, `smallest_normal`, `dtype`.

    >>> gh.finfo(gh.float16).max
    65504.0
    """
    dtype = _dtype_of(type, "finfo")
    if not dtypes.is_inexact(dtype):
        raise ValueError(f"finfo: {dtype} is not a float or complex dtype")
    part, most = dtypes.real_of(dtype), dtypes.largest(dtype)
    normal = 2.0 ** (2 - math.frexp(most)[1])
    return FloatInfo(8 * part.itemsize, dtypes.epsilon(dtype), most, -most, normal, part)


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """Return an integer dtype's `bits`, `max`, `min` and `dtype`.

    >>> gh.iinfo(gh.int8).min
    -128
    """
    dtype = _dtype_of(type, "iinfo")
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Say whether a dtype is of a kind, such as `"integral"`, or of any in a tuple.

    >>> gh.isdtype(gh.float32, ("bool", "real floating"))
    True
    """
    given = dtypes.supported(dtype, "isdtype: dtype")

    def matches(each: Any) -> bool:
        if isinstance(each, str):
            return np.isdtype(dtypes.like(given), each)  # type: ignore[arg-type, unused-ignore]
        return given is dtypes.supported(each, "isdtype: kind")

    return any(list(map(matches, kind if isinstance(kind, tuple) else (kind,))))  # check them all


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """Return the dtype that arrays, dtypes and weak Python scalars promote to.

    >>> gh.result_type(gh.int8, gh.uint8, 1)
    dtype('int16')
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type: give at least one array or dtype")
    kinds: list[Any] = [
        each if type(each) in PYTHON_SCALARS else _dtype_of(each, "result_type")
        for each in arrays_and_dtypes
    ]
    return dtypes.supported(np.result_type(*kinds), "result_type")
