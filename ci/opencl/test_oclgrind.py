"""Oclgrind, as CI sets it up, catches planted faults and passes their cures."""

import gc
import os
import re
import subprocess
import sys

import pytest

import gpuhal as gh
from ci.planted import FAULTS, launch
from ci.record import ROOT
from gpuhal.cli.sanitize import FAULTS_FOUND, NOT_CHECKED

pytestmark = pytest.mark.usefixtures("gpuhal_device")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(oclgrind_log, fault):
    broken, cured, message = FAULTS[fault]
    launch(broken)
    assert message in oclgrind_log.take()
    launch(cured)
    assert oclgrind_log.take() == ""


def test_a_line_in_the_log_fails_a_test_that_would_pass(tmp_path):
    test = tmp_path / "test_overrun.py"
    test.write_text("from ci.planted import launch\ndef test(): launch('x[8] = 0;')")
    command = [sys.executable, "-m", "pytest", "-p", "ci.opencl.oclgrind", test]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "Oclgrind reports" in run.stdout


def sanitized(*arguments):
    """Run Python under `gpuhal sanitize`, from outside the Oclgrind that runs these tests."""
    ours = ("OCLGRIND_", "LD_PRELOAD")
    outside = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [sys.executable, "-m", "gpuhal", "sanitize", "--tool", "oclgrind", "--"]
    command += [sys.executable, *arguments]
    run = subprocess.run(
        command, cwd=ROOT, env=outside, capture_output=True, text=True, check=False
    )
    return run.returncode, run.stderr


@pytest.mark.parametrize("fault", ["overrun", "race", "unset global"])
def test_sanitize_fails_a_program_with_a_fault_and_reports_it_once(fault):
    status, errors = sanitized("-m", "ci.planted", fault)
    assert status == FAULTS_FOUND
    assert FAULTS[fault][2] in errors
    assert re.search(r"At line 4 .* of kernel\n(?!\s+#)", errors)
    assert 1 <= errors.count("Kernel: planted") <= 2  # a race is of reads and of writes


def test_sanitize_passes_the_cures_and_our_own_ops():
    assert sanitized("-m", "ci.planted") == (0, "gpuhal sanitize: oclgrind found no fault\n")


def test_sanitize_keeps_a_childs_fault_when_its_parent_opens_the_device_later():
    script = """if True:
        import subprocess, sys
        from ci.planted import launch
        subprocess.run([sys.executable, "-m", "ci.planted", "overrun"], check=True)
        launch("x[id] = id;")"""
    assert sanitized("-c", script)[0] == FAULTS_FOUND


def test_sanitize_with_checked_sees_past_a_view_and_into_fresh_memory():
    script = """if True:
        import gpuhal as gh
        kernel = gh.Kernel(
            "HAL_KERNEL void f(HAL_GLOBAL i32 *y, HAL_GLOBAL const i32 *x) { y[2] = x[0]; }")
        with gh.checked():
            kernel(gh.zeros(3, "int32"), gh.empty(1, "int32"), size=1)
            kernel(gh.zeros(3, "int32")[:2], [1], size=1)"""
    status, errors = sanitized("-c", script)
    assert status == FAULTS_FOUND
    assert "Uninitialized" in errors
    assert re.search(r"f wrote past the end of y.*\s+.*: gh.checked\(\) found faults", errors)


def test_sanitize_gives_the_programs_own_status_and_refuses_to_pass_no_kernels():
    assert sanitized("-c", "from ci.planted import launch; launch('x[id] = 0;'); exit(7)")[0] == 7
    assert sanitized("-c", "import gpuhal; gpuhal.asarray([1])")[0] == NOT_CHECKED


def test_a_dropped_kernels_constants_do_not_spoil_a_later_array():
    for k in range(20):  # more programs than the compiler keeps
        source = f"""const f32 TABLE[] = {{1, {k}}};
        HAL_KERNEL void pick(HAL_GLOBAL f32 *x, i32 i) {{ x[0] = TABLE[i]; }}"""
        gh.Kernel(source)(picked := gh.empty(1, "float32"), 1, size=1)
        gc.collect()
        x = gh.full(50 + k, 3, "int64")
        assert (picked.item(), (x + x).numpy().tolist()) == (k, [6] * (50 + k))
