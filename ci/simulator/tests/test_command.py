"""`python -m ci.simulator`: its environment, and what it says when it cannot run."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from ci.simulator import SetupError, control, rocm
from tests.support import ROOT, run_python


def simulate(vendor, *command, **variables):
    launcher = [sys.executable, "-m", "ci.simulator", vendor, "--", *command]
    return subprocess.run(
        launcher, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )


def test_the_command_gets_its_arguments_and_a_private_cache_and_gives_its_status(tmp_path):
    code = "import os, sys; print(os.environ['GPUHAL_CACHE_DIR'], *sys.argv[1:]); sys.exit(3)"
    command = [sys.executable, "-c", code, "--", "-x"]
    done = simulate(control.vendor(), *command, GPUHAL_CACHE_DIR=str(tmp_path))
    cache, *arguments = done.stdout.rsplit(maxsplit=2)
    assert (done.returncode, arguments) == (3, ["--", "-x"])
    assert Path(cache).is_relative_to(ROOT.resolve() / ".cache")


def test_a_child_process_has_the_devices_without_pyopencl_and_exits_quietly(device):
    code = """
        import sys
        sys.modules["pyopencl"] = None
        import gpuhal as gh
        print(gh.device().name, gh.full(2, 3).numpy())
        pending = gh.full(2, 4), gh.Stream().record()
    """
    done = run_python(code, device=device)
    assert (done.stdout, done.stderr) == (f"{device.name} [3 3]\n", "")


def test_a_missing_compiler_is_explained(tmp_path):
    done = simulate(control.vendor(), "true", PATH=str(tmp_path), CXX="g++")
    assert done.returncode == 1
    assert "apt-get install g++" in done.stderr


def test_hip_on_arm_is_explained(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(SetupError, match=r"only for x86-64.*aarch64"):
        rocm.find_wheel()


def test_the_portable_fibers_run_barriers_and_shuffles():
    code = """if True:
        import gpuhal as gh
        x = gh.full(100, 2, "int32")
        gh.Kernel('''HAL_KERNEL void f(HAL_GLOBAL i32 *x) {
            HAL_GROUP_SCRATCH(i32, scratch);
            x[hal_local_id(0)] = hal_group_sum(i32, x[hal_local_id(0)], scratch);
        }''')(x, grid=1, block=100)
        print(*set(x.numpy()))
    """
    vendor, flags = control.vendor(), "-O0 -DSIM_PORTABLE_FIBERS"
    done = simulate(vendor, sys.executable, "-c", code, CXXFLAGS=flags, GPUHAL_DEVICE=vendor)
    assert done.stdout == "200\n", done.stderr
