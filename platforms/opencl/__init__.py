"""Any OpenCL 1.2 or later device, through PyOpenCL."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from gpuhal.hal import Discovery, PlatformUnavailableError, Target
from gpuhal.platforms.opencl import probe


def discover() -> Discovery:
    """See `gpuhal.hal.Platform`."""
    if find_spec("pyopencl") is None:
        return Discovery(problems=("PyOpenCL is not installed. Run `pip install pyopencl`.",))
    _offer_intel_runtime()
    try:
        broken = probe.broken_devices()
        from gpuhal.platforms.opencl.devices import list_devices
    except PlatformUnavailableError as error:
        return Discovery(problems=(str(error),))
    return list_devices(broken)


def target(arch: str) -> Target:
    """See `gpuhal.hal.Platform`."""
    raise PlatformUnavailableError(
        f"OpenCL cannot compile for {arch!r} without the device: each driver has its own compiler."
    )


def _offer_intel_runtime() -> None:
    """Show the loader the `intel-cpu` extra's library, whose own .icd file holds a wrong path.

    The loader in PyOpenCL's wheels reads this variable from version 2026.1.5.
    """
    library = Path(sys.prefix, "lib", "libintelocl.so")
    offered = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if library.exists() and not any(Path(name).name == library.name for name in offered):
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*offered, str(library)])
