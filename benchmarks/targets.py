"""Judging a report against the project's targets."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from gpuhal.cli.bench.cases import FAMILIES, linalg, unmarked
from gpuhal.cli.bench.measure import OURS, Row
from gpuhal.cli.bench.run import Report

_SCATTER_MEMORY = 4  # a sort keeps two copies of the keys and of their origins
_PROPORTIONAL = 15  # ten, with room for the caches' help at the lesser size
_NOT_QUADRATIC = 30  # about halfway from 10 to 100, on a log scale

Figure = Callable[[Row], float | None]


@dataclass(frozen=True)
class Verdict:
    """One target. `met` is None if nothing measured it, or not all of it."""

    target: str
    goal: str
    measured: str
    met: bool | None


def counted(report: Report, size: str = "large") -> list[Row]:
    """Return the rows of a size that have a peer and count towards the targets."""
    left_out = {"aside"} if report["device"]["kind"] == "cpu" else {"aside", "all-equal"}
    return [r for r in _section(report, size) if "ratio" in r and not left_out & {*r["tags"]}]


def family_ratios(report: Report, size: str = "large") -> dict[str, list[float]]:
    """Return each family's ratios to the fastest peer."""
    ratios = defaultdict(list)
    for row in counted(report, size):
        ratios[row["family"]].append(row["ratio"])
    return dict(ratios)


def overall(ratios: dict[str, list[float]]) -> float:
    """Return the geometric mean over families, each being the geometric mean of its rows."""
    return geometric_mean(map(geometric_mean, ratios.values()))


def _section(report: Report, section: str) -> list[Row]:
    return [row for row in report["rows"] if row["section"] == section and "error" not in row]


def _against(*others: str) -> Figure:
    """Return how many times faster we are than the fastest of these libraries or baselines."""

    def ratio(row: Row) -> float | None:
        times = row["times"]
        theirs = [
            each["median"]
            for label, each in times.items()
            if (label if each["role"] == "baseline" else each["library"]) in others
        ]
        return min(theirs) / times[OURS]["median"] if theirs else None

    return ratio


def _inverse(figure: Figure) -> Figure:
    return lambda row: 1 / value if (value := figure(row)) else None


def _worst(
    target: str,
    rows: list[Row],
    figure: str | Figure,
    *,
    least: float | None = None,
    most: float | None = None,
    form: str = "{:.2f}x",
) -> Verdict:
    """Judge every row by one bound, and name the worst."""
    goal = f"at least {form.format(least)}" if most is None else f"at most {form.format(most)}"
    values = [(row.get(figure) if isinstance(figure, str) else figure(row), row) for row in rows]
    named = [(value, row["name"]) for value, row in values if value is not None]
    if not named:
        return Verdict(target, goal, "not measured", None)
    value, name = min(named) if most is None else max(named)
    misses = sum(each < least if most is None else each > most for each, _ in named)
    detail = f" ({name}); {len(named) - misses} of {len(named)} meet it" if named[1:] else ""
    return Verdict(target, goal, form.format(value) + detail, not misses)


def _mean(report: Report, least: float, size: str = "large") -> Verdict:
    target = "Geometric mean over families, against the fastest peer"
    target += "" if size == "large" else f", on {size} arrays"
    goal, ratios = f"at least {least:.2f}x", family_ratios(report, size)
    if not ratios:
        return Verdict(target, goal, "not measured", None)
    measured = f"{overall(ratios):.2f}x over {len(ratios)} of {len(FAMILIES)} families"
    if "matmul" in ratios and (rest := {k: v for k, v in ratios.items() if k != "matmul"}):
        measured += f"; {overall(rest):.2f}x without matmul"
    return Verdict(
        target, goal, measured, overall(ratios) >= least if len(ratios) == len(FAMILIES) else None
    )


def _tagged(rows: list[Row], tag: str) -> list[Row]:
    return [row for row in rows if tag in row["tags"]]


def _of(rows: list[Row], *families: str) -> list[Row]:
    return [row for row in rows if row["family"] in families]


def _speed(report: Report, on_cpu: bool) -> Iterator[Verdict]:
    rows, host = counted(report), _section(report, "host")
    yield _mean(report, 1.8 if on_cpu else 1.3)
    judged = [row for row in rows if row["family"] not in ("matmul", "fft")]
    yield _worst("Worst large row, matmul, fft and unstable sort aside", judged, "ratio", least=0.9)
    with_libraries = _tagged(_section(report, "large"), "libraries")
    yield _worst("Rows with libraries on", with_libraries, "ratio", least=0.9 if on_cpu else 0.95)
    streaming = _tagged(_section(report, "large"), "streaming")
    share = 0.85 if on_cpu else 0.9
    yield _worst(
        "Streaming ops' share of copy bandwidth", streaming, "share", least=share, form="{:.0%}"
    )
    ordered = _tagged(rows, "ordered")
    if on_cpu:
        wide = _tagged(ordered, "rows")
        scalars = [row for row in ordered if row not in wide]
        yield _worst("Deterministic scatter-add of scalars", scalars, "ratio", least=0.9)
        yield _worst("Deterministic scatter-add of rows", wide, "ratio", least=1.5)
        figure = _inverse(_against("pyopencl.array"))
        yield _worst("Host time, as a share of pyopencl.array's", host, figure, most=1 / 3)
    else:
        target = "Deterministic scatter-add, against PyTorch's deterministic mode"
        yield _worst(target, ordered, _against("PyTorch"), least=2)
        yield _worst(
            "Host time, as a multiple of CuPy's", host, _inverse(_against("CuPy")), most=1.5
        )


