import json

import pytest

import gpuhal as gh
from gpuhal import cli, ops
from gpuhal.cli import smoke


@pytest.fixture
def gpuhal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        with pytest.raises(SystemExit) as exited:
            cli.main(arguments)
        return exited.value.code, *capsys.readouterr()

    return run


@pytest.mark.large
def test_smoke_passes(gpuhal, device):
    status, out, _ = gpuhal("smoke", "--device", device.spec, "--json")
    (report,) = json.loads(out)["devices"]
    assert [check for check in report["checks"] if not check["passed"]] == []
    assert (status, report["spec"]) == (0, device.spec)
    assert min(report["copy_gb_per_s"], report["launch_us"]) > 0


def test_smoke_reports_a_wrong_result_and_goes_on(gpuhal, device, monkeypatch):
    monkeypatch.setattr(ops, "select", lambda cond, x, y: x)
    monkeypatch.setattr(
        smoke, "CHECKS", {name: smoke.CHECKS[name] for name in ("select", "memory")}
    )
    status, out, err = gpuhal("smoke", "--device", device.spec)
    assert status == 1
    assert "values differ from the host's" in out
    assert out.endswith("1 passed, 1 failed\n")
    assert "Traceback" not in out + err


@pytest.mark.parametrize("command", ["smoke", "ops"])
def test_an_absent_device_is_a_failure(gpuhal, device, command):
    status, out, err = gpuhal(command, "--device", f"{device.platform}:99", "--json")
    assert (status, json.loads(out)["passed"]) == (1, False)
    assert "is unavailable" in err
    assert gpuhal(command, "--device", "what?")[0] == 2


def test_info_lists_devices_and_explains_what_is_missing(gpuhal, device):
    status, out, _ = gpuhal("info")
    assert status == 0
    assert device.name in out
    assert "Compiled kernels are kept in" in out
    for platform in json.loads(gpuhal("info", "--json")[1])["platforms"].values():
        assert platform["devices"] or platform["problems"]


def test_ops_prints_a_row_for_each_op(gpuhal, device):
    status, out, _ = gpuhal("ops", "--device", device.spec)
    rows = {line.split()[0]: "".join(line.split()[1:]) for line in out.splitlines() if line.strip()}
    assert (status, rows["gather"]) == (0, "N" * 15)
    assert rows["sigmoid"] == "." * 9 + ("NNNN" if device.capabilities.float64 else "NNNE") + ".."


def test_bench_times_the_rows_that_are_asked_for(gpuhal, device):
    options = "--device", device.spec, "--log2-size", "12", "--rounds", "1", "--sizes", "large"
    status, out, _ = gpuhal("bench", *options, "--only", "clamp_", "--json")
    (row,) = json.loads(out)["rows"]
    assert (status, row["name"], row["checked_by"]) == (0, "clamp_", ["host form"])
    assert (row["bytes"], row["extra_bytes"]) == (2 * 4 * 4096, 0)
    assert "clamp_" in gpuhal("bench", *options, "--only", "clamp_")[1]
    status, _, err = gpuhal("bench", *options, "--only", "clump")
    assert status == 2
    assert "no row matches 'clump'" in err


def test_bench_times_no_kernel_that_differs_from_the_host(gpuhal, device, monkeypatch):
    def clamp_(x, low, high):
        native = gh.support("relu", x.dtype).status == "native"
        return real(x, low, high + native)

    real = ops.clamp_
    monkeypatch.setattr(ops, "clamp_", clamp_)
    options = "--device", device.spec, "--log2-size", "12", "--sizes", "large", "--json"
    status, out, _ = gpuhal("bench", *options, "--only", "clamp_")
    (row,) = json.loads(out)["rows"]
    assert (status, "times" in row) == (1, False)
    assert "values differ" in row["error"]


@pytest.mark.large
def test_bench_finds_that_a_new_process_compiles_nothing(gpuhal, device):
    options = "--device", device.spec, "--extras", "startup", "--rounds", "1", "--json"
    status, out, _ = gpuhal("bench", *options)
    assert (status, json.loads(out)["rows"][0]["compiled"]) == (0, 0)
