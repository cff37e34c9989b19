"""Time whole programs on their first run, with every cache empty.

With --beside, the same programs also run on another checkout of gpuhal, and the two take turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import results

ROOT = Path(__file__).resolve().parent.parent
GAIN = 3
"""How many times quicker than release 0.3.0 each program is meant to be."""

_COUNT = "other_sizes"  # this one prints a count, and is not timed
_CACHES = "GPUHAL_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"


def programs() -> dict[str, list[str]]:
    """Return Python's arguments for each row."""
    scripts = sorted(ROOT.glob("examples/*.py")) + sorted(ROOT.glob("benchmarks/first_runs/*.py"))
    return {"smoke": ["-m", "gpuhal", "smoke"]} | {each.stem: [str(each)] for each in scripts}


def _first_run(name: str, checkout: Path, device: str | None) -> float:
    with tempfile.TemporaryDirectory() as empty:
        variables = {each: str(Path(empty, each)) for each in _CACHES}
        variables["PYTHONPATH"] = os.pathsep.join(map(str, [checkout, *sys.path]))
        variables |= {"GPUHAL_DEVICE": device} if device else {}
        start = time.perf_counter()
        child = subprocess.run(
            [sys.executable, "-P", *programs()[name]],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
    if child.returncode:
        raise RuntimeError(f"{name} failed on {checkout}:\n{child.stdout}{child.stderr}")
    return int(child.stdout) if name == _COUNT else seconds


def measure(name: str, checkouts: Sequence[Path], device: str | None, rounds: int) -> list[float]:
    """Return each checkout's median seconds, or for the count of compiles its greatest."""
    turns = [[_first_run(name, each, device) for each in checkouts] for _ in range(rounds)]
    return [(max if name == _COUNT else median)(each) for each in zip(*turns, strict=True)]


def _cells(name: str, figures: Sequence[float]) -> list[str]:
    ours, *others = figures
    if name == _COUNT:
        cells, gains, met = (
            ["compiles waited for at other sizes", *map(str, figures)],
            [""],
            not ours,
        )
    else:
        cells = [name, *(f"{each:.1f} s" for each in figures)]
        gains = [f"{each / ours:.2f}x" for each in others]
        met = all(each >= GAIN * ours for each in others)
    return [*cells, *gains, "yes" if met else "**no**"] if others else cells


def main(arguments: Sequence[str] | None = None) -> None:
    """Print a table. A missed target is a finding, not a failure."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cold", description=__doc__)
    add: Any = parser.add_argument
    add("--device", metavar="SPEC")
    add("--beside", type=Path, metavar="FOLDER", help="another checkout, such as a release's")
    add("--only", nargs="+", choices=list(programs()), default=list(programs()))
    add("--rounds", type=int, default=3, metavar="N", help="turns each (default: 3)")
    add("--json", type=Path, metavar="FILE", help="for each row, the figure of each checkout")
    options = parser.parse_args(arguments)
    checkouts, headings = [ROOT], ["Program", "This checkout"]
    if options.beside:
        if not (options.beside / "gpuhal" / "__init__.py").is_file():
            parser.error(f"--beside: {options.beside} is not a checkout of gpuhal")
        checkouts.append(options.beside.resolve())
        headings += [options.beside.resolve().name, "Gain", "Met"]
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = {}
    for name in options.only:
        rows[name] = measure(name, checkouts, options.device, options.rounds)
        print(" | ".join(_cells(name, rows[name])), file=sys.stderr)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    lines = [_cells(name, figures) for name, figures in rows.items()]
    print("\n".join(results.table("First runs, with empty caches", headings, lines, 1)))


if __name__ == "__main__":
    main()
