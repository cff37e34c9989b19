"""`Kernel.check`, with the real compilers."""

import re

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.runtime import platforms
from tests.kernels import (
    test_cuda_c,
    test_loops,
    test_opencl_c,
    test_plain_c,
    test_special_arguments,
)
from tests.python_kernels import test_language

CLEAR = "HAL_KERNEL void clear(HAL_GLOBAL T *x) { *x = 0; }"


def test_a_sound_kernel_gives_an_empty_log(platform, arch):
    assert gh.Kernel(CLEAR).check(platform.upper(), arch.upper()) == ""


def test_a_warning_is_returned_every_time(platform, arch):
    kernel = gh.Kernel("HAL_KERNEL void f(HAL_GLOBAL f32 *x) {\n*x == 1; }")
    for _ in range(2):
        assert re.search(r"kernel[(:]2\b.*warning", kernel.check(platform, arch))


def test_an_error_has_the_authors_line(platform, arch):
    kernel = gh.Kernel("// one\nHAL_KERNEL void f(HAL_GLOBAL T *x,\n i64 n) {\n *x = absent; }")
    with pytest.raises(gh.CompileError, match=rf"(?s){arch}, T = f32.*kernel[(:]4\b.*absent"):
        kernel.check(platform, arch)


@pytest.mark.parametrize(
    "kernel",
    [
        gh.Kernel(test_plain_c.HABITS),
        gh.Kernel(test_plain_c.OWN_NAMES),
        gh.Kernel(test_plain_c.with_every_name()),
        test_loops.NESTED,
        test_special_arguments.UNPACK,
        test_opencl_c.vectors,
        test_cuda_c.plain,
    ],
    ids=["habits", "own names", "every name", "nested loops", "structs", "OpenCL C", "CUDA C"],
)
def test_plain_c_compiles_with_no_warning(platform, arch, kernel):
    assert kernel.check(platform, arch) == ""


def test_a_typo_on_the_signatures_line_has_its_own_column(platform, arch):
    source = "HAL_KERNEL void f(HAL_GLOBAL f32 *x, f32 a) { *x = oops; }"
    with pytest.raises(gh.CompileError) as raised:
        gh.Kernel(source).check(platform, arch)
    shown, caret = re.search(r"(.*= oops.*)\n(.*)\^", str(raised.value)).groups()
    assert shown.index("oops") == len(caret)
    assert "hal_args" not in shown


def test_type_variables_follow_the_keywords(platform, arch):
    kernel = gh.Kernel("HAL_KERNEL void f(HAL_GLOBAL T *x, U n) { *x <<= n; }", defines={"U": "i8"})
    assert kernel.check(platform, arch, T=np.uint16) == ""
    with pytest.raises(gh.CompileError, match="T = f64, U = i8"):
        kernel.check(platform, arch, T="float64")
    with pytest.raises(TypeError, match="U is not an open type variable; it has T"):
        kernel.check(platform, arch, U="int32")


def test_the_guards_are_the_targets_own(platform, arch):
    lanes = 64 if arch.startswith("gfx9") else 32
    native = "__AMDGCN_WAVEFRONT_SIZE__" if platform == "hip" else "32"
    kernel = gh.Kernel(f"""
        #if !HAL_{platform.upper()} || HAL_OPENCL || HAL_CPU || HAL_SUBGROUP_SIZE != {lanes}
        #error the wrong guards
        #elif HAL_SUBGROUP_SIZE != {native} && {native}
        #error the compiler has another size
        #endif
        {CLEAR}""")
    assert "error" not in kernel.check(platform, arch)


def test_arguments_that_a_launch_would_refuse_are_refused(platform, arch):
    with pytest.raises(gh.UnsupportedError, match="allows 4096"):
        gh.Kernel("HAL_KERNEL void f(f64 table[600]) {}").check(platform, arch)


@pytest.mark.parametrize("name", ["", "90", "sm_90 -G", "gfx942 -O0"])
def test_a_malformed_architecture_is_a_value_error(platform, name):
    with pytest.raises(ValueError, match="arch: expected"):
        gh.Kernel(CLEAR).check(platform, name)


def test_an_unknown_architecture_is_not_blamed_on_the_kernel(platform):
    unknown = {"cuda": "sm_999", "hip": "gfx9999"}[platform]
    with pytest.raises(gh.PlatformUnavailableError, match=f"cannot compile.*{unknown}"):
        gh.Kernel(CLEAR).check(platform, unknown)


def test_a_missing_compiler_names_the_cure(platform, arch, monkeypatch, tmp_path):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr("gpuhal.platforms.cupy_discovery.find_spec", lambda name: None)
    with pytest.raises(gh.PlatformUnavailableError, match=r"Install .*No GPU"):
        platforms.load(platform).target(arch)


def test_a_damaged_hiprtc_names_the_cure(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libhiprtc.so").write_text("not a library")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(gh.PlatformUnavailableError, match=r"does not load.*Install"):
        gh.Kernel(CLEAR).check("hip", "gfx942")


def test_a_sound_kernel_gives_an_empty_log_for_the_oldest_gpu_that_cupys_cuda_serves(platform):
    """CuPy for CUDA 12 must find its own NVRTC beside a newer one. That one deprecates sm_60."""
    oldest = "gfx900"
    if platform == "cuda":
        from cupy_backends.cuda.api import driver

        oldest = "sm_60" if driver.get_build_version() < 13000 else "sm_75"
    assert gh.Kernel(CLEAR).check(platform, oldest) == ""


def test_a_python_kernel_is_checked_for_a_calls_arguments(platform, arch):
    x = np.zeros((3, 3), "float32")
    test_language.smooth.check(platform, arch, x, x, 0.5)
    with pytest.raises(gh.CompileError, match="has 1 axes"):
        test_language.smooth.check(platform, arch, x[0], x, 0.5)
