"""`gpuhal sanitize` with a stand-in for compute-sanitizer. ci/opencl has the tests on Oclgrind."""

import json
import os
import subprocess
import sys

import pytest

from gpuhal.cli import main
from gpuhal.cli.sanitize import FAULTS_FOUND, NOT_CHECKED

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in is a script")

# As NVIDIA's manual has it: options come before the program, %p in the log's name is a process id,
# each line has a prefix, and with no --error-exitcode the status is the program's.
STAND_IN = """
import argparse, json, os, subprocess, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--tool", choices=["memcheck", "racecheck", "initcheck", "synccheck"])
parser.add_argument("--target-processes", choices=["application-only", "all"])
parser.add_argument("--report-api-errors", choices=["all", "explicit", "no"])
parser.add_argument("--show-backtrace", choices=["yes", "host", "device", "no"])
for name in "--require-cuda-init", "--check-api-memory-access":
    parser.add_argument(name, choices=["yes", "no"])
for name in "--padding", "--print-limit":
    parser.add_argument(name, type=int)
parser.add_argument("--log-file")
parser.add_argument("program", nargs=argparse.REMAINDER)
options = parser.parse_args()
status = subprocess.call(options.program)
clean = "ERROR SUMMARY: 0 errors"
if options.tool == "racecheck":
    clean = "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"
lines = ["COMPUTE-SANITIZER", *json.loads(os.environ["REPORTS"]).get(options.tool, [clean])]
with open(options.log_file.replace("%p", str(os.getpid())), "w") as log:
    log.writelines(f"========= {line}\\n" for line in lines)
sys.exit(status)
"""
ON_CUDA = 'touch "$GPUHAL_SANITIZE/$GPUHAL_DEVICE.launched"'


@pytest.fixture
def sanitize(tmp_path, monkeypatch, capfd):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(f"#!{sys.executable} -S\n{STAND_IN}")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("GPUHAL_DEVICE", raising=False)

    def run(script, **reports):
        monkeypatch.setenv("REPORTS", json.dumps(reports))
        with pytest.raises(SystemExit) as ending:
            main(["sanitize", "--tool", "compute-sanitizer", "--", "sh", "-c", script])
        return ending.value.code, *capfd.readouterr()

    return run


@pytest.mark.host_only
def test_a_sound_program_runs_under_each_check_and_passes(sanitize):
    status, output, errors = sanitize(f"{ON_CUDA}; echo ran")
    assert (status, output) == (0, "ran\n" * 4)
    assert errors.endswith("compute-sanitizer found no fault\n")


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("check", "report", "summary"),
    [
        ("memcheck", "Invalid __global__ write of size 4 bytes", "ERROR SUMMARY: 1 error"),
        ("racecheck", "Warning: Race reported", "RACECHECK SUMMARY: 1 hazard displayed (0 errors)"),
        ("initcheck", "Uninitialized __global__ memory read", "ERROR SUMMARY: 10 errors"),
    ],
    ids=["overrun", "race", "unset"],
)
def test_a_report_is_shown_and_fails_the_run(sanitize, check, report, summary):
    status, _, errors = sanitize(ON_CUDA, **{check: [report, summary]})
    assert status == FAULTS_FOUND
    assert report in errors
    assert f"{check} found faults" in errors


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("script", "reports", "expected", "words"),
    [
        (f"{ON_CUDA}; exit 7", {}, 7, "failed with status 7"),
        ("exit 7", {}, 7, "launched no kernel"),
        ("true", {}, NOT_CHECKED, "launched no kernel"),
        (f"{ON_CUDA}; GPUHAL_DEVICE=hip; {ON_CUDA}", {}, NOT_CHECKED, "ran unchecked on hip"),
        (ON_CUDA, {"racecheck": ["Error: Device not supported"]}, NOT_CHECKED, "not supported"),
    ],
    ids=["fails", "fails early", "no kernel", "another device", "no summary"],
)
def test_a_run_that_proves_nothing_does_not_pass(sanitize, script, reports, expected, words):
    status, _, errors = sanitize(script, **reports)
    assert status == expected
    assert words in errors


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("program", "expected", "words"),
    [(sys.executable, NOT_CHECKED, "oclgrind is missing. Install"), ("absent", 127, "absent is")],
    ids=["tool", "program"],
)
def test_what_is_missing_is_named(monkeypatch, tmp_path, capfd, program, expected, words):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=f"^{expected}$"):
        main(["sanitize", "--tool", "oclgrind", "--", program])
    assert words in capfd.readouterr().err


def test_the_program_has_exact_fresh_blocks_and_tells_where_it_launched(device, tmp_path):
    script = """if True:
        import gpuhal as gh
        first = gh.zeros(3, "float32")._view.block
        second = gh.empty(3, "float32")._view.block
        assert first.nbytes == second.nbytes == 12 and first is not second"""
    environment = os.environ | {"GPUHAL_SANITIZE": str(tmp_path), "GPUHAL_DEVICE": device.spec}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    kind = "oclgrind" if "Oclgrind" in device.driver else device.platform
    assert [each.name for each in tmp_path.iterdir()] == [f"{kind}.launched"]
