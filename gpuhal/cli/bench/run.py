"""Choosing the rows, and measuring them one after another into a report."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gpuhal as gh
from gpuhal.cli.bench import startup
from gpuhal.cli.bench.case import Case, Contender
from gpuhal.cli.bench.cases import (
    FAMILIES,
    cliffs,
    indexing,
    linalg,
    network,
    programs,
    rows_and_pooling,
    unmarked,
)
from gpuhal.cli.bench.measure import OURS, Row, Trial, describe
from gpuhal.cli.bench.timing import Timer
from gpuhal.cli.reports import describe as describe_device

Report = dict[str, Any]

SIZES = ("large", "medium", "small")
EXTRAS = ("unmarked", "cliffs", "linalg", "network", "host", "startup", "growth", "patterns")
_SMALL = 1 << 12
_HOST_SIZE = 256
_BYTES_AN_ELEMENT = 32  # the most that one contender's operands and temporaries take


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, got {text}")
        return int(text)

    return integer


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose what is measured."""
    add = parser.add_argument
    add("--only", nargs="+", metavar="TEXT", help="families, or else parts of rows' names")
    add("--sizes", nargs="*", choices=SIZES, help="time each op at these sizes")
    add(
        "--extras",
        nargs="*",
        choices=EXTRAS,
        help="sections beside the ops at each size; docs/performance.md describes them",
    )
    add(
        "--log2-size",
        type=_at_least(12),
        metavar="N",
        help="the large size (default: 24, or 26 on a GPU, or less if memory is short)",
    )
    add("--rounds", type=_at_least(1), default=5, metavar="N", help="turns each (default: 5)")


@dataclass(frozen=True)
class Step:
    """A row that has yet to be measured."""

    section: str
    family: str
    name: str
    case: Case | None = None


def _steps(section: str, on_gpu: bool) -> Iterator[Step]:
    if section == "startup":
        yield Step(section, "startup", "a new process")
        return
    families = {
        "unmarked": {"unmarked": unmarked.CASES},
        "cliffs": {"cliffs": cliffs.CASES},
        "linalg": {"linalg": linalg.CASES},
        "network": {
            "convolution": network.CONVOLUTION,
            "attention": network.ATTENTION,
            **rows_and_pooling.FAMILIES,
        },
        "host": {"host time": programs.SMALL_OPS},
        "patterns": {"scatter": indexing.INDEX_PATTERNS},
        # A matrix product's work grows faster than its operands.
        "growth": {name: cases[:1] for name, cases in FAMILIES.items() if name != "matmul"},
    }.get(section, FAMILIES)
    for family, cases in families.items():
        for case in cases:
            if on_gpu or "unordered" not in case.tags:  # a CPU's scatter has only one order
                yield Step(section, family, case.name, case)


def choose(options: argparse.Namespace, device: gh.Device, default: Sequence[str]) -> list[Step]:
    """Return the steps that the options ask for, from the `default` sections if they name none."""
    named = [*(options.sizes or ()), *(options.extras or ())]
    on_gpu = device.capabilities.kind != "cpu"
    steps = [
        step for section in dict.fromkeys(named or default) for step in _steps(section, on_gpu)
    ]

    def matches(step: Step, text: str) -> bool:
        return step.family == text if text in FAMILIES else text.lower() in step.name.lower()

    for text in options.only or ():
        if not any(matches(step, text) for step in steps):
            raise ValueError(f"--only: no row matches {text!r}; the families are {list(FAMILIES)}")
    return [s for s in steps if not options.only or any(matches(s, t) for t in options.only)]


