"""The two ways in which compiling is made cheaper on PoCL."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import source
from gpuhal.platforms.opencl import declarations
from gpuhal.runtime.device import context_of
from tests.support import ROOT, run_python


@pytest.fixture(autouse=True)
def _on_pocl(device):
    if "PoCL" not in device.driver or not device.capabilities.cpu_shape:
        pytest.skip("it is about PoCL's compiler")


def evaluated(expression):
    out = gh.empty(1, "float64")
    text = f"\nHAL_KERNEL void f(HAL_GLOBAL f64 *out, f64 x) {{ *out = {expression}; }}"
    gh.Kernel(text)(out, 2.0, size=1)
    return out.item()


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("sqrt(x) - sqrt((f32)x)", np.sqrt(2.0) - float(np.sqrt(np.float32(2)))),
        ("min((uint4)(~0u), 7u).w + max((i64)x << 40, (i64)1) + clz((u8)x)", 7 + 2**41 + 6),
        ("dot((double2)(x, 1), (double2)(3, 4)) + convert_int_rtp(x + 0.1)", 13),
    ],
)
def test_built_ins_keep_their_meaning_and_stderr_stays_empty(expression, want, capfd):
    assert evaluated(expression) == want
    assert capfd.readouterr().err == ""


def test_a_built_in_that_a_macro_hides_is_found():
    assert evaluated("HAL_JOIN(cla, mp)(x, 3.0, 4.0)") == 3


def test_an_error_is_reported_at_its_line():
    with pytest.raises(gh.CompileError, match=r":2:\d+:.*'no_such_thing'") as raised:
        evaluated("sin(no_such_thing)")
    assert "'sin'" not in str(raised.value)


def test_the_header_is_skipped_unless_the_source_needs_it(device):
    prelude = context_of(device).driver.compiler.prelude
    assert "floor(double16)" in declarations.for_source(prelude + "pow(x, 3.0) + floor(x)")
    for more in "dot (x, y)", "#include <mine.h>", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable":
        assert declarations.for_source(prelude + more) is None


LAUNCH = """
import os, gpuhal as gh
os.environ.pop("POCL_WORK_GROUP_SPECIALIZATION")
os.environ.update({setting})
x = gh.empty(4, "int32")
gh.Kernel("HAL_KERNEL void f(HAL_GLOBAL i32 *x) {{ x[hal_local_id(0)] = 5; {more} }}")(
    x, grid=1, block=4
)
print(x.numpy())
"""


@pytest.mark.parametrize(
    ("setting", "more", "again"),
    [
        ({}, "", False),
        ({}, "hal_barrier();", True),
        ({"POCL_WORK_GROUP_SPECIALIZATION": "1"}, "", True),
    ],
)
def test_only_a_barrier_or_the_user_has_a_kernel_compiled_for_its_group_size(
    device, tmp_path, setting, more, again
):
    code = LAUNCH.format(setting=setting, more=more)
    child = run_python(code, device=device, env={"POCL_CACHE_DIR": str(tmp_path)})
    assert child.stdout == "[5 5 5 5]\n", child.stderr
    assert any(tmp_path.rglob("4-1-1*")) == again


def test_none_of_our_kernels_needs_the_header():
    files = [*ROOT.glob("gpuhal/engines/**/*.h"), *ROOT.glob("ops/**/*.h")]
    assert files
    texts = {file: source.read(file, [source.SHARED_HEADERS]) for file in files}
    assert [file.name for file, text in texts.items() if not declarations.for_source(text)] == []
