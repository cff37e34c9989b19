"""`gpuhal smoke`: running the checks."""

import os
import time
from collections.abc import Callable
from typing import Any

from gpuhal.cli import checks
from gpuhal.cli.reports import describe
from gpuhal.dispatch import registry
from gpuhal.runtime import selection
from gpuhal.runtime.device import Device


def run(spec: str | None, tell: Callable[[str], None]) -> dict[str, Any]:
    """Run every check on the device asked for, or else on each. `tell` hears of progress."""
    named = spec is not None or os.environ.get("GPUHAL_DEVICE")
    devices = [selection.device(spec)] if named else selection.devices() or [selection.device()]
    reports = [_check_device(device, tell) for device in devices]
    return {"passed": all(report["passed"] for report in reports), "devices": reports}


def _check_device(device: Device, tell: Callable[[str], None]) -> dict[str, Any]:
    results: list[dict[str, Any]] = []
    figures: dict[str, float] = {}
    with device, registry.emulation("error"):
        for name, check in checks.CHECKS.items():
            tell(f"{device.spec} [{len(results) + 1}/{len(checks.CHECKS)}] {name}")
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
    passed = all(result["passed"] for result in results)
    return describe(device) | {"passed": passed, "checks": results} | figures
