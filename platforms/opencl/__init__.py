"""Any OpenCL 1.2 or later device, through PyOpenCL."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuhal.hal import DeviceInfo, Discovery, PlatformUnavailableError, Target
from gpuhal.platforms.opencl import probe


def discover() -> Discovery:
    """See `gpuhal.hal.Platform`."""
    if find_spec("pyopencl") is None:
        return Discovery(problems=("PyOpenCL is not installed. Run `pip install pyopencl`.",))
    _offer_intel_runtime()
    try:
        verdict = probe.verdict()
        from gpuhal.platforms.opencl.devices import list_devices
    except PlatformUnavailableError as error:
        return Discovery(problems=(str(error),))
    found = list_devices(verdict.broken)
    return Discovery(found.devices, verdict.missing + found.problems)


def target(arch: str) -> Target:
    """See `gpuhal.hal.Platform`."""
    raise PlatformUnavailableError(
        f"OpenCL cannot compile for {arch!r} without the device: each driver has its own compiler."
    )


def context_and_device(given: Any) -> tuple[Any, Any]:
    """Return the context and the device that a PyOpenCL context or queue stands for."""
    import pyopencl as cl

    if isinstance(given, cl.CommandQueue):
        return given.context, given.device
    if not isinstance(given, cl.Context):
        raise TypeError(f"adopt: expected a pyopencl.Context or CommandQueue, got {given!r}")
    if len(given.devices) != 1:
        raise ValueError(
            f"adopt: the context has {len(given.devices)} devices; pass a queue on the one wanted"
        )
    return given, given.devices[0]


def adopt(context: Any, device: Any) -> DeviceInfo:
    """Describe a device that is to work in an existing context."""
    from gpuhal.platforms.opencl.devices import describe_adopted

    return describe_adopted(context, device, probe.verdict().broken)


def _offer_intel_runtime() -> None:
    """Show the loader the `intel-cpu` extra's library, whose own .icd file holds a wrong path.

    The loader in PyOpenCL's wheels reads this variable from version 2026.1.5.
    """
    on_linux = Path(sys.prefix, "lib", "libintelocl.so")
    on_windows = Path(sys.prefix, "Library", "bin", "intelocl64.dll")
    offered = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    for library in on_linux, on_windows:
        if library.exists() and not any(Path(name).name == library.name for name in offered):
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*offered, str(library)])
            if library is on_windows:  # it loads TBB's library, from the same folder, by name
                os.environ["PATH"] = os.pathsep.join([os.getenv("PATH", ""), str(library.parent)])
