"""The benchmark's harness. No test here depends on how long anything takes."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks import cold, peers, results, targets
from benchmarks.peers import with_numpy
from gpuhal import ops
from gpuhal.cli.bench import inputs
from gpuhal.cli.bench.cases import (
    FAMILIES,
    cliffs,
    indexing,
    linalg,
    network,
    programs,
    rows_and_pooling,
)
from gpuhal.cli.bench.measure import WrongResultError, require_agreement

CASES = {case.name: case for family in FAMILIES.values() for case in family}


@pytest.fixture
def benchmark_of(device, tmp_path):
    def run(*arguments):
        path = tmp_path / "report.json"
        options = ["--device", device.spec, "--log2-size", "12", "--rounds", "1", "--plain-malloc"]
        status = command.main([*options, "--peers", "numpy", "--json", str(path), *arguments])
        report = json.loads(path.read_text())
        return status, {row["name"]: row for row in report["rows"]}

    return run


def test_rows_are_checked_and_then_timed(benchmark_of, capsys):
    status, rows = benchmark_of("--only", "clamp_", "add_")
    assert (status, list(rows)) == (0, ["add_", "clamp_"])
    for row in rows.values():
        ours, theirs = row["times"]["gpuhal"], row["times"]["NumPy"]
        assert row["checked_by"] == ["NumPy"]
        assert row["ratio"] == theirs["median"] / ours["median"]
        assert ours["output"] == theirs["output"] == "reused"
    assert "| clamp_ |" in capsys.readouterr().out


def test_a_wrong_result_is_not_timed_and_costs_no_other_row(benchmark_of, monkeypatch, capsys):
    def add_but_one(x, y):
        real(x[:-4], y[:-4])

    real = ops.add_
    monkeypatch.setattr(ops, "add_", add_but_one)
    status, rows = benchmark_of("--only", "clamp_", "add_")
    assert (status, "times" in rows["add_"], "ratio" in rows["clamp_"]) == (1, False, True)
    assert "no peer agrees with gpuhal" in capsys.readouterr().out


def test_a_failing_idiom_or_peer_costs_only_itself(benchmark_of, monkeypatch, capsys):
    def load(name, device):
        if name != "numpy":
            raise ImportError("it is not installed")
        ways = {"wrong": lambda x: x, "broken": lambda x: 1 / 0, "right": lambda x: x.clip(-1, 1)}
        return replace(with_numpy.contender(device), idioms=lambda *_: ways)

    monkeypatch.setattr(peers, "load", load)
    status, rows = benchmark_of("--only", "clamp_", "--peers", "torch", "numpy")
    row = rows["clamp_"]
    assert (status, row["fastest"]) == (1, "NumPy right")
    assert list(row["problems"]) == ["NumPy wrong", "NumPy broken"]
    assert row["times"]["NumPy right"]["output"] == "new"
    assert "torch did not load" in capsys.readouterr().out


def test_extra_memory_is_seen_and_grows_with_the_size(benchmark_of, monkeypatch):
    real = ops.add_
    monkeypatch.setattr(ops, "add_", lambda x, y: real(x, ops.snapshot(y)))
    assert benchmark_of("--only", "add_")[1]["add_"]["extra_bytes"] == 4 * 4096
    row = benchmark_of("--only", "add_", "--extras", "growth")[1]["add_"]
    assert row["memory_growth"] == 10


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("copy", lambda x: np.nextafter(x, 9)),
        ("copy", lambda x: x[None]),
        ("copy", lambda x: x.astype("float64")),
        ("tanh", lambda x: np.where(x == x[7], np.nan, x)),
        ("tanh", lambda x: x * 1.001),
        ("random normal", lambda x: x * 1.2),
        ("random normal", lambda x: x + 0.2),
    ],
)
def test_results_that_differ_are_told_apart(name, spoil):
    x = np.random.default_rng(0).standard_normal(4096, "float32")
    require_agreement(CASES[name], x, x.copy())
    with pytest.raises(WrongResultError):
        require_agreement(CASES[name], spoil(x), x)


@pytest.mark.host_only
def test_every_case_has_its_own_name_and_operands_at_every_size():
    assert len(CASES) == sum(map(len, FAMILIES.values()))
    extras = [*indexing.INDEX_PATTERNS, *programs.SMALL_OPS, *cliffs.CASES, *linalg.CASES]
    extras += [*network.CONVOLUTION, *network.ATTENTION]
    extras += [case for family in rows_and_pooling.FAMILIES.values() for case in family]
    for case in [*CASES.values(), *extras]:
        for size in 1 << 12, 1 << 13, 10 << 12, 10 << 27:
            arrays = [x for x in case.inputs(size).values() if isinstance(x, inputs.Input)]
            assert min(x.nbytes for x in arrays) > 0, case.name


def _report(*rows, name="a CPU"):
    def row(family, name, ratio, *tags):
        def times(library, role, seconds):
            figures = dict.fromkeys(["median", "low", "high"], seconds)
            return figures | {"samples": 3, "library": library, "role": role, "output": "new"}

        return {
            **{"section": "large", "family": family, "name": name, "tags": list(tags)},
            **{"bytes": 8, "read_bytes": 4, "extra_bytes": 0, "fastest": "NumPy", "ratio": ratio},
            "times": {"gpuhal": times("gpuhal", "ours", 1), "NumPy": times("NumPy", "peer", ratio)},
        }

    device = {"name": name, "spec": "opencl:0", "driver": "", "kind": "cpu", "compute_units": 2}
    header = {"device": device, "sizes": {"large": 4096}, "versions": {"NumPy": "2"}}
    return header | {"rows": [row(*each) for each in rows]}


@pytest.mark.host_only
def test_families_weigh_the_same_and_a_partial_run_meets_no_mean():
    report = _report(
        ("copy", "a", 32), ("copy", "b", 32), ("matmul", "c", 0.5), ("sort", "d", 0.1, "aside")
    )
    mean, worst, share, *_ = targets.verdicts(report)
    assert (mean.measured[:12], mean.met) == ("4.00x over 2", None)
    assert (worst.measured[:6], worst.met) == ("32.00x", True)
    assert (share.measured, share.met) == ("not measured", None)
    assert targets.verdicts(_report(("copy", "a", 5), ("copy", "b", 0.89)))[1].met is False


@pytest.mark.host_only
def test_a_later_run_replaces_rows_even_with_worse_ones():
    first, second = _report(("copy", "a", 2), ("copy", "b", 2)), _report(("copy", "a", 1))
    assert [row["ratio"] for row in results.merged([first, second])["rows"]] == [1, 2]
    with pytest.raises(ValueError, match="differ in device"):
        results.merged([first, _report(name="another")])


@pytest.mark.host_only
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_tables_and_the_plot_are_remade_from_a_file(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    saved, plot = tmp_path / "saved.json", tmp_path / "plot.svg"
    results.save(_report(("copy", "a", 4), ("sort", "b", 0.25)), saved)
    assert command.main(["--load", str(saved), "--plot", str(plot)]) == 0
    assert "| sort | 1 | 0.25x | 0.25x | 0.25x |" in capsys.readouterr().out
    assert {"copy", "4.00x", "sort", "0.25x"} <= set(ElementTree.parse(plot).getroot().itertext())


@pytest.mark.host_only
def test_first_runs_take_turns_on_both_checkouts_with_empty_caches(tmp_path, monkeypatch, capsys):
    other, log = tmp_path / "other" / "gpuhal", tmp_path / "log"
    other.mkdir(parents=True)
    (other / "__init__.py").write_text("__version__ = 'other'")
    code = f"""if True:
        import os, gpuhal
        print(gpuhal.__version__ == "other", file=open({str(log)!r}, "a"))
        for name in "GPUHAL_CACHE_DIR", "POCL_CACHE_DIR":
            os.mkdir(os.environ[name])
        print(5 if gpuhal.__version__ == "other" else 0)
    """
    monkeypatch.setattr(cold, "programs", lambda: {"other_sizes": ["-c", code]})
    cold.main(["--beside", str(other.parent), "--rounds", "2"])
    assert log.read_text().split() == ["False", "True"] * 2
    assert "| compiles waited for at other sizes | 0 | 5 |  | yes |" in capsys.readouterr().out
