"""The benchmark's sweep of `gpuhal.numpy`. No test here depends on how long anything takes."""

import json

import numpy as np
import pytest

import gpuhal as gh
import gpuhal.numpy
from benchmarks import numpy_sweep
from benchmarks.numpy_sweep import Cost, Row, WrongResultError, require_agreement


def sweep(device, *arguments):
    options = ["--device", device.spec, "--log10-size", "3", "--plain-malloc"]
    with gh.emulation("force"):
        return numpy_sweep.main([*options, *arguments])


def test_a_call_is_measured_at_two_sizes(device, tmp_path):
    assert sweep(device, "--only", "outer", "--json", str(tmp_path / "rows.json")) == 0
    rows = {row["code"]: row for row in json.loads((tmp_path / "rows.json").read_text())}
    for small, large in (rows["np.outer(row, row)"][library] for library in ("ours", "numpys")):
        assert 10 * 10 * 8 <= small["peak_bytes"] < large["peak_bytes"]
        assert large["peak_bytes"] >= 31 * 31 * 8


def test_a_wrong_result_fails_the_sweep(device, monkeypatch, capsys):
    monkeypatch.setattr(gpuhal.numpy, "outer", lambda a, b: a[:, None] + b)
    assert sweep(device, "--only", "outer") == 1
    assert "differ from NumPy's" in capsys.readouterr().out


@pytest.mark.parametrize("wrong", [[1.0, 2.001], [1.0, np.nan], [1, 2], [[1.0, 2.0]]])
def test_values_dtypes_and_shapes_are_checked(wrong):
    require_agreement(np.array([1, 2 + 1e-12]), np.array([1.0, 2.0]))
    with pytest.raises(WrongResultError):
        require_agreement(np.array(wrong), np.array([1.0, 2.0]))


def test_the_targets_are_judged():
    linear = [Cost(0.01, 10**7), Cost(0.1, 10**8)]
    quadratic = [Cost(0.01, 10**7), Cost(1, 10**9)]
    assert list(Row("", linear, linear).misses()) == []
    assert list(Row("", quadratic, linear).misses()) == ["slow", "time grows", "memory grows"]


def test_every_function_that_takes_arrays_has_a_call():
    assert numpy_sweep.uncovered() == []
