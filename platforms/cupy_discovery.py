"""Finding CuPy and its devices, for CUDA and HIP alike."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuhal.hal import (
    Capabilities,
    DeviceInfo,
    Discovery,
    PlatformUnavailableError,
    Target,
)

Properties = Mapping[str, Any]
"""What CuPy's `getDeviceProperties` returns. `Device().attributes` is wrong on ROCm."""


def read_prelude(package_file: str) -> str:
    """Return the `prelude.h` beside a platform's module, followed by the part that both share."""
    files = Path(package_file).with_name("prelude.h"), Path(__file__).with_name("cupy_prelude.h")
    return "".join(file.read_text("utf-8") for file in files)


def import_runtime(*, hip: bool, cure: str) -> Any:
    """Return CuPy's runtime binding, if the installed CuPy is built for the platform wanted."""
    if find_spec("cupy") is None:
        raise PlatformUnavailableError(f"CuPy is not installed. {cure}")
    try:
        import cupy  # noqa: F401  (it loads the vendor's libraries for its bindings)
        from cupy_backends.cuda.api import runtime
    except Exception as error:
        cause = " ".join(str(error).replace("=", "").split())
        raise PlatformUnavailableError(f"CuPy does not load ({cause}). {cure}") from error
    if runtime.is_hip != hip:
        build = "ROCm" if runtime.is_hip else "CUDA"
        raise PlatformUnavailableError(
            f"The installed CuPy is built for {build}, and an environment holds one build. {cure}"
        )
    return runtime


def capabilities(properties: Properties, arch: str, max_threads: int) -> Capabilities:
    """Translate a device's properties."""
    return Capabilities(
        kind="gpu",
        cpu_shape=False,
        arch=arch,
        compute_units=properties["multiProcessorCount"],
        memory_bytes=properties["totalGlobalMem"],
        max_allocation_bytes=properties["totalGlobalMem"],
        cache_bytes=properties["l2CacheSize"],
        local_memory_bytes=properties["sharedMemPerBlock"],
        max_group_size=properties["maxThreadsPerBlock"],
        max_block=tuple(properties["maxThreadsDim"]),
        max_grid=tuple(properties["maxGridSize"]),
        max_threads=max_threads,
        max_argument_bytes=4096,
        subgroup_size=properties["warpSize"],
        float64=True,
        atomic64=True,
        subnormals=True,
        exact_division=True,
    )


def _hiprtc_problem() -> str | None:
    """CuPy opens hiprtc only on first use, which would be in the middle of some op."""
    from cupy_backends.cuda.libs import nvrtc

    try:
        nvrtc.getVersion()
    except RuntimeError as error:
        return f"hiprtc does not load ({error})."
    return None


def discover(
    *, hip: bool, install: str, no_device: str, describe: Callable[[Properties], Target]
) -> Discovery:
    """List the devices. `install` and `no_device` are the cures for no CuPy and for no driver."""
    try:
        runtime = import_runtime(hip=hip, cure=install)
    except PlatformUnavailableError as error:
        return Discovery(problems=(str(error),))
    try:
        found = [runtime.getDeviceProperties(i) for i in range(runtime.getDeviceCount())]
        versions = f"driver {runtime.driverGetVersion()}, runtime {runtime.runtimeGetVersion()}"
    except RuntimeError as error:  # CuPy's own, or that of `cuda.bindings` for a missing library
        return Discovery(problems=(f"CuPy finds no device ({error}). {no_device}",))
    if not found:
        return Discovery(problems=(f"CuPy finds no device. {no_device}",))
    if hip and (problem := _hiprtc_problem()):
        return Discovery(problems=(f"{problem} {install}",))

    from gpuhal.platforms.cupy_driver import CupyDriver

    devices, problems = [], []
    for ordinal, properties in enumerate(found):
        name = properties["name"].decode()
        try:
            target = describe(properties)
        except PlatformUnavailableError as error:
            problems.append(f"{name}: {error}")
            continue
        driver = f"{'HIP' if hip else 'CUDA'} {versions}"
        open_driver = partial(CupyDriver, ordinal, target.compiler)
        devices.append(DeviceInfo(name, driver, target.capabilities, open_driver))
    return Discovery(tuple(devices), tuple(problems))
