"""Choosing a device from what the user wrote."""

import os
import re
from functools import lru_cache

from gpuhal.hal import PlatformUnavailableError
from gpuhal.runtime import pickles, platforms
from gpuhal.runtime.device import SCOPE, Device

DeviceLike = Device | str | None

_SPEC = re.compile(
    rf"([a-z][a-z0-9_]*)(?::([a-z0-9][a-z0-9 ._-]{{0,63}}))?({platforms.GPU_SHAPE})?"
)
_EXAMPLES = "such as 'cuda', 'hip:1', 'opencl:gpu', 'opencl:pocl' or 'cpu'"


def devices() -> list[Device]:
    """Return every usable device, best first: CUDA, HIP, OpenCL GPUs, OpenCL CPUs.

    `gpuhal info` tells why a device is not listed.

    >>> all(isinstance(found, gh.Device) for found in gh.devices())
    True
    """
    found = [each for name in platforms.names() for each in platforms.find(name).devices]
    return sorted(found, key=lambda each: each.capabilities.kind == "cpu")


def device(spec: DeviceLike = None) -> Device:
    """Return the device that `spec` names, or the current one.

    A spec is a platform (`"cuda"`), optionally with an index (`"hip:1"`), a kind (`"opencl:gpu"`)
    or part of the device's or driver's name (`"opencl:pocl"`), in any case. `"cpu"` means
    `"opencl:cpu"`. For tests, the suffix `/gpu-shape` makes a CPU run the kernels meant for GPUs.

    The current device is that of the innermost `with` block, else `GPUHAL_DEVICE`, else the best.
    A missing device raises `PlatformUnavailableError` with the cure; no other takes its place.

    >>> current = gh.device()
    >>> gh.device(current.spec.upper()) is current
    True
    """
    if spec is None:
        if current := SCOPE.get().device:
            return current
        spec = os.environ.get("GPUHAL_DEVICE")
        return _named(spec, "GPUHAL_DEVICE") if spec else _best()
    if isinstance(spec, Device):
        return spec
    if not isinstance(spec, str):
        raise TypeError(f"device: expected a Device or a string {_EXAMPLES}, got {spec!r}")
    return _named(spec, "device")


@pickles.reads("Device", 1)
def _restored(state: pickles.State) -> Device:
    return device(state["spec"])


@lru_cache(1)
def _best() -> Device:
    for name in platforms.names():  # stop early: a CUDA user never loads OpenCL
        found = platforms.find(name).devices
        if found and found[0].capabilities.kind != "cpu":
            return found[0]
    if rest := devices():
        return rest[0]
    reasons = (f"\n  {n}: {' '.join(platforms.find(n).problems)}" for n in platforms.names())
    raise PlatformUnavailableError(f"no platform has a usable device:{''.join(reasons)}")


@lru_cache(256)
def _named(spec: str, what: str) -> Device:
    if len(spec) > 256:
        raise ValueError(f"{what}: a spec has at most 256 characters, got {spec[:40]!r}...")
    match = _SPEC.fullmatch(spec.strip().lower())
    if not match:
        raise ValueError(f"{what}: {spec!r} is not a device spec, {_EXAMPLES}")
    if adopted := platforms.ADOPTED.get(match[0]):
        return adopted
    name, selector, gpu_shape = match.groups()
    if name == "cpu" and selector is None:
        name, selector = "opencl", "cpu"
    if name not in platforms.names():
        raise ValueError(f"{what}: {spec!r} names no platform; expected a spec {_EXAMPLES}")
    found = platforms.find(name)
    for index, each in enumerate(found.devices):
        if _selects(selector, index, each):
            return platforms.gpu_shaped(each) if gpu_shape else each
    present = ", ".join(f"{each.spec} ({each.name})" for each in found.devices)
    reasons = [f"There is only {present}."] if present else []
    raise PlatformUnavailableError(
        " ".join([f"{spec!r} is unavailable.", *reasons, *found.problems])
    )


def _selects(selector: str | None, index: int, candidate: Device) -> bool:
    if selector is None:
        return True
    if selector.isdigit():
        return int(selector) == index
    if selector in ("cpu", "gpu"):
        return candidate.capabilities.kind == selector
    # "intel" should not find PoCL on an Intel processor while Intel's own driver is there.
    siblings = platforms.find(candidate.platform).devices
    if any(selector in sibling.driver.lower() for sibling in siblings):
        return selector in candidate.driver.lower()
    return selector in candidate.name.lower()
