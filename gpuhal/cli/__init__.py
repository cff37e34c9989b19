"""The `gpuhal` command."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from gpuhal import __version__
from gpuhal.cli import reports, sanitize, smoke
from gpuhal.cli.bench import run as bench
from gpuhal.hal import Error
from gpuhal.runtime import selection


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpuhal", description="Inspect, test and time your devices."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, default in [
        ("info", "list platforms, devices and capabilities, and why any is missing", None),
        ("smoke", "check that devices give right answers", "GPUHAL_DEVICE, else every device"),
        ("ops", "show how each op runs for each dtype", "GPUHAL_DEVICE, else the best"),
        (
            "bench",
            "time each op against the device's copy bandwidth",
            "GPUHAL_DEVICE, else the best",
        ),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--json", action="store_true", help="print JSON instead of tables")
        if default:
            text = f"such as cuda, hip:1, opencl:gpu or cpu (default: {default})"
            command.add_argument("--device", metavar="SPEC", help=text)
        if name == "bench":
            bench.add_options(command)
    summary = "run a program under a tool that finds overruns, races and uninitialised reads"
    sanitize.add_options(commands.add_parser("sanitize", help=summary, description=summary))
    return parser


def _run(options: argparse.Namespace) -> bool:
    if options.command == "info":
        report = reports.info()
    elif options.command == "ops":
        report = reports.ops(selection.device(options.device))
    elif options.command == "bench":
        with _progress() as show_progress:
            report = bench.run(options, show_progress)
    else:
        with _progress() as show_progress:
            report = smoke.run(options.device, show_progress)
    if options.json:
        print(json.dumps(report, indent=2), flush=True)
    else:
        from gpuhal.cli import tables  # late, so that scripts that want JSON need no rich

        tables.show(options.command, report)
    return bool(report.get("passed", True))


def _progress() -> AbstractContextManager[Callable[[str], None]]:
    if not sys.stderr.isatty():
        return nullcontext(lambda _: None)
    from gpuhal.cli import tables

    return tables.spinner()


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 if all is well, 1 on a failure or a missing device, and 2 on bad usage."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "sanitize":
            sys.exit(sanitize.run(options.tool, options.program))
        sys.exit(0 if _run(options) else 1)
    except (Error, ValueError) as error:
        if getattr(options, "json", False):
            print(json.dumps({"passed": False, "error": str(error)}))
        print(f"gpuhal: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, Error) else 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
