"""`gpuhal sanitize`: a program run under a tool that checks its kernels, with an honest status.

Neither tool fails a run by itself, and both pass a program whose kernels they never saw.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuhal.hal import PlatformUnavailableError
from gpuhal.runtime import sanitizing, selection

FAULTS_FOUND = 66
NOT_CHECKED = 69
_NO_SUCH_COMMAND = 127
_MOST_REPORTS = 10

# Oclgrind 21.10 misreads optimised and inlined code: it has no 128-bit integers, and reports stores
# of vectors as uninitialised. --check-api is left out, as it objects to a query that PyOpenCL makes
# for every kernel. The driver, in platforms/opencl/oclgrind.py, keeps clear of its other faults.
OCLGRIND_OPTIONS = (
    *("--data-races", "--uninitialized"),
    *("--build-options", "-O0 -Dalways_inline="),
    *("--num-threads", "1"),
)
_OCLGRIND_MEMORY = "--global-mem-size", str(2**31)
_CUDA_CHECKS = {
    "memcheck": ("--padding", "256"),  # or an overrun could land in the next allocation
    "racecheck": (),
    "initcheck": ("--check-api-memory-access", "no"),  # to copy unset bytes is no fault
    "synccheck": (),
}
_CUDA_SUMMARY = re.compile(r"^=+ (?:ERROR|RACECHECK) SUMMARY: (\d+) (?:error|hazard)", re.MULTILINE)


@dataclass(frozen=True)
class _Outcome:
    """One run of the program. `faults` is None if the tool did not finish its report."""

    check: str
    status: int
    faults: str | None


@dataclass(frozen=True)
class _Tool:
    kind: str
    """The kind of device that it checks, as `gpuhal.runtime.sanitizing` has it."""
    device: str
    cure: str
    run: Callable[[str, Sequence[str], Mapping[str, str], Path], Iterator[_Outcome]]


def _under_oclgrind(
    program: str, command: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Iterator[_Outcome]:
    # Each context of each process empties the log on opening it, which does nothing to a pipe.
    os.mkfifo(log := folder / "log")
    with ThreadPoolExecutor(1) as reader:
        text = reader.submit(log.read_text, errors="replace")
        with log.open("w"):  # the reader goes on until this and all the program's ends are closed
            options = *OCLGRIND_OPTIONS, *_OCLGRIND_MEMORY, "--log", str(log)
            status = subprocess.call([program, *options, *command], env=environment)
    yield _Outcome("Oclgrind", status, _distinct_reports(text.result()))


def _distinct_reports(log: str) -> str:
    """Return the first of Oclgrind's reports of each fault, which it repeats for every thread."""
    # The line that it quotes is from the prelude, since it ignores #line when it looks one up.
    log = re.sub(r"(At line \d+ .*):\n.*", r"\1", log).replace("Kernel: gpuhal_", "Kernel: ")
    reports: dict[str, str] = {}
    for report in filter(None, map(str.strip, re.split(r"\n\s*\n(?=\S)", log))):
        title = re.sub(r"0x[0-9a-f]+", "", report.partition("\n")[0])
        places = re.findall(r"Kernel: .*|At line \d+", report)
        reports.setdefault(" ".join([title, *sorted(places)]), report)
    shown = [*reports.values()][:_MOST_REPORTS]
    if len(reports) > len(shown):
        shown.append(f"There are {len(reports) - len(shown)} more.")
    return "\n\n".join(shown)


