"""Checking the arguments that users give a kernel, and turning them into a launch's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuhal.dispatch import operands
from gpuhal.dispatch.scalars import converted, needed_now, unwrapped
from gpuhal.kernels.local_memory import LocalMemory, laid_out
from gpuhal.kernels.program import Program
from gpuhal.kernels.signature import Parameter
from gpuhal.kernels.user.definition import Call, Definition
from gpuhal.runtime import dtypes, host_data, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import FLOAT32, PYTHON_SCALARS, TRAITS, DType
from gpuhal.runtime.view import DeviceArray, View, allocate

# How much an argument says about a type variable.
_PYTHON_NUMBER, _TYPED_SCALAR, _HOST_ARRAY, _DEVICE_ARRAY = range(4)


def classify(kernel: Definition, arguments: Sequence[object]) -> Call:
    """Return what the arguments decide. A type variable follows its most telling argument."""
    parameters = kernel.parameters
    if len(arguments) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise TypeError(
            f"{kernel.name}: expected {len(parameters)} arguments ({names}), got {len(arguments)}"
        )
    found: dict[str, tuple[int, DType]] = {}
    absent, on_device = [], []
    for parameter, value in zip(parameters, map(unwrapped, arguments), strict=True):
        is_open = parameter.generic and parameter.type not in kernel.defines
        known = found.get(parameter.type)
        what = f"{kernel.name}: {parameter.name}"
        if parameter.is_local != isinstance(value, LocalMemory):
            raise TypeError(
                f"{what} is local memory, so it takes gh.LocalMemory(bytes)"
                if parameter.is_local
                else f"{what} is no pointer to local memory, so it cannot take {value}"
            )
        if parameter.is_local:
            weight, dtype = -1, FLOAT32
        elif value is None and parameter.pointer:
            absent.append(parameter.name)
            weight, dtype = -1, FLOAT32
        elif isinstance(value, DeviceArray):
            weight, dtype = _DEVICE_ARRAY if parameter.pointer else _TYPED_SCALAR, value._view.dtype
            if not (parameter.pointer or parameter.length or parameter.is_struct):
                on_device.append((parameter.name, dtype))
        elif is_open and not (known and known[0] == _DEVICE_ARRAY):
            is_array = isinstance(value, np.ndarray)
            weight = _HOST_ARRAY if is_array else int(isinstance(value, np.generic))
            dtype = dtypes.supported(host_data.host_array(value, what).dtype, what)
        else:
            continue
        if is_open and (known is None or weight > known[0]):
            found[parameter.type] = weight, dtype
        elif known and weight == known[0] == _PYTHON_NUMBER:
            found[parameter.type] = weight, dtypes.supported(np.result_type(known[1], dtype), what)
    types = tuple((name, dtype) for name, (_, dtype) in found.items())
    return Call(types, tuple(absent), tuple(on_device))


def checked(kernel: Definition, call: Call, arguments: Sequence[Any]) -> list[Any]:
    """Return each argument as a view, a host array, a NumPy scalar or None.

    Each has its parameter's dtype, but for a scalar on the device, which the kernel converts.
    """
    values: list[Any] = []
    for parameter, value in zip(kernel.parameters, arguments, strict=True):
        what = f"{kernel.name}: {parameter.name}"
        if parameter.is_struct:
            values.append(kernel.struct_of(parameter, call).checked(unwrapped(value), what))
            continue
        dtype = kernel.dtype_of(parameter, call)
        if parameter.is_local:
            values.append(value)
        elif parameter.pointer and value is None:
            if kernel.needs(parameter.name):
                raise TypeError(
                    f"{what} is None, and the kernel uses it with no test; if it is optional, "
                    f"put its uses under `if ({parameter.name})`"
                )
            values.append(None)
        elif parameter.pointer:
            values.append(_array(parameter, needed_now(value), dtype, what))
        elif parameter.length:
            length = kernel.program(call).length_of(parameter)
            table = _host_values(_lanes(needed_now(value), length), dtype, what)
            if table.shape != (length,):
                raise ValueError(f"{what}: expected {length} values, got shape {table.shape}")
            values.append(table)
        elif isinstance(value, DeviceArray):
            values.append(_scalar_on_device(value._view, dtype, what))
        else:
            values.append(converted(value, partial(dtypes.scalar, dtype=dtype, what=what)))
    return values


def flattened(kernel: Definition, call: Call, values: Sequence[Any]) -> list[Any]:
    """Return the `checked` values in the order of the parameters of the call's program."""
    flat: list[Any] = []
    for parameter, value in zip(kernel.parameters, values, strict=True):
        if parameter.is_struct:
            flat += kernel.struct_of(parameter, call).scalars(value)
        elif value is not None:
            flat.append(value)
    return flat


