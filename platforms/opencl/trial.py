"""The program that `probe` runs: list the devices, and run a kernel on each of PoCL's.

Its arguments name devices to skip, or are just `--list`. It imports nothing of gpuhal's, so that it
starts quickly.
"""

import ctypes
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl


def all_devices() -> list[cl.Device]:
    """Return the devices of every driver. Having no driver, or no device, is an error in OpenCL."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    devices: list[cl.Device] = []
    for platform in platforms:
        try:
            devices += platform.get_devices()
        except cl.Error:
            continue
    return devices


def identify(device: cl.Device) -> str:
    """Name a device alike in every process. Two PoCLs differ only in their versions."""
    return " ".join(f"{device.name} ({device.platform.version})".split())


def is_pocl(device: cl.Device) -> bool:
    """Say whether PoCL drives the device."""
    return device.platform.name == "Portable Computing Language"


def is_oclgrind(device: cl.Device) -> bool:
    """Say whether a device is Oclgrind's."""
    return device.platform.name == "Oclgrind"


def is_rusticl(device: cl.Device) -> bool:
    """Say whether Mesa's rusticl drives the device."""
    return device.platform.name == "rusticl"


def is_early_rusticl(device: cl.Device) -> bool:
    """Say whether the driver is Mesa's rusticl, from before version 23.1."""
    version = tuple(map(int, re.findall(r"\d+", device.driver_version)[:2]))
    return is_rusticl(device) and version < (23, 1)


def _try(device: cl.Device) -> None:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    bare: Any = cl._cl._Program  # as in `compiler`, which takes none of PyOpenCL's options
    program = bare(context, "__kernel void trial(__global int *x) { *x = 7; }")
    try:
        program._build(b"-D_OPENCL_H_", [device])  # as in `declarations`, which saves time
    except cl.Error as error:
        sys.exit(program.get_build_info(device, cl.program_build_info.LOG) or str(error))
    result = np.zeros(1, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, result.nbytes)
    cl.Kernel(program, "trial")(queue, (1,), (1,), buffer)
    cl.enqueue_copy(queue, result, buffer)
    if result[0] != 7:
        sys.exit("it gave a wrong result")


def _report_unloadable() -> None:
    """The loader passes in silence over a driver whose library is missing or damaged."""
    for file in sorted(Path(os.getenv("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors").glob("*.icd")):
        try:
            ctypes.CDLL(file.read_text().strip())
        except (OSError, ValueError) as error:
            print(f"unloadable {file} ({error})")


def _main(skip: list[str]) -> None:
    devices = all_devices()
    if skip == ["--list"]:
        return
    _report_unloadable()
    for device in devices:
        if is_pocl(device) and identify(device) not in skip:
            print("trying", identify(device), flush=True)
            _try(device)


if __name__ == "__main__":
    _main(sys.argv[1:])
