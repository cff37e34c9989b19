"""A report's rows as cells of text, for a terminal or for Markdown."""

from collections.abc import Iterator
from typing import Any

from gpuhal.cli.bench.measure import OURS, Row
from gpuhal.cli.bench.run import EXTRAS, SIZES, Report
from gpuhal.runtime.sizes import readable

_TITLES = {
    "unmarked": "Plain array code, which fuses by itself",
    "cliffs": "Inputs that need a way of their own",
    "linalg": "Linear algebra",
    "network": "The ops of a network",
    "host": "The host's time to issue a small, warm op",
    "startup": "Start-up, with a warm disk cache",
    "growth": "At ten times the large size",
    "patterns": "Scatter's index patterns, at ten times the updates",
}


def duration(seconds: float) -> str:
    """Return three digits and a unit."""
    scale, unit = (1, "s") if seconds > 0.999 else (1e3, "ms") if seconds > 999e-6 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def _timing(times: dict[str, Any]) -> str:
    """Return the median, and half the distance between the quartiles as a share of it."""
    spread = (times["high"] - times["low"]) / 2 / times["median"]
    return duration(times["median"]) + (f" ±{spread:.0%}" if times["samples"] > 1 else "")


def cells(row: Row) -> dict[str, str]:
    """Return a measured row's cells by heading."""
    if row["section"] == "startup":
        return {
            "Work": row["name"],
            "Import, after NumPy's": duration(row["import_seconds"]),
            "First result": duration(row["first_result_seconds"]),
            "Kernels compiled": str(row["compiled"]),
        }
    times = row["times"]
    shown = {"Work": row["name"], OURS: _timing(times[OURS])}
    if row.get("library"):
        shown["Work"] += f" (by {row['library']})"
    if "time_growth" in row:
        return shown | {
            "Time": f"{row['time_growth']:.1f}x",
            "Memory": f"{row['memory_growth']:.1f}x",
        }
    if "ratio" in row:
        peer = times[row["fastest"]]
        form = "" if peer["output"] == times[OURS]["output"] else f" ({peer['output']})"
        shown |= {"Fastest peer": row["fastest"] + form, "Its time": _timing(peer)}
        shown["Ratio"] = f"{row['ratio']:.2f}x"
    if "share" in row:
        shown["GB/s"] = f"{row['bytes'] / times[OURS]['median'] / 1e9:.1f}"
        shown["Of copy"] = f"{row['share']:.0%}"
    if row["section"] != "host":
        shown["Extra memory"] = readable(row["extra_bytes"]) if row["extra_bytes"] else "0"
    if row["section"] in ("unmarked", "cliffs"):
        shown["Launches"] = str(row["launches"])
    beside = [
        f"{label} {duration(each['median'])}"
        for label, each in times.items()
        if each["role"] == "baseline"
        or (row["section"] == "host" and label not in (OURS, row.get("fastest")))
    ]
    return shown | ({"Beside": ", ".join(beside)} if beside else {})


def tables(report: Report) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Yield each section's title, headings and lines."""
    for section in (*SIZES, *EXTRAS):
        rows = [cells(r) for r in report["rows"] if r["section"] == section and "error" not in r]
        if rows:
            size = report["sizes"].get(section, 1).bit_length() - 1
            title = _TITLES.get(section, f"{section.capitalize()} arrays: 2^{size} elements")
            fullest = sorted(rows, key=len, reverse=True)
            headings = list(dict.fromkeys(heading for row in fullest for heading in row))
            yield title, headings, [[row.get(each, "") for each in headings] for row in rows]


def failures(rows: list[Row]) -> Iterator[str]:
    """Yield a line for each row or peer that failed."""
    for row in rows:
        found = {OURS: row["error"]} if "error" in row else row.get("problems", {})
        for who, problem in found.items():
            yield f"{row['name']} ({row['section']}), {who}: {problem}"
