"""CuPy's binding of CUDA's driver API."""
# ruff: noqa: N802

from ctypes import byref, c_int, c_uint, c_void_p

from cupy_backends._simulator import describe, library, thread

_INVALID_CONTEXT = 201
_DEVICE_COUNT = 2


class CUDADriverError(RuntimeError):
    def __init__(self, status: int) -> None:
        self.status = status
        super().__init__(describe(status))


def check_status(status: int) -> None:
    if status:
        raise CUDADriverError(status)


def get_build_version() -> int:
    return 13000


def ctxCreate(dev: int) -> int:
    ctxSetCurrent(_DEVICE_COUNT + dev + 1)  # see `context_count` in device/gpu.h
    return thread.context


def ctxGetCurrent() -> int:
    return thread.context


def ctxSetCurrent(ctx: int) -> None:
    check_status(library.sim_set_context(ctx - 1 if ctx else thread.selected_device))
    thread.context = ctx


def moduleLoadData(image: bytes) -> int:
    module = c_void_p()
    check_status(library.hipModuleLoadData(byref(module), image))
    return module.value or 0


def moduleUnload(module: int) -> None:
    check_status(library.hipModuleUnload(c_void_p(module)))


def moduleGetFunction(module: int, funcname: str) -> int:
    function = c_void_p()
    check_status(library.hipModuleGetFunction(byref(function), c_void_p(module), funcname.encode()))
    return function.value or 0


def launchKernel(
    f: int,
    grid_dim_x: int,
    grid_dim_y: int,
    grid_dim_z: int,
    block_dim_x: int,
    block_dim_y: int,
    block_dim_z: int,
    shared_mem_bytes: int,
    stream: int,
    kernel_params: int,
    extra: int,
) -> None:
    if not thread.context:
        raise CUDADriverError(_INVALID_CONTEXT)
    sizes = grid_dim_x, grid_dim_y, grid_dim_z, block_dim_x, block_dim_y, block_dim_z
    pointers = map(c_void_p, (stream, kernel_params, extra))
    check_status(
        library.hipModuleLaunchKernel(c_void_p(f), *map(c_uint, sizes), shared_mem_bytes, *pointers)
    )


def funcGetAttribute(attribute: int, f: int) -> int:
    value = c_int()
    check_status(library.hipFuncGetAttribute(byref(value), attribute, c_void_p(f)))
    return value.value
