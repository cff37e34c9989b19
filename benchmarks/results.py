"""Saved reports: writing, merging, and showing them as Markdown."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean

from benchmarks import targets
from gpuhal.cli.bench import text
from gpuhal.cli.bench.run import Report


def save(report: Report, path: Path) -> None:
    """Write a report with its verdicts. A run that is stopped midway leaves a whole file."""
    verdicts = [asdict(each) for each in targets.verdicts(report)]
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(report | {"targets": verdicts}, indent=1) + "\n")
    partial.replace(path)


def merged(reports: Sequence[Report]) -> Report:
    """Join runs on one device. A later row replaces an earlier one, whether better or worse."""
    first = reports[0]
    for report in reports:
        for key in "device", "sizes", "reuses_memory":
            if report.get(key) != first.get(key):
                raise ValueError(
                    f"the runs differ in {key}: {first.get(key)} and {report.get(key)}"
                )
    rows = {(row["section"], row["name"]): row for report in reports for row in report["rows"]}
    versions = {name: each for report in reports for name, each in report["versions"].items()}
    missing = {
        name: why for report in reports for name, why in report.get("missing_peers", {}).items()
    }
    passed = not missing and not any(text.failures(list(rows.values())))
    changes = {"rows": list(rows.values()), "versions": versions, "missing_peers": missing}
    return first | changes | {"passed": passed}


def table(
    title: str, headings: Sequence[str], lines: Sequence[Sequence[str]], words: int
) -> Iterator[str]:
    """Yield a table's lines. The first `words` columns are text, and the rest are figures."""
    yield f"\n## {title}\n"
    yield f"| {' | '.join(headings)} |"
    yield "|" + "---|" * words + "--:|" * (len(headings) - words)
    for line in lines:
        yield f"| {' | '.join(line)} |"


def _lines(report: Report) -> Iterator[str]:
    yield "{name} ({spec}, {compute_units} compute units), {driver}.".format(**report["device"])
    yield ", ".join(f"{name} {version}" for name, version in report["versions"].items()) + "."
    if copies := [row["copy_gb_per_s"] for row in report["rows"] if "copy_gb_per_s" in row]:
        yield f"Copy bandwidth, read plus write: {min(copies):.1f} to {max(copies):.1f} GB/s."
    for title, headings, lines in text.tables(report):
        yield from table(title, headings, lines, 1)
    if ratios := targets.family_ratios(report):
        lines = [
            [family, str(len(each)), *(f"{f(each):.2f}x" for f in (geometric_mean, min, max))]
            for family, each in ratios.items()
        ]
        headings = "Family", "Rows", "Geometric mean", "Worst", "Best"
        yield from table("Families, against the fastest peer", headings, lines, 1)
    words = {True: "yes", False: "**no**", None: ""}
    lines = [[v.target, v.goal, v.measured, words[v.met]] for v in targets.verdicts(report)]
    yield from table("Targets", ("Target", "Goal", "Measured", "Met"), lines, 4)
    failures = [
        f"{name} did not load: {why}" for name, why in report.get("missing_peers", {}).items()
    ]
    if failures := [*failures, *text.failures(report["rows"])]:
        yield "\n## Failures\n\nThe figures above leave these out.\n"
        yield from (f"- {each}" for each in failures)


def markdown(report: Report) -> str:
    """Return the tables, the verdicts and the failures."""
    return "\n".join(_lines(report))
