"""CuPy's binding of CUDA's runtime API."""
# ruff: noqa: N802, N803, N816

import struct
from ctypes import byref, c_float, c_int, c_size_t, c_void_p, create_string_buffer
from types import SimpleNamespace
from typing import Any

from cupy_backends._simulator import describe, devices_with_context, library, thread

is_hip = False

memcpyHostToDevice = 1
memcpyDeviceToHost = 2
memcpyDeviceToDevice = 3
memcpyDefault = 4
cudaMemAttachGlobal = 1
hostAllocPortable = 1
streamDefault = 0
streamNonBlocking = 1
streamCaptureModeRelaxed = 2
eventDefault = 0
eventDisableTiming = 2

# The offset and format of each field in `Properties`, in runtime/api_device.cpp.
_PROPERTIES = {
    "totalGlobalMem": (288, "N"),
    "sharedMemPerBlock": (296, "N"),
    "warpSize": (308, "i"),
    "maxThreadsPerBlock": (320, "i"),
    "maxThreadsDim": (324, "3i"),
    "maxGridSize": (336, "3i"),
    "major": (360, "i"),
    "minor": (364, "i"),
    "multiProcessorCount": (388, "i"),
    "l2CacheSize": (616, "i"),
}
_PROPERTIES_BYTES = 1472


class CUDARuntimeError(RuntimeError):
    def __init__(self, status: int) -> None:
        self.status = status
        super().__init__(describe(status))


def check_status(status: int) -> None:
    if status:
        raise CUDARuntimeError(status)


def _get(kind: type[c_int | c_void_p], function: Any, *arguments: object) -> int:
    """Call a function that returns its result through its first parameter."""
    result = kind()
    check_status(function(byref(result), *arguments))
    return result.value or 0


def driverGetVersion() -> int:
    return _get(c_int, library.hipDriverGetVersion)


def runtimeGetVersion() -> int:
    return _get(c_int, library.hipRuntimeGetVersion)


def getDeviceCount() -> int:
    return _get(c_int, library.hipGetDeviceCount)


def getDevice() -> int:
    return _get(c_int, library.hipGetDevice)


def setDevice(device: int) -> None:
    check_status(library.hipSetDevice(device))
    thread.selected_device, thread.context = device, device + 1
    devices_with_context.add(device)


def deviceSynchronize() -> None:
    check_status(library.hipDeviceSynchronize())


def pointerGetAttributes(ptr: int) -> SimpleNamespace:
    fields = create_string_buffer(16)
    check_status(library.hipPointerGetAttributes(fields, c_void_p(ptr)))
    kind, device, for_kernels = struct.unpack("iiP", fields)
    return SimpleNamespace(type=kind, device=device, devicePointer=for_kernels)


def getDeviceProperties(device: int) -> dict[str, Any]:
    fields = create_string_buffer(_PROPERTIES_BYTES)
    check_status(library.hipGetDevicePropertiesR0600(fields, device))
    properties: dict[str, Any] = {"name": fields.value}
    for name, (offset, layout) in _PROPERTIES.items():
        values = struct.unpack_from(layout, fields, offset)
        properties[name] = values if len(values) > 1 else values[0]
    return properties


def _size(size: int) -> c_size_t:
    if not 0 <= size < 2**64:
        raise OverflowError("value does not fit in size_t")
    return c_size_t(size)


def malloc(size: int) -> int:
    return _get(c_void_p, library.hipMalloc, _size(size))


def mallocManaged(size: int, flags: int = cudaMemAttachGlobal) -> int:
    return _get(c_void_p, library.hipMallocManaged, _size(size), flags)


def hostAlloc(size: int, flags: int) -> int:
    return _get(c_void_p, library.hipHostMalloc, _size(size), flags)


def free(ptr: int) -> None:
    check_status(library.hipFree(c_void_p(ptr)))


def freeHost(ptr: int) -> None:
    check_status(library.hipHostFree(c_void_p(ptr)))


def memcpyAsync(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    check_status(
        library.hipMemcpyAsync(c_void_p(dst), c_void_p(src), _size(size), kind, c_void_p(stream))
    )


def memcpy2DAsync(
    dst: int, dpitch: int, src: int, spitch: int, width: int, height: int, kind: int, stream: int
) -> None:
    ends = c_void_p(dst), _size(dpitch), c_void_p(src), _size(spitch)
    extent = _size(width), _size(height)
    check_status(library.hipMemcpy2DAsync(*ends, *extent, kind, c_void_p(stream)))


def memsetAsync(ptr: int, value: int, size: int, stream: int) -> None:
    check_status(library.hipMemsetAsync(c_void_p(ptr), value, _size(size), c_void_p(stream)))


def streamCreateWithFlags(flags: int) -> int:
    return _get(c_void_p, library.hipStreamCreateWithFlags, flags)


def streamWaitEvent(stream: int, event: int, flags: int = 0) -> None:
    check_status(library.hipStreamWaitEvent(c_void_p(stream), c_void_p(event), flags))


def streamSynchronize(stream: int) -> None:
    check_status(library.hipStreamSynchronize(c_void_p(stream)))


def streamBeginCapture(stream: int, mode: int = streamCaptureModeRelaxed) -> None:
    check_status(library.hipStreamBeginCapture(c_void_p(stream), mode))


def streamEndCapture(stream: int) -> int:
    graph = c_void_p()
    check_status(library.hipStreamEndCapture(c_void_p(stream), byref(graph)))
    return graph.value or 0


def graphInstantiate(graph: int) -> int:
    return _get(c_void_p, library.hipGraphInstantiate, c_void_p(graph), None, None, c_size_t(0))


def graphLaunch(graphExec: int, stream: int) -> None:
    check_status(library.hipGraphLaunch(c_void_p(graphExec), c_void_p(stream)))


def graphDestroy(graph: int) -> None:
    check_status(library.hipGraphDestroy(c_void_p(graph)))


def graphExecDestroy(graphExec: int) -> None:
    check_status(library.hipGraphExecDestroy(c_void_p(graphExec)))


def eventCreateWithFlags(flags: int) -> int:
    return _get(c_void_p, library.hipEventCreateWithFlags, flags)


def eventDestroy(event: int) -> None:
    check_status(library.hipEventDestroy(c_void_p(event)))


def eventRecord(event: int, stream: int) -> None:
    check_status(library.hipEventRecord(c_void_p(event), c_void_p(stream)))


def eventQuery(event: int) -> int:
    return int(library.hipEventQuery(c_void_p(event)))


def eventSynchronize(event: int) -> None:
    check_status(library.hipEventSynchronize(c_void_p(event)))


def eventElapsedTime(start: int, end: int) -> float:
    milliseconds = c_float()
    check_status(library.hipEventElapsedTime(byref(milliseconds), c_void_p(start), c_void_p(end)))
    return milliseconds.value
