"""What `gpuhal info` and `gpuhal ops` report, as plain data."""

from dataclasses import asdict
from typing import Any

from gpuhal import __version__
from gpuhal.dispatch import registry, vendor_libraries
from gpuhal.hal import Error, Library
from gpuhal.hal.storage import describe_cache
from gpuhal.runtime import platforms
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.dtypes import DTYPES


def describe(device: Device) -> dict[str, Any]:
    """Return what identifies a device in a report."""
    return {"spec": device.spec, "name": device.name, "driver": device.driver}


def libraries(device: Device) -> list[dict[str, Any]]:
    """Return each library that a device has or lacks, with the problems that it would solve."""
    try:
        context = context_of(device)
    except Error as error:
        return [{"name": "any", "missing": f"The device does not open: {error}", "problems": []}]
    solves: dict[Library, list[str]] = {}
    for problem in vendor_libraries.PROBLEMS:
        if found := vendor_libraries.find(context, problem, vendor_libraries.DTYPES[0]):
            solves.setdefault(found, []).append(problem)
    return [found._asdict() | {"problems": problems} for found, problems in solves.items()]


def info() -> dict[str, Any]:
    """Return each platform's devices, libraries and problems, and where kernels are cached."""
    found = {name: platforms.find(name) for name in platforms.names()}
    listed = {
        name: {
            "devices": [
                describe(d) | {"capabilities": asdict(d.capabilities), "libraries": libraries(d)}
                for d in each.devices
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
