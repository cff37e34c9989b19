"""Time whole NumPy programs with only the import changed, beside NumPy, jax.jit and CuPy.

docs/performance.md has the method. The exit status is 1 if a program fails or is wrong.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import gpuhal as gh
from benchmarks import results
from benchmarks.programs import catalog, timing
from benchmarks.programs.timing import Outcome
from gpuhal.cli.bench.measure import describe

_OURS = "gpuhal", "planned"
Row = dict[str, Outcome]


def agree(got: Sequence[np.ndarray], want: Sequence[np.ndarray]) -> bool:
    """Say whether results match: floats in half their digits by the norm, and others exactly."""

    def close(a: np.ndarray, b: np.ndarray) -> bool:
        if a.shape != b.shape or b.dtype.kind not in "fc":
            return np.array_equal(a, b)
        least = min(np.finfo(a.dtype).precision, np.finfo(b.dtype).precision)
        return bool(np.linalg.norm(a - b) <= 10 ** (-least / 2) * np.linalg.norm(b))

    return len(got) == len(want) > 0 and all(map(close, got, want))


def _measure(options: argparse.Namespace, name: str, problems: list[str]) -> Row:
    """Return the outcome with each library whose results are NumPy's."""
    row: Row = {}
    for library in "numpy", *options.libraries:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            try:
                outcome = child.submit(timing.in_a_child, options, name, library).result()
            except Exception as error:
                if library == "planned" and isinstance(error, gh.UnsupportedError):
                    row[library] = row["gpuhal"]
                    print(f"{name} cannot be planned: {error}", file=sys.stderr)
                else:
                    problems.append(f"{name} fails with {library}: {describe(error)}")
                continue
        if library == "numpy" or agree(outcome.results, row["numpy"].results):
            row[library] = outcome
        else:
            problems.append(f"{name} is wrong with {library}")
    return {library: replace(outcome, results=[]) for library, outcome in row.items()}


def _ratio(row: Row, ours: str, peer: str) -> float | None:
    return row[peer].warm_seconds / row[ours].warm_seconds if {ours, peer} <= row.keys() else None


def _cells(name: str, row: Row, peer: str) -> dict[str, str]:
    def each(field: str, unit: float, digits: int, *libraries: str) -> str:
        values = [getattr(row.get(library), field, None) for library in libraries]
        return " / ".join("-" if x is None else f"{x / unit:.{digits}f}" for x in values)

    def ratio(ours: str, theirs: str) -> str:
        return "-" if (found := _ratio(row, ours, theirs)) is None else f"{found:.2f}"

    return {
        "Program": name,
        "ms": each("warm_seconds", 1e-3, 1, "gpuhal"),
        f"Over {peer}": ratio("gpuhal", peer),
        "Over jax.jit": ratio("gpuhal", "jax"),
        "Planned, over jax.jit": ratio("planned", "jax"),
        "First run, s: ours / JAX": each("first_seconds", 1, 1, "gpuhal", "jax"),
        f"Peak MiB: ours / {peer}": each("peak_bytes", 2**20, 0, "gpuhal", peer),
    }


def _targets(rows: dict[str, Row], small: set[str], peer: str) -> Iterator[list[str]]:
    def ratios(ours: str, theirs: str, names: set[str]) -> dict[str, float]:
        return {name: x for name in names if (x := _ratio(rows[name], ours, theirs))}

    on_cpu, every = peer == "numpy", set(rows)
    for label, ours, theirs, goal in (
        (f"Geometric mean over {peer}", "gpuhal", peer, 2.5 if on_cpu else 2),
        ("Planned, geometric mean over jax.jit", "planned", "jax", 0.8 if on_cpu else 1),
    ):
        if found := ratios(ours, theirs, every):
            yield [label, f"{goal}x", f"{geometric_mean(found.values()):.2f}x of {len(found)}"]
    for label, names, goal in (
        ("The worst", every - small, 0.9),
        ("The worst with arrays under 10^5 elements", every & small, 0.4 if on_cpu else 0.9),
    ):
        if found := ratios("gpuhal", peer, names):
            worst = min(found, key=found.__getitem__)
            yield [label, f"{goal}x", f"{found[worst]:.2f}x, {worst}"]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    add = parser.add_argument
    add("--npbench", type=Path, metavar="CHECKOUT", help="add twelve programs of spcl/npbench")
    add("--only", nargs="+", metavar="NAME")
    add("--libraries", nargs="+", choices=[*timing.LIBRARIES][1:], help="beside NumPy")
    add("--rounds", type=int, default=5, help="the warm runs, of which the median is shown")
    add("--scale", type=float, default=1, help="shrink our own programs, to try them out")
    add("--keep-caches", action="store_true", help="let a first run use the kernels on disk")
    options = parser.parse_args(arguments)
    device, programs = gh.device(), catalog.by_name(options.scale, options.npbench)
    if unknown := set(options.only or ()) - programs.keys():
        parser.error(f"there is no program {', '.join(unknown)}; choose from {', '.join(programs)}")
    peer = "numpy" if device.platform == "opencl" else "cupy"
    chosen = {"gpuhal", *(options.libraries or [*_OURS, "jax", peer])} - {"numpy"}
    options.libraries = [library for library in timing.LIBRARIES if library in chosen]

    rows, problems = {}, []
    for name in options.only or programs:
        rows[name] = _measure(options, name, problems)
        print(" | ".join(_cells(name, rows[name], peer).values()), file=sys.stderr, flush=True)
    cells = [_cells(name, row, peer) for name, row in rows.items()]
    small = {name for name, program in programs.items() if program.small}
    print(
        f"{device}; the host has {os.cpu_count()} cores of {timing.processor()}.",
        *results.table("Programs", [*cells[0]], [[*each.values()] for each in cells], 1),
        *results.table(
            "Targets", ["Target", "Goal", "Measured"], [*_targets(rows, small, peer)], 1
        ),
        *problems,
        sep="\n",
    )
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
