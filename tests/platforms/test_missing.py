"""A missing or broken platform is explained, and takes nothing else down."""

import pytest

from tests.support import run_python

pytestmark = pytest.mark.host_only

ASK = """
import sys
{prepare}
import gpuhal as gh
gh.devices()
try:
    print(gh.zeros(1, "float32", device={spec!r}).numpy())
except gh.PlatformUnavailableError as error:
    print(error)
"""


def ask(spec, prepare="", **env):
    child = run_python(ASK.format(spec=spec, prepare=prepare), env=env)
    assert child.returncode == 0, child.stderr
    return child.stdout


def shadow(tmp_path, module, source):
    (tmp_path / f"{module}.py").write_text(source)
    return f"sys.path.insert(0, {str(tmp_path)!r})"


@pytest.mark.parametrize(("spec", "cure"), [("cuda", "`cuda13`"), ("hip", "`rocm`")])
def test_no_cupy(spec, cure):
    answer = ask(spec, "sys.modules['cupy'] = None")
    assert "CuPy is not installed" in answer
    assert cure in answer


def test_a_cupy_that_does_not_load(tmp_path):
    answer = ask("cuda", shadow(tmp_path, "cupy", "raise ImportError('libcuda.so.1 is missing')"))
    assert "libcuda.so.1 is missing" in answer


def test_no_pyopencl():
    assert "pip install pyopencl" in ask("cpu", "sys.modules['pyopencl'] = None")


def test_an_opencl_driver_that_crashes(tmp_path):
    answer = ask("cpu", shadow(tmp_path, "pyopencl", "import os; os.abort()"))
    assert "OpenCL fails while listing its drivers" in answer
    assert "OCL_ICD_VENDORS" in answer


def test_pocl_with_no_linker(tmp_path):
    only_the_wheel = {"OCL_ICD_VENDORS": str(tmp_path)}
    answer = ask("opencl:pocl", PATH=str(tmp_path), **only_the_wheel)
    assert "intel-cpu" in answer
    # Where the wheel cannot run anyway, as on Arm, that is the cause to name instead.
    assert ("binutils" in answer) == (ask("opencl:pocl", **only_the_wheel) == "[0.]\n")