def _under_compute_sanitizer(
    program: str, command: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Iterator[_Outcome]:
    for check, own_options in _CUDA_CHECKS.items():  # it makes only one in a run
        _say(f"running {check}")
        options = [
            *("--tool", check, *own_options),
            *("--log-file", str(folder / f"{check}-%p.log")),
            *("--target-processes", "all", "--require-cuda-init", "no"),
            *("--report-api-errors", "no"),  # the pool learns that memory is full from one
            *("--show-backtrace", "device", "--print-limit", str(_MOST_REPORTS)),
        ]
        status = subprocess.call([program, *options, *command], env=environment)
        logs = "".join(x.read_text(errors="replace") for x in sorted(folder.glob(f"{check}-*")))
        counts = [int(count) for count in _CUDA_SUMMARY.findall(logs)]
        if not counts:
            print(logs, end="", file=sys.stderr)
        faults = logs.strip() if any(counts) else "" if counts else None
        yield _Outcome(f"compute-sanitizer's {check}", status, faults)


_TOOLS = {
    "oclgrind": _Tool(
        "oclgrind",
        "opencl:oclgrind",
        "Install it (Debian 12 and Ubuntu: oclgrind; conda-forge: oclgrind).",
        _under_oclgrind,
    ),
    "compute-sanitizer": _Tool(
        "cuda",
        "cuda",
        "Install the CUDA toolkit, or pass --tool oclgrind.",
        _under_compute_sanitizer,
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s [--tool TOOL] -- COMMAND [ARGUMENT ...]"
    parser.epilog = (
        f"The status is {FAULTS_FOUND} if a fault is found, {NOT_CHECKED} if the tool is missing "
        "or did not see the kernels, and otherwise the program's own."
    )
    text = "by default compute-sanitizer if the default device is CUDA's, and else oclgrind"
    parser.add_argument("--tool", choices=_TOOLS, help=text)
    parser.add_argument("program", nargs="+", metavar="COMMAND", help="such as: pytest tests")


def find(name: str) -> str | None:
    """Return the path of a tool, which may be in the CUDA toolkit's folder."""
    toolkits = filter(None, [os.getenv("CUDA_PATH"), os.getenv("CUDA_HOME"), "/usr/local/cuda"])
    folders = [os.getenv("PATH", os.defpath), *(str(Path(each, "bin")) for each in toolkits)]
    return shutil.which(name, path=os.pathsep.join(folders))


def _default_tool() -> str:
    try:
        return "compute-sanitizer" if selection.device().platform == "cuda" else "oclgrind"
    except PlatformUnavailableError:  # Oclgrind brings a device of its own
        return "oclgrind"


def _environment(tool: _Tool, folder: Path) -> dict[str, str]:
    # Kernels are those of a long run, and none is a vendor's, whose reports a user cannot act on.
    environment = {"GPUHAL_COMPILE": "wait", "GPUHAL_LIBRARIES": "off", **os.environ}
    if not environment.get("GPUHAL_DEVICE", "").lower().startswith(tool.device):
        environment["GPUHAL_DEVICE"] = tool.device
    return environment | {sanitizing.VARIABLE: str(folder)}


def _say(message: str) -> None:
    print(f"gpuhal sanitize: {message}", file=sys.stderr, flush=True)


def run(name: str | None, command: Sequence[str]) -> int:
    """Run a command under a tool, print what that finds, and return the status to exit with."""
    if not shutil.which(command[0]):
        _say(f"{command[0]} is not a program that can be run")
        return _NO_SUCH_COMMAND
    name = name or _default_tool()
    tool, program = _TOOLS[name], find(name)
    if not program or (name == "oclgrind" and not hasattr(os, "mkfifo")):
        _say(f"{name} is missing. {tool.cure}" if not program else "oclgrind needs Linux or macOS")
        return NOT_CHECKED
    with TemporaryDirectory(prefix="gpuhal-sanitize-") as temporary:
        folder = Path(temporary)
        for outcome in tool.run(program, command, _environment(tool, folder), folder):
            if status := _verdict(outcome, tool, folder):
                return status
    _say(f"{name} found no fault")
    return 0


def _verdict(outcome: _Outcome, tool: _Tool, folder: Path) -> int:
    stray_writes = "\n".join(sanitizing.faults(folder)[:_MOST_REPORTS])
    found = {outcome.check: outcome.faults, "gh.checked()": stray_writes}
    for finder in filter(found.get, found):
        print(f"\n{found[finder]}\n", file=sys.stderr)
        _say(f"{finder} found faults")
    if any(found.values()):
        return FAULTS_FOUND
    launched = sanitizing.launched(folder)
    status = outcome.status if outcome.status >= 0 else 128 - outcome.status  # as a shell does
    if others := sorted(launched - {tool.kind}):
        _say(f"kernels ran unchecked on {' and '.join(others)}; use the default device")
    elif not launched:
        _say("nothing was checked, since the program launched no kernel through gpuhal")
    elif outcome.faults is None:
        _say(f"nothing was checked, since {outcome.check} gave no summary")
    else:
        if status:
            _say(f"the program failed with status {status}, and {outcome.check} found no fault")
        return status
    return status or NOT_CHECKED
