"""Taking in what users pass from the host: arrays, nested lists and numbers."""

from typing import Any

import numpy as np

from gpuhal.hal.sharing import DL_CPU
from gpuhal.runtime import dlpack, dtypes, ranges
from gpuhal.runtime.dtypes import (
    PYTHON_SCALARS,
    DType,
    HostArray,
    holding_extension,
    scalar,
    supported,
)

_MOST_NESTED = 64  # NumPy allows no more axes


def host_array(value: object, what: str, *, widens: bool = False) -> HostArray:
    """Return host data as a NumPy array of a supported dtype, in any byte order and layout.

    A caller that is about to cast it `widens` a dtype that we lack, such as a float of 8 bits.
    """
    if type(value) is not np.ndarray:
        if value is None:
            raise TypeError(f"{what}: expected an array or a number, got None")
        if hasattr(value, "base_data"):  # NumPy would walk it, an element at a time
            raise TypeError(f"{what}: a PyOpenCL array must go through gh.interop.from_native")
        if _has_mask(value, what):
            raise TypeError(f"{what}: masked arrays are not supported; use .filled() first")
        value = _converted(value, what)
    if widens and (wider := holding_extension(value.dtype)):
        ranges.wait_for_work_on(value)
        value = value.astype(wider)
    supported(value.dtype, what)
    ranges.wait_for_work_on(value)
    return value


def _converted(value: object, what: str) -> HostArray:
    if isinstance(value, list | tuple) and ranges.any_shared():
        _wait_for_items(value, what)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None
    except TypeError:  # PyTorch hands over bfloat16 only by DLPack
        exporter: Any = value
        if not hasattr(value, "__dlpack__") or exporter.__dlpack_device__()[0] != DL_CPU:
            raise
        return dlpack.as_numpy(dlpack.read(exporter.__dlpack__(), what))


def _wait_for_items(items: list[Any] | tuple[Any, ...], what: str) -> None:
    """Wait for our work on the host arrays in nested lists, which NumPy is about to copy."""
    if not set(map(type, items)).issubset(PYTHON_SCALARS):
        for each in items:
            if isinstance(each, list | tuple):
                _wait_for_items(each, what)
            elif not isinstance(each, (*PYTHON_SCALARS, np.generic)):
                ranges.wait_for_work_on(_converted(each, what))


def distinct(host: HostArray) -> HostArray:
    """Return a host array with an extent of 1 along each axis on which a broadcast repeats it."""
    if all(host.strides):
        return host
    return host[tuple(slice(None if stride else 1) for stride in host.strides)]


def as_dtype(host: HostArray, dtype: DType) -> HostArray:
    """Return a host array in a dtype. A broadcast stays one, since it may be too large to store."""
    if host.dtype is dtype or (stored := distinct(host)) is host:
        return host.astype(dtype, copy=False)
    return np.broadcast_to(stored.astype(dtype, copy=False), host.shape)


def _has_mask(value: object, what: str, depth: int = 0) -> bool:
    """Find a masked array, in nested lists too, where NumPy would drop its mask silently."""
    if isinstance(value, list | tuple):
        if depth >= _MOST_NESTED:
            raise ValueError(f"{what}: lists are nested above the limit of {_MOST_NESTED} deep")
        return not set(map(type, value)).issubset(PYTHON_SCALARS) and any(
            _has_mask(each, what, depth + 1) for each in value
        )
    return isinstance(value, np.ndarray) and hasattr(value, "filled") and hasattr(value, "mask")


def weak_array(values: object, dtype: DType, what: str) -> HostArray:
    """Return nested lists of numbers as `dtype`, by the rules for a lone scalar."""
    if _has_mask(values, what):
        host_array(values, what)
    natural = _converted(values, what)
    if natural.dtype.kind == "O" or (dtypes.is_float(natural.dtype) and dtype.kind in "iu"):
        # NumPy may have made objects or floats of large integers, so look at each one as it was.
        each = [scalar(value, dtype, what) for value in np.asarray(values, object).flat]
        return np.array(each, dtype).reshape(natural.shape)
    supported(natural.dtype, what)
    if natural.size:
        scalar(natural.flat[0], dtype, what)
        for part in (natural.real, natural.imag) if natural.dtype.kind == "c" else (natural,):
            finite = part[np.isfinite(part)]
            if finite.size:
                scalar(finite.min(), dtype, what)
                scalar(finite.max(), dtype, what)
    return natural.astype(dtype, copy=False)