def _costs(report: Report) -> Iterator[Verdict]:
    large, startup = _section(report, "large"), _section(report, "startup")
    growth, patterns = _section(report, "growth"), _section(report, "patterns")
    streaming = _tagged(large, "streaming")
    yield _worst("Extra memory of streaming ops", streaming, "extra_bytes", most=0, form="{} B")
    yield _worst(
        "Extra memory of scatter, as a multiple of its indices and updates",
        _of(large, "scatter"),
        lambda row: row["extra_bytes"] / row["read_bytes"],
        most=_SCATTER_MEMORY,
    )
    seconds = "{:.3f} s"
    yield _worst("Import, after NumPy's", startup, "import_seconds", most=0.1, form=seconds)
    yield _worst(
        "First result in a new process", startup, "first_result_seconds", most=0.7, form=seconds
    )
    yield _worst("Kernels that it compiles", startup, "compiled", most=0, form="{}")
    yield _worst("Time at ten times the size", growth, "time_growth", most=_PROPORTIONAL)
    yield _worst("Memory at ten times the size", growth + patterns, "memory_growth", most=11)
    yield _worst(
        "Scatter's time at ten times the updates", patterns, "time_growth", most=_NOT_QUADRATIC
    )


def _arrays_and_programs(report: Report) -> Iterator[Verdict]:
    """These targets are set for a CPU alone."""
    rows, eager = counted(report), _against("NumPy", "PyTorch")
    rest = _of(rows, "reductions", "cumulative sum", "masking")
    rest += [row for row in rows if row["name"] == "copy, transposed"]
    yield _worst("Stable sorts, against NumPy and PyTorch", _of(rows, "sort"), eager, least=3)
    target = "Reductions, cumulative sum, masking and transposed copy, against them"
    yield _worst(target, rest, eager, least=0.8)
    yield _worst("Our own FFT, against NumPy", _of(rows, "fft"), _against("NumPy"), least=1)
    fused = _of(_section(report, "large"), "fusion")
    yield _worst("A fused chain, against our unfused ops", fused, _against("unfused"), least=3)
    yield _worst("A fused chain, against jax.jit", fused, _against("jax.jit"), least=0.9)
    figure = _inverse(_against("calls"))
    yield _worst(
        "A replay's host time, as a share of the calls'", _section(report, "host"), figure, most=0.5
    )


def _unmarked(report: Report) -> Iterator[Verdict]:
    """These targets are set for a CPU alone."""
    rows, gain = _section(report, "unmarked"), _against(unmarked.OFF)
    stencil, formula, distances = (
        [row for row in rows if word in row["name"]] for word in ("stencil", "formula", "distances")
    )
    yield _worst("An unmarked stencil, against fusion off", stencil, gain, least=5)
    yield _worst("Its launches", stencil, "launches", most=1, form="{}")
    yield _worst("An unmarked formula, against fusion off", formula, gain, least=4)
    yield _worst("Unmarked squared distances, against fusion off", distances, gain, least=3)
    target = "Extra memory of the stencil and the distances"
    yield _worst(target, stencil + distances, "extra_bytes", most=0, form="{} B")
    target, figure = "Host time, against pyopencl.array's", _against("pyopencl.array")
    yield _worst(target, _section(report, "host"), figure, least=1)


def _linalg(report: Report, on_cpu: bool) -> Iterator[Verdict]:
    rows = _section(report, "linalg")
    if not on_cpu:
        yield _worst("Factorisations, against CuPy", rows, _against("CuPy"), least=0.95)
        return
    tiny = [row for row in rows if linalg.TINY in row["name"]]
    yield _worst("Large factorisations", [r for r in rows if r not in tiny], "ratio", least=0.9)
    for peer, least in ("NumPy", 3), ("PyTorch", 1):
        yield _worst(f"Tiny solves and inverses, against {peer}", tiny, _against(peer), least=least)


def _network(report: Report, on_cpu: bool) -> Iterator[Verdict]:
    """The targets for speed are set for a CPU alone."""
    rows, gain = _section(report, "network"), _against("PyTorch")
    target = "Attention's extra memory at ten times the length"
    yield _worst(target, _tagged(rows, "tenfold"), "extra_growth", most=10)
    if not on_cpu:
        return
    for family in "convolution", "attention":
        yield _worst(f"{family.capitalize()}, against PyTorch", _of(rows, family), gain, least=0.8)
    for family in "softmax", "cross-entropy", "norms", "pooling":
        yield _worst(f"{family.capitalize()}, against PyTorch", _of(rows, family), gain, least=1.5)
    yield _worst("Batch norm, against PyTorch", _of(counted(report), "batch norm"), gain, least=1)


def verdicts(report: Report) -> list[Verdict]:
    """Return a verdict for each target of this kind of device."""
    on_cpu = report["device"]["kind"] == "cpu"
    return [
        *_speed(report, on_cpu),
        _mean(report, 1.5 if on_cpu else 1, "medium"),
        _mean(report, 0.5 if on_cpu else 1, "small"),
        *_costs(report),
        *_linalg(report, on_cpu),
        *_network(report, on_cpu),
        *(_arrays_and_programs(report) if on_cpu else ()),
        *(_unmarked(report) if on_cpu else ()),
    ]
