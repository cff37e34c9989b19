"""`gpuhal ops`."""

from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gpuhal import registry
from gpuhal.cli.info import describe
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import C_NAMES, DTYPES

_SIGNS = {"native": "[green]N[/]", "emulated": "[yellow]E[/]", "unsupported": "[dim].[/]"}


def collect(device: Device) -> dict[str, Any]:
    """Return the resolver's verdict for each op and dtype."""
    verdicts = {
        name: {dtype.name: asdict(registry.support(name, dtype, device)) for dtype in DTYPES}
        for name in sorted(registry.OPS)
    }
    return {"device": describe(device), "ops": verdicts}


def show(report: dict[str, Any], console: Console) -> None:
    """Print a table of ops by dtypes, and the reasons for any emulation."""
    title = "{spec} ({name})".format(**report["device"])
    table = Table("op", *C_NAMES.values(), title=title, box=box.SIMPLE, padding=0)
    reasons: dict[str, None] = {}
    for name, row in report["ops"].items():
        signs = (console.render_str(_SIGNS[cell["status"]], markup=True) for cell in row.values())
        table.add_row(name, *signs)
        reasons |= {cell["reason"]: None for cell in row.values() if cell["status"] == "emulated"}
    console.print(table)
    console.print("N: native. E: emulated on the host. A dot: not defined for the dtype.")
    for reason in reasons:
        console.print(f"Emulated because {reason}.")
