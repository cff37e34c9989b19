"""Oclgrind, as CI sets it up, catches planted faults and passes their cures."""

import subprocess
import sys

import pytest

import gpuhal as gh
from ci.record import ROOT

pytestmark = pytest.mark.usefixtures("gpuhal_device")

SWAP = """
    HAL_LOCAL i32 shared[8];
    shared[id] = id;
    {}
    x[id] = shared[7 - id];"""
FAULTS = {
    "race": ("x[0] += id;", "hal_atomic_add(i32, x, id);", "data race at global memory"),
    "missing barrier": (SWAP.format(""), SWAP.format("hal_barrier();"), "data race at local"),
    "divergent barrier": ("if (id < 4) hal_barrier();", "hal_barrier();", "divergence"),
    "overrun": ("x[id + 1] = id;", "x[id] = id;", "Invalid write of size 4"),
    "overread": ("if (id == 0) x[0] = x[8];", "if (id == 0) x[0] = x[7];", "Invalid read"),
    "unset local": ("HAL_LOCAL i32 a[8]; x[id] = a[id];", "x[id] = 0;", "Uninitialized value"),
    "unset global": ("x[id] = fresh[id];", "fresh[id] = 1; x[id] = fresh[id];", "Uninitialized"),
}


def launch(body):
    kernel = gh.Kernel(f"""
        HAL_KERNEL void planted(HAL_GLOBAL i32 *x, HAL_GLOBAL i32 *fresh) {{
            const i32 id = hal_local_id(0);
            {body}
        }}""")
    gh.device().memory.trim()
    kernel(gh.zeros(8, "int32"), gh.empty(8, "int32"), grid=1, block=8)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(oclgrind_log, fault):
    broken, cured, message = FAULTS[fault]
    launch(broken)
    assert message in oclgrind_log.take()
    launch(cured)
    assert oclgrind_log.take() == ""


def test_a_line_in_the_log_fails_a_test_that_would_pass(tmp_path):
    test = tmp_path / "test_overrun.py"
    test.write_text("from ci.opencl.test_oclgrind import launch\ndef test(): launch('x[8] = 0;')")
    command = [sys.executable, "-m", "pytest", "-p", "ci.opencl.oclgrind", test]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "Oclgrind reports" in run.stdout
