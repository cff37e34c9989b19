"""Showing reports to people."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuhal.cli.bench import text as bench_text
from gpuhal.runtime.dtypes import TABLE
from gpuhal.runtime.sizes import readable

_SIGNS = {"native": Text("N", "green"), "emulated": Text("E", "yellow"), "unsupported": Text(".")}
_BY_LIBRARY = Text("L", "cyan")


@contextmanager
def spinner() -> Iterator[Callable[[str], None]]:
    """Yield a function that sets the text beside a spinner."""
    with Console(stderr=True).status("looking for devices") as status:
        yield lambda text: status.update(Text(text))


def show(command: str, report: dict[str, Any]) -> None:
    """Print a command's report."""
    printer = {"info": _info, "ops": _ops, "smoke": _smoke, "bench": _bench}[command]
    printer(report, Console(markup=False, highlight=False))


def _info(report: dict[str, Any], console: Console) -> None:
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
            for library in device["libraries"]:
                state = f"missing. {library['missing']}" if library["missing"] else "in use"
                table.add_row(library["name"], f"for {', '.join(library['problems'])}: {state}")
            console.print(table)
    cache = report["cache"]
    console.print(cache["problem"] or f"Compiled kernels are kept in {cache['folder']}.")


def _ops(report: dict[str, Any], console: Console) -> None:
    """Print a table of ops by dtypes, and the reasons for any emulation."""
    title = "{spec} ({name})".format(**report["device"])
    table = Table("op", *TABLE, title=title, box=box.SIMPLE, padding=0)
    reasons: dict[str, None] = {}
    by_library: dict[str, list[str]] = {}
    for name, row in report["ops"].items():
        table.add_row(
            name, *(_BY_LIBRARY if x["library"] else _SIGNS[x["status"]] for x in row.values())
        )
        for library in dict.fromkeys(cell["library"] for cell in row.values() if cell["library"]):
            by_library.setdefault(library, []).append(name)
        reasons |= {cell["reason"]: None for cell in row.values() if cell["status"] == "emulated"}
    console.print(table)
    console.print("N: native. L: by a library. E: emulated on the host. A dot: not defined.")
    for library, names in by_library.items():
        console.print(f"{library} runs {', '.join(names)}.")
    for reason in reasons:
        console.print(f"Emulated because {reason}.")


def _smoke(report: dict[str, Any], console: Console) -> None:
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
                f"A small op: {device['launch_us']:.1f} us to launch, "
                f"{device['round_trip_us']:.1f} us with a wait"
            )
    console.print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")


def _bench(report: dict[str, Any], console: Console) -> None:
    """Print a table for each section, then what failed."""
    console.print("{spec} ({name}), {driver}".format(**report["device"]))
    for title, headings, lines in bench_text.tables(report):
        table = Table(*headings, title=title, box=box.SIMPLE_HEAD, pad_edge=False)
        for column in table.columns[1:]:
            column.justify = "right"
        for line in lines:
            table.add_row(*map(Text, line))
        console.print(table)
    for failure in bench_text.failures(report["rows"]):
        console.print(Text(f"Failed: {failure}", "red"))
