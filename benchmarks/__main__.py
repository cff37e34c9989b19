"""Time gpuhal beside its peers, and judge it by its targets. docs/performance.md has the method.

With no choice of rows it measures everything. The tables go to stdout, and progress to stderr.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import gpuhal as gh
from benchmarks import allocator, peers, results
from gpuhal.cli.bench import run, text
from gpuhal.cli.bench.measure import describe

# A run that is cut short has what matters most.
_EVERYTHING = (
    "large",
    "unmarked",
    "cliffs",
    "linalg",
    "network",
    "host",
    "startup",
    "medium",
    "small",
    "patterns",
    "growth",
)
_HEAP_BYTES_AN_ELEMENT = 256
_COMPILERS = 12
_COMPILE_SECONDS = 40


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--device", metavar="SPEC")
    run.add_options(parser)
    add("--peers", nargs="*", choices=peers.NAMES, help="default: those of the device")
    add("--plain-malloc", action="store_true", help="let a CPU's peers pay for fresh pages")
    add("--precompile", action="store_true", help="first fill a GPU's kernel caches, on many cores")
    add("--json", type=Path, metavar="FILE", help="rewritten after each row")
    add("--plot", type=Path, metavar="FILE", help="such as speed.svg; needs matplotlib")
    add("--load", type=Path, nargs="+", metavar="FILE", help="merge saved runs; measure nothing")
    return parser


def _precompile(steps: Sequence[run.Step], device: gh.Device, names: Sequence[str]) -> None:
    """Run the families at once in other processes, whose only use is the kernels they leave."""
    families = list(dict.fromkeys(step.family for step in steps if step.section in run.SIZES))
    count = min(os.cpu_count() or 1, _COMPILERS, len(families))
    command = [sys.executable, "-m", "benchmarks", "--device", device.spec, "--rounds", "1"]
    command += ["--sizes", "large", "--log2-size", "22", "--peers", *{*names} - {"torch", "jax"}]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    children = [
        subprocess.Popen([*command, "--only", *families[first::count]], **quiet)
        for first in range(count)
    ]
    deadline = time.monotonic() + _COMPILE_SECONDS
    try:
        with suppress(subprocess.TimeoutExpired):
            for child in children:
                child.wait(max(deadline - time.monotonic(), 0))
    finally:
        for child in children:
            child.kill()
            child.wait()


def _measure(options: argparse.Namespace) -> run.Report:
    device = gh.device(options.device)
    reuses = device.capabilities.kind == "cpu" and not options.plain_malloc
    reuses = reuses and allocator.keep_freed_memory(
        _HEAP_BYTES_AN_ELEMENT << (options.log2_size or 24)
    )
    steps = run.choose(options, device, ["large"] if options.only else _EVERYTHING)
    names = peers.usual(device) if options.peers is None else options.peers
    start = time.monotonic()
    if options.precompile:
        _precompile(steps, device, names)
    field, missing = [], {}
    for name in names:
        try:
            field.append(peers.load(name, device))
        except Exception as error:
            missing[name] = describe(error)

    with gh.Stream(device) as stream:
        benchmark = run.Benchmark(stream, options, field)
        report = benchmark.report
        report |= {"reuses_memory": reuses, "missing_peers": missing, "passed": not missing}
        for step in steps:
            if benchmark.repeats(step):
                continue
            row = benchmark.measure(step)
            shown = [] if "error" in row else list(text.cells(row).values())
            line = " | ".join([*shown, *text.failures([row])])
            print(f"{time.monotonic() - start:4.0f} s {step.section}: {line}", file=sys.stderr)
            if options.json:
                results.save(report, options.json)
    return report


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 if a row or a peer failed. A missed target is a finding, not a failure."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        if options.load:
            report = results.merged([json.loads(path.read_text()) for path in options.load])
            if options.json:
                results.save(report, options.json)
        else:
            report = _measure(options)
        print(results.markdown(report), flush=True)
        if options.plot:
            from benchmarks import plot  # late, so that only a plot needs matplotlib

            plot.draw(report, options.plot)
    except (gh.Error, OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    return int(not report["passed"])


if __name__ == "__main__":
    sys.exit(main())
