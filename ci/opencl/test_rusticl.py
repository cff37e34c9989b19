"""What only Mesa's rusticl on llvmpipe can show: a real device with no float64, and a loop cap."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import assert_same_bits, random_bits, run_python

pytestmark = pytest.mark.usefixtures("gpuhal_device")


def test_float64_arithmetic_is_emulated_and_never_silently(gpuhal_device, monkeypatch):
    monkeypatch.setattr("gpuhal.dispatch.registry._warned", set())
    assert not gpuhal_device.capabilities.float64
    assert gh.support("scatter", "float64").status == "emulated"
    ref = gh.asarray([1.0, 2.0])
    with pytest.warns(gh.EmulationWarning, match="scatter.*has no float64"):
        ops.scatter(ref, [0, 0], 2.0**-40, op="add")
    assert_same_bits(ref, [1 + 2.0**-39, 2.0])
    with gh.emulation("error"), pytest.raises(gh.UnsupportedError, match="no float64"):
        ops.scatter(ref, [0], 1.0, op="add")


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_float64_moves_natively(dtype):
    values = random_bits(5, dtype)
    with gh.emulation("error"):
        assert_same_bits(ops.gather(gh.asarray(values), [4, 0]), values[[4, 0]])


def test_a_float64_kernel_is_refused():
    kernel = gh.Kernel("HAL_KERNEL void clear(HAL_GLOBAL T *x) { *x = 0; }")
    with pytest.raises(gh.UnsupportedError, match="no float64"):
        kernel(gh.empty(1, "float64"), size=1)


def test_loops_are_right_up_to_the_cap_that_we_name():
    kernel = gh.Kernel("""
        HAL_KERNEL void churn(HAL_GLOBAL u32 *x, i32 steps) {
            u32 value = *x;
            for (i32 k = 0; k < steps; ++k) value = value * 3 + 1;
            *x = value;
        }""")
    x = gh.zeros(1, "uint32")
    kernel(x, 65_000, grid=1, block=1)
    assert_same_bits(x, np.array([(3**65_000 - 1) // 2 % 2**32], np.uint32))


def test_llvmpipe_is_offered_only_to_those_who_accept_its_cap():
    code = "import gpuhal; gpuhal.device('opencl:rusticl')"
    child = run_python(code, env={"GPUHAL_ALLOW_LLVMPIPE": ""})
    assert "PlatformUnavailableError" in child.stderr
    assert "cuts a thread's loops short" in child.stderr
    assert "GPUHAL_ALLOW_LLVMPIPE=1" in child.stderr
