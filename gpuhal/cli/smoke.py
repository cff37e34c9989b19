"""`gpuhal smoke`: running the checks, and reporting them."""

import os
import time
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuhal import registry
from gpuhal.cli import checks
from gpuhal.cli.info import describe
from gpuhal.kernel import variant
from gpuhal.kernel.program import Program
from gpuhal.runtime import selection
from gpuhal.runtime.device import Context, Device


def collect(spec: str | None) -> dict[str, Any]:
    """Run every check on the device asked for, or else on each that there is."""
    named = spec is not None or os.environ.get("GPUHAL_DEVICE")
    devices = [selection.device(spec)] if named else selection.devices() or [selection.device()]
    reports = [_check_device(device) for device in devices]
    return {"passed": all(report["passed"] for report in reports), "devices": reports}


def _check_device(device: Device) -> dict[str, Any]:
    results: list[dict[str, Any]] = []
    figures: dict[str, float] = {}
    with Console(stderr=True).status(device.spec) as status, device, registry.emulation("error"):

        def announce(program: Program, _: Context) -> None:
            progress = f"{len(results) + 1}/{len(checks.CHECKS)}"
            status.update(Text(f"{device.spec} [{progress}] compiling {program.signature.name}"))

        variant.observers.append(announce)
        try:
            for name, check in checks.CHECKS.items():
                start, problem = time.perf_counter(), None
                try:
                    figures |= check() or {}
                    device.synchronize()
                except Exception as error:
                    problem = f"{type(error).__name__}: {str(error).strip()}"
                seconds = round(time.perf_counter() - start, 3)
                results.append(
                    {"name": name, "passed": not problem, "seconds": seconds, "error": problem}
                )
        finally:
            variant.observers.remove(announce)
    passed = all(result["passed"] for result in results)
    return describe(device) | {"passed": passed, "checks": results} | figures


def show(report: dict[str, Any], console: Console) -> None:
    """Print a table for each device, then the counts."""
    verdicts = []
    for device in report["devices"]:
        table = Table("check", "result", "seconds", title="{spec} ({name})".format(**device))
        for check in device["checks"]:
            result = Text("ok", "green") if check["passed"] else Text(check["error"], "red")
            table.add_row(check["name"], result, f"{check['seconds']:.2f}")
            verdicts.append(check["passed"])
        console.print(table)
        if "copy_gb_per_s" in device:
            console.print(f"Copy bandwidth, read plus write: {device['copy_gb_per_s']:.1f} GB/s")
        if "launch_us" in device:
            console.print(
                f"A small op: {device['launch_us']:.1f} µs to launch, "
                f"{device['round_trip_us']:.1f} µs with a wait"
            )
    console.print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