class Benchmark:
    """Measures steps on `stream`, which must be current, and gathers them in `report`."""

    def __init__(
        self, stream: gh.Stream, options: argparse.Namespace, peers: Sequence[Contender] = ()
    ) -> None:
        capabilities = stream.device.capabilities
        fits = (capabilities.memory_bytes // (4 * _BYTES_AN_ELEMENT)).bit_length() - 1
        large = 1 << (options.log2_size or min(24 if capabilities.kind == "cpu" else 26, fits))
        self._sizes = {"large": large, "medium": max(large // 16, _SMALL), "small": _SMALL}
        self._stream, self._peers, self._rounds = stream, peers, options.rounds
        self.report: Report = {
            "passed": True,
            "device": describe_device(stream.device)
            | {"kind": capabilities.kind, "compute_units": capabilities.compute_units},
            "versions": {OURS: gh.__version__} | {peer.name: peer.version for peer in peers},
            "sizes": self._sizes,
            "rows": [],
        }

    def repeats(self, step: Step) -> bool:
        """Say whether a step has been measured at its size, as happens when sizes are tiny."""
        size = self._sizes.get(step.section)
        done = [(row["name"], self._sizes.get(row["section"])) for row in self.report["rows"]]
        return size is not None and (step.name, size) in done

    def measure(self, step: Step) -> Row:
        """Add a row to the report and return it. One that fails has an `error` and no times."""
        row: Row = {"section": step.section, "family": step.family, "name": step.name}
        row["tags"] = list(step.case.tags) if step.case else []
        try:
            row |= self._figures(step)
        except Exception as error:
            row["error"] = describe(error)
        self.report["rows"].append(row)
        self.report["passed"] &= not (row.get("error") or row.get("problems"))
        return row

    def _figures(self, step: Step) -> Row:
        stream, large = self._stream, self._sizes["large"]
        if step.case is None:
            return startup.measure(stream.device, self._rounds)
        if step.section == "host":
            trial = Trial(step.case, _HOST_SIZE, stream, host_only=True, rotate=False)
            return trial.run(self._peers, self._rounds, None)
        if step.section == "patterns":
            return self._growth(step.case, max(large // 64, _SMALL))
        if step.section == "growth":
            room = stream.device.capabilities.memory_bytes // (10 * _BYTES_AN_ELEMENT)
            return self._growth(step.case, min(large, 1 << room.bit_length() - 1))
        if "tenfold" in step.case.tags:
            return self._growth(step.case, large)
        size = self._sizes.get(step.section, large)
        return Trial(step.case, size, stream).run(self._peers, self._rounds, lambda: self._copy)

    def _growth(self, case: Case, size: int) -> Row:
        before, after = (
            Trial(case, n, self._stream, rotate=False).run((), min(self._rounds, 2), None)
            for n in (size, 10 * size)
        )
        self._stream.device.memory.trim()
        seconds = [row["times"][OURS]["median"] for row in (before, after)]
        memory = [row["bytes"] + row["extra_bytes"] for row in (before, after)]
        growth = {"time_growth": seconds[1] / seconds[0], "memory_growth": memory[1] / memory[0]}
        if before["extra_bytes"]:
            growth["extra_growth"] = after["extra_bytes"] / before["extra_bytes"]
        return after | growth | {"from_size": size}

    @cached_property
    def _copy(self) -> tuple[Timer, int]:
        """The fastest large copy of any contender, and its bytes. Each row times it again."""
        trial = Trial(FAMILIES["copy"][0], self._sizes["large"], self._stream)
        row = trial.run(self._peers, self._rounds, None)
        fastest = min(row["times"], key=lambda label: row["times"][label]["median"])
        return trial.entries[fastest].timer, row["bytes"]


def run(options: argparse.Namespace, tell: Callable[[str], None]) -> Report:
    """Measure gpuhal alone. `tell` hears of progress."""
    with gh.Stream(options.device) as stream:
        steps = choose(options, stream.device, ["large", "host", "startup"])
        benchmark = Benchmark(stream, options)
        for done, step in enumerate(steps):
            tell(f"{stream.device.spec} [{done + 1}/{len(steps)}] {step.name}")
            benchmark.measure(step)
    return benchmark.report
