"""Checking the arguments that users give a kernel, and turning them into a launch's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gpuhal.dispatch import operands
from gpuhal.dispatch.scalars import converted, needed_now
from gpuhal.kernels.program import Program
from gpuhal.kernels.signature import Parameter
from gpuhal.runtime import dtypes, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType
from gpuhal.runtime.view import DeviceArray, View, allocate


def checked(program: Program, arguments: Sequence[Any]) -> list[Any]:
    """Return each argument as a view, a host array or a NumPy scalar, of the right dtype."""
    values: list[Any] = []
    for parameter, value in zip(program.signature.parameters, arguments, strict=True):
        what, dtype = f"{program.signature.name}: {parameter.name}", program.dtype_of(parameter)
        if parameter.pointer:
            values.append(_array(parameter, needed_now(value), dtype, what))
        elif parameter.length:
            table = _host_values(needed_now(value), dtype, what)
            if table.shape != (length := program.length_of(parameter),):
                raise ValueError(f"{what}: expected {length} values, got shape {table.shape}")
            values.append(table)
        else:
            values.append(converted(value, partial(dtypes.scalar, dtype=dtype, what=what)))
    return values


def bind(
    context: Context, program: Program, arguments: Sequence[object]
) -> tuple[list[View], list[object]]:
    """Return the views and the scalars of a launch. Host data is uploaded."""
    pairs = list(zip(program.signature.parameters, checked(program, arguments), strict=True))
    written = [value for parameter, value in pairs if parameter.written]
    for a, b in operands.overlapping(written):
        if (written[a].offset, written[a].strides) != (written[b].offset, written[b].strides):
            raise ValueError(
                f"{program.signature.name}: two arrays that it may write overlap in part, so "
                "threads would race; if one is only read, declare it const"
            )
    views: list[View] = []
    scalars: list[object] = []
    for parameter, value in pairs:
        if not parameter.pointer:
            whole = value.dtype.kind in "iu" and not parameter.length
            scalars.append(converted(value, int) if whole else value.tobytes())
        elif not isinstance(value, View):
            views.append(transfer.from_host(context, value, program.dtype_of(parameter)))
        elif not parameter.written and any(map(value.overlaps, written)):
            views.append(_private_copy(value))
        else:
            views.append(value)
    return views, scalars


def _array(parameter: Parameter, value: object, dtype: DType, what: str) -> Any:
    if parameter.written:
        view = operands.writable(value, what)
    elif isinstance(value, DeviceArray):
        view = value._view
    else:
        return _host_values(value, dtype, what)
    if view.dtype is not dtype:
        raise TypeError(f"{what}: expected {dtype}, got an array of {view.dtype}")
    if not view.contiguous and "HAL_STRIDED" not in parameter.qualifiers:
        raise ValueError(
            f"{what} is not contiguous (shape {view.shape}, strides {view.strides}); pass "
            "ops.snapshot of it, or mark the parameter HAL_STRIDED and follow its strides"
        )
    return view


def _host_values(value: object, dtype: DType, what: str) -> dtypes.HostArray:
    """NumPy's arrays must have the dtype already. Python's numbers take it, if they fit."""
    if isinstance(value, DeviceArray):
        raise TypeError(f"{what} is passed by value, so it cannot be a gh.Array")
    if isinstance(value, list | tuple) or type(value) in PYTHON_SCALARS:
        return dtypes.weak_array(value, dtype, what)
    host = dtypes.host_array(value, what)
    if dtypes.supported(host.dtype, what) is not dtype:
        raise TypeError(f"{what}: expected {dtype}, got an array of {host.dtype}")
    return host.astype(dtype, copy=False)


def _private_copy(view: View) -> View:
    whole = view.span_bytes()
    copy = allocate(view.context, whole.shape, whole.dtype)
    view.context.queue().copy(copy, whole)
    return copy.arranged(view.shape, view.strides, view.offset - whole.offset, view.dtype)