def bind(
    context: Context, program: Program, values: Sequence[Any]
) -> tuple[list[View], list[object], int]:
    """Return the views, the scalars and the bytes of local memory for `flattened` values.

    Host data is uploaded.
    """
    pairs = list(zip(program.signature.parameters, values, strict=False))  # gpuhal's own are last
    written = [value for parameter, value in pairs if parameter.written]
    for a, b in operands.overlapping(written):
        if (written[a].offset, written[a].strides) != (written[b].offset, written[b].strides):
            raise ValueError(
                f"{program.signature.name}: two arrays that it may write overlap in part, so "
                "threads would race; if one is only read, declare it const"
            )
    views: list[View] = []
    scalars: list[object] = []
    offsets, local_bytes = laid_out(pairs)
    for parameter, value in pairs:
        if parameter.is_local:
            scalars.append(offsets[parameter.name])
        elif not parameter.pointer:
            whole = value.dtype.kind in "iu" and not parameter.length
            scalars.append(converted(value, int) if whole else value.tobytes())
        elif not isinstance(value, View):
            views.append(transfer.from_host(context, value, program.dtype_of(parameter)))
        elif not parameter.written and any(map(value.overlaps, written)):
            views.append(private_copy(value))
        else:
            views.append(value)
    return views, scalars, local_bytes


def out_of_range(kernel: Definition, call: Call, code: int, value: int) -> Exception:
    """Describe the report of a scalar on the device that does not fit its parameter."""
    parameter = kernel.parameters[code - 1]
    if dict(call.on_device)[parameter.name].kind == "u":
        value %= 2**64
    dtype = kernel.dtype_of(parameter, call)
    return dtypes.RangeError(
        f"{kernel.name}: {parameter.name}: {value} is out of range for {dtype}"
    )


def _scalar_on_device(view: View, dtype: DType, what: str) -> View:
    if view.shape:
        raise TypeError(f"{what}: expected a scalar, got an array of shape {view.shape}")
    if TRAITS[view.dtype].numbers[-1] not in TRAITS[dtype].numbers:  # it is of a higher kind
        raise TypeError(f"{what}: cannot use an array of {view.dtype} as {dtype}")
    return view


def _array(parameter: Parameter, value: object, dtype: DType, what: str) -> Any:
    storage = parameter.storage
    is_record = storage and not storage.element
    if parameter.written:
        view = operands.writable(value, what)
    elif isinstance(value, DeviceArray):
        view = value._view
    else:
        if is_record and isinstance(value, np.ndarray | np.void):
            value = np.frombuffer(_plain_bytes(value, what), dtype)
        host = _host_values(value, dtype, what)
        _require_whole(parameter, host.nbytes, what)
        return host
    is_pair = storage and storage.lanes == 2 and view.dtype.kind == "c"
    if not is_record and (np.finfo(view.dtype).dtype if is_pair else view.dtype) != dtype:
        raise TypeError(f"{what}: expected {dtype}, got an array of {view.dtype}")
    require_aligned(parameter, view, what)
    if view.contiguous:
        _require_whole(parameter, view.nbytes, what)
    if not view.contiguous and "HAL_STRIDED" not in parameter.qualifiers:
        raise ValueError(
            f"{what} is not contiguous (shape {view.shape}, strides {view.strides}); pass "
            "ops.snapshot of it, or mark the parameter HAL_STRIDED and follow its strides"
        )
    return view


def require_aligned(parameter: Parameter, view: View, what: str) -> None:
    """Refuse a view that does not start where a vector or a struct may."""
    if (storage := parameter.storage) and view.offset % storage.alignment and view.nbytes:
        raise ValueError(
            f"{what} starts at byte {view.offset} of its memory, and a {storage.name} must lie "
            f"at a multiple of {storage.alignment}; pass ops.snapshot of it"
        )


def _require_whole(parameter: Parameter, nbytes: int, what: str) -> None:
    if (storage := parameter.storage) and nbytes % storage.size:
        raise ValueError(
            f"{what} has {nbytes} bytes, which is no whole number of {storage.name}: each takes "
            f"{storage.size}, with any padding"
        )


def _plain_bytes(value: np.ndarray[Any, Any] | np.void, what: str) -> bytes:
    if value.dtype.hasobject or not value.dtype.isnative:
        raise TypeError(f"{what}: expected numbers in this machine's byte order, got {value.dtype}")
    return value.tobytes()


def _lanes(value: object, length: int) -> object:
    """CuPy and PyOpenCL spell a vector as a structured scalar. PyOpenCL pads one of three lanes."""
    if not (isinstance(value, np.void | np.ndarray) and value.dtype.names and value.size == 1):
        return value
    lanes = [np.asarray(value)[name].flat[0] for name in value.dtype.names]
    return np.array(lanes[:3] if (len(lanes), length) == (4, 3) else lanes)


def _host_values(value: object, dtype: DType, what: str) -> dtypes.HostArray:
    """NumPy's arrays must have the dtype already. Python's numbers take it, if they fit."""
    if isinstance(value, DeviceArray):
        raise TypeError(f"{what} is passed by value, so it cannot be a gh.Array")
    if isinstance(value, list | tuple) or type(value) in PYTHON_SCALARS:
        return host_data.weak_array(value, dtype, what)
    host = host_data.host_array(value, what)
    if dtypes.supported(host.dtype, what) is not dtype:
        raise TypeError(f"{what}: expected {dtype}, got an array of {host.dtype}")
    return host.astype(dtype, copy=False)


def private_copy(view: View) -> View:
    """Return a copy of an input, with the same strides."""
    whole = view.span_bytes()
    copy = allocate(view.context, whole.shape, whole.dtype)
    view.context.queue().copy(copy, whole)
    return copy.arranged(view.shape, view.strides, view.offset - whole.offset, view.dtype)
