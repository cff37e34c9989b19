"""`gpuhal info`."""

from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.table import Table

from gpuhal import __version__
from gpuhal.runtime import platforms
from gpuhal.runtime.device import Device
from gpuhal.runtime.sizes import readable


def describe(device: Device) -> dict[str, Any]:
    """Return what identifies a device in a report."""
    return {"spec": device.spec, "name": device.name, "driver": device.driver}


def collect() -> dict[str, Any]:
    """Return each platform's devices and problems."""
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
    return {"version": __version__, "platforms": listed}


def show(report: dict[str, Any], console: Console) -> None:
    """Print a table of the platforms, and one for each device."""
    table = Table("platform", "devices", "problems and cures", title=f"gpuhal {report['version']}")
    for name, each in report["platforms"].items():
        table.add_row(name, str(len(each["devices"])), "\n".join(each["problems"]))
    console.print(table)
    for each in report["platforms"].values():
        for device in each["devices"]:
            table = Table(device["spec"], device["name"])
            table.add_row("driver", device["driver"])
            for key, value in device["capabilities"].items():
                text = readable(value) if key.endswith("_bytes") else str(value)
                table.add_row(key.removesuffix("_bytes").replace("_", " "), text)
            console.print(table)
