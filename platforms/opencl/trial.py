"""The program that `probe` runs: list the devices, and run a kernel on each of PoCL's.

Its arguments name devices to skip. It imports nothing of gpuhal's, so that it starts quickly.
"""

import sys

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


def _try(device: cl.Device) -> None:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, "__kernel void trial(__global int *x) { *x = 7; }").build()
    result = np.zeros(1, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, result.nbytes)
    cl.Kernel(program, "trial")(queue, (1,), (1,), buffer)
    cl.enqueue_copy(queue, result, buffer)
    if result[0] != 7:
        sys.exit("it gave a wrong result")


if __name__ == "__main__":
    for candidate in all_devices():
        if is_pocl(candidate) and identify(candidate) not in sys.argv[1:]:
            print("trying", identify(candidate), flush=True)
            _try(candidate)
