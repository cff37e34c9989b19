"""What `gpuhal info` and `gpuhal ops` report, as plain data."""

from dataclasses import asdict
from typing import Any

from gpuhal import __version__
from gpuhal.dispatch import registry
from gpuhal.hal.storage import describe_cache
from gpuhal.runtime import platforms
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import DTYPES


def describe(device: Device) -> dict[str, Any]:
    """Return what identifies a device in a report."""
    return {"spec": device.spec, "name": device.name, "driver": device.driver}


def info() -> dict[str, Any]:
    """Return each platform's devices and problems, and where kernels are cached."""
    found = {name: platforms.find(name) for name in platforms.names()}
    listed = {
        name: {
            "devices": [
                describe(d) | {"capabilities": asdict(d.capabilities)} for d in each.devices
            ],
            "problems": each.problems,
        }
        for name, each in found.items()
    }
    return {"version": __version__, "platforms": listed, "cache": describe_cache()}


def ops(device: Device) -> dict[str, Any]:
    """Return what `gh.support` says of each op and dtype."""
    verdicts = {
        name: {dtype.name: asdict(registry.support(name, dtype, device)) for dtype in DTYPES}
        for name in sorted(registry.all_ops())
    }
    return {"device": describe(device), "ops": verdicts}
