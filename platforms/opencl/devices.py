"""Describing OpenCL devices, and putting them in an order that new drivers disturb little."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Literal

import pyopencl as cl

from gpuhal.hal import Capabilities, DeviceInfo, Discovery, PlatformUnavailableError
from gpuhal.platforms.opencl.driver import OpenCLDriver
from gpuhal.platforms.opencl.oclgrind import OclgrindDriver
from gpuhal.platforms.opencl.probe import or_intel
from gpuhal.platforms.opencl.trial import (
    all_devices,
    identify,
    is_early_rusticl,
    is_oclgrind,
    is_pocl,
    is_rusticl,
)

_NO_DRIVER = (
    "No OpenCL driver offers a device. Install your GPU's OpenCL driver or, for the CPU, PoCL "
    f"(Debian: pocl-opencl-icd; conda-forge: pocl){or_intel()}."
)


def list_devices(broken: Mapping[str, str]) -> Discovery:
    """List the usable devices, GPUs first. `broken` is the probe's verdict."""
    devices, problems = [], []
    for device in all_devices():
        try:
            if problem := _why_unusable(device, broken):
                problems.append(problem)
            else:
                devices.append(_describe(device))
        except cl.Error as error:
            problems.append(f"A device cannot be queried ({error}). Update or remove its driver.")
    devices.sort(key=_rank)
    return Discovery(tuple(devices), tuple(problems or ([] if devices else [_NO_DRIVER])))


def describe_adopted(
    context: cl.Context, device: cl.Device, broken: Mapping[str, str]
) -> DeviceInfo:
    """Describe a device in another library's context, or say why it is unusable."""
    if problem := _why_unusable(device, broken):
        raise PlatformUnavailableError(problem)
    return _describe(device, context)


def _why_unusable(device: cl.Device, broken: Mapping[str, str]) -> str | None:
    problem = broken.get(identify(device)) or _shortcoming(device)
    return f"{identify(device)}: {problem}" if problem else None


def _rank(device: DeviceInfo) -> tuple[object, ...]:
    can = device.capabilities
    kind = ("gpu", "other", "cpu").index(can.kind)
    # A CPU driver that imitates a GPU is slow. Float64 tells discrete GPUs from most built-in ones.
    return kind, not can.cpu_shape, not can.float64, -can.compute_units, device.driver


def _shortcoming(device: cl.Device) -> str | None:
    version = re.search(r"(\d+)\.(\d+)", device.version)
    if not version or (int(version[1]), int(version[2])) < (1, 2):
        return f"it has {device.version}, and OpenCL 1.2 is needed. Update its driver."
    if not (device.available and device.compiler_available):
        return "its driver reports it unavailable, or has no compiler. Reinstall the driver."
    if device.profile != "FULL_PROFILE" and "cles_khr_int64" not in device.extensions:
        return "it has no 64-bit integers, which gpuhal needs. Use another device."
    if not device.endian_little:
        return "it is big-endian, which gpuhal does not support. Use another device."
    if "llvmpipe" in device.name and os.environ.get("GPUHAL_ALLOW_LLVMPIPE") != "1":
        return (
            "it silently cuts a thread's loops short after 65535 steps in all, which gives wrong "
            "results on large inputs. Use PoCL for the CPU or, to test on small inputs, set "
            "GPUHAL_ALLOW_LLVMPIPE=1."
        )
    return None


def _max_group_size(device: cl.Device) -> int:
    # Early rusticl allows every kernel only one subgroup, whatever the device claims.
    return min(device.max_work_group_size, 32 if is_early_rusticl(device) else 1024)


def _describe(device: cl.Device, context: cl.Context | None = None) -> DeviceInfo:
    kind: Literal["gpu", "cpu", "other"] = "other"
    if device.type & cl.device_type.CPU:
        kind = "cpu"
    elif device.type & cl.device_type.GPU:
        kind = "gpu"
    # These two run on the CPU but execute kernels as a GPU would.
    imitates_gpu = is_rusticl(device) or is_oclgrind(device)
    extensions = set(device.extensions.split())
    single = device.single_fp_config
    x, y, z = device.max_work_item_sizes[:3]
    capabilities = Capabilities(
        kind=kind,
        cpu_shape=kind == "cpu" and not imitates_gpu,
        arch=device.version.strip(),
        compute_units=device.max_compute_units,
        memory_bytes=device.global_mem_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        cache_bytes=device.global_mem_cache_size,
        local_memory_bytes=device.local_mem_size,
        max_group_size=_max_group_size(device),
        max_block=(x, y, z),
        max_grid=(2**31 - 1,) * 3,
        max_threads=2**32 - 1,  # several 64-bit drivers count work-items in 32 bits
        max_argument_bytes=device.max_parameter_size,
        subgroup_size=1,
        # Some drivers advertise only one of the two signs of float64, and then fail.
        float64="cl_khr_fp64" in extensions and device.double_fp_config != 0,
        atomic64={"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"} <= extensions,
        subnormals=bool(single & cl.device_fp_config.DENORM),
        exact_division=bool(single & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
    )
    maker = "PoCL" if is_pocl(device) else device.platform.name.strip()
    driver = f"{maker} {device.driver_version.strip()}"
    kind_of_driver = OclgrindDriver if is_oclgrind(device) else OpenCLDriver
    open_driver = partial(kind_of_driver, device, capabilities, context)
    return DeviceInfo(device.name.strip(), driver, capabilities, open_driver)
