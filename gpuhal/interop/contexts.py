"""Working in an OpenCL context that another library made."""

from typing import Any

from gpuhal.runtime import platforms, sharing
from gpuhal.runtime.device import Device


def adopt(context: Any, /) -> Device:
    """Return a device that works in a `pyopencl.Context`, and so can share its buffers.

    For a context of several devices, pass a `CommandQueue` on the one wanted. Each context and
    device gives the same object every time, and lives as long as the process. Its spec is
    `"opencl:adopted-N"`, and `gh.devices` does not list it.

    >>> with gh.device("cpu") as cpu:
    ...     gh.interop.adopt(gh.interop.native_stream().context) is cpu
    True
    """
    opencl: Any = platforms.load("opencl")
    pair = opencl.context_and_device(context)

    def works_there(device: Device) -> bool:
        shares: Any = device._context and sharing.sharing_of(device._context)
        return bool(shares) and (shares.context, shares.device) == pair

    return platforms.adopted("opencl", works_there, lambda: opencl.adopt(*pair))
