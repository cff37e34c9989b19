"""Turning an op's arguments into views and scalars, with errors that name them."""

from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.engines.elementwise import Operand
from gpuhal.runtime import dtypes, layout, selection, transfer
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, HostArray
from gpuhal.runtime.view import (
    DeviceArray,
    Shape,
    View,
    allocate,
    common_context,
    writable_view,
)

Readable = Any
"""What an op reads: a `gh.Array`, a host array, a list or a scalar."""

Source = View | HostArray
"""An operand that has been checked and, if it is the host's, not yet uploaded."""


def context_for(op: str, *values: object) -> Context:
    """Return the context of the device arrays among `values`, or else the current device's."""
    return common_context(op, *values) or context_of(selection.device())


def source(value: Readable, what: str) -> Source:
    """Return an operand in its own dtype."""
    if isinstance(value, DeviceArray):
        return value._view
    host = dtypes.host_array(value, what)
    return host.astype(dtypes.supported(host.dtype, what), copy=False)


def source_like(value: Readable, dtype: DType, what: str) -> Source:
    """Return an operand to cast to `dtype`: Python's numbers if they fit, else by same_kind."""
    if type(value) in PYTHON_SCALARS:
        return np.asarray(dtypes.scalar(value, dtype, what))
    if isinstance(value, list | tuple):
        return dtypes.weak_array(value, dtype, what)
    checked = source(value, what)
    dtypes.require_same_kind(checked.dtype, dtype, what)
    return checked


def assigned(value: Readable, dtype: DType, what: str) -> Source:
    """Like `source_like`, but let the lossless `mask[0] = 1` and `counts[0] = 2.0` through."""
    if isinstance(value, np.integer | np.floating) and value.dtype != dtype:
        value = value.item()
    if type(value) in PYTHON_SCALARS and value.imag == 0:
        if dtype.kind == "b" and value in (0, 1):
            value = bool(value)
        elif dtype.kind in "iu" and isinstance(value, float) and value.is_integer():
            value = int(value)
    return source_like(value, dtype, what)


def without_leading_ones(checked: Source, rank: int) -> Source:
    """Drop the axes beyond `rank` if all have size 1, as NumPy does of an assigned value."""
    extra = len(checked.shape) - rank
    if extra <= 0 or set(checked.shape[:extra]) != {1}:
        return checked
    first: Any = (0,) * extra + (...,)
    return layout.index(checked, first) if isinstance(checked, View) else checked[first]


def dtype_of(checked: Source) -> DType:
    """Return a source's dtype, as the one object that stands for it."""
    return checked.dtype if isinstance(checked, View) else dtypes.supported(checked.dtype, "")


def promoted(op: str, **values: Readable) -> tuple[DType, list[Source]]:
    """Return the dtype that NumPy promotes named operands to, and the operands."""
    given = {
        name: value if type(value) in PYTHON_SCALARS else source(value, f"{op}: {name}")
        for name, value in values.items()
    }
    kinds = [getattr(value, "dtype", value) for value in given.values()]
    dtype = kinds[0]
    if not isinstance(dtype, np.dtype) or any(kind is not dtype for kind in kinds):
        dtype = np.result_type(*kinds)
    dtype = dtypes.supported(dtype, op)
    return dtype, [
        source_like(value, dtype, f"{op}: {name}") if type(value) in PYTHON_SCALARS else value
        for name, value in given.items()
    ]


def converted(checked: Source, dtype: DType) -> Source:
    """Return a source in `dtype`, cast where it is."""
    if isinstance(checked, View):
        return casting.converted(checked, dtype)
    return checked.astype(dtype, copy=False)


def on_device(checked: Source, context: Context, dtype: DType | None = None) -> View:
    """Return a source as a view of `dtype`, or of its own."""
    if isinstance(checked, View):
        return checked if dtype is None else casting.converted(checked, dtype)
    return transfer.from_host(context, checked, dtype_of(checked) if dtype is None else dtype)


def elementwise_operand(checked: Source, context: Context, dtype: DType) -> Operand:
    """Return a source for the elementwise engine, which casts device arrays as it reads them."""
    if isinstance(checked, View):
        if checked.dtype is dtype or context.capabilities.float64 or dtypes.needs_float64(dtype):
            return checked
        # The op itself is native here, so only the cast from float64 gets emulated.
        return casting.converted(checked, dtype) if dtypes.needs_float64(checked.dtype) else checked
    if checked.ndim:
        return transfer.from_host(context, checked, dtype)
    scalar: np.generic = checked.astype(dtype, copy=False).flat[0]
    return scalar


def output(out: object, context: Context, shape: Shape, dtype: DType, op: str) -> View:
    """Return the view behind `out=`, or a new one if that is None."""
    if out is None:
        return allocate(context, shape, dtype)
    view = writable_view(out, f"{op}: out")
    if view.dtype is not dtype:
        raise TypeError(f"{op}: out must be {dtype}, got {view.dtype}")
    if view.shape != shape:
        raise ValueError(f"{op}: out must have shape {shape}, got {view.shape}")
    return view


def integers(values: Readable, what: str) -> list[int]:
    """Return a flat list of integers that the host needs. For a device array, this waits."""
    if isinstance(values, DeviceArray):
        values = np.asarray(values)
    if isinstance(values, np.ndarray):
        values = dtypes.host_array(values, what).tolist()
    listed = values if np.iterable(values) else [values]
    return [layout.integer(value, f"{what}: each entry") for value in listed]


def choice(value: object, options: tuple[str, ...], what: str) -> None:
    """Refuse a value that is not one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, options))}, got {value!r}")
