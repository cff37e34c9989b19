"""Faults are planted in the code that a device tries before it relies on it."""

import ast
import subprocess
import sys

import pytest

_PROGRAM = """
import warnings
import numpy as np
import gpuhal as gh
from gpuhal.kernels import source, trials
from gpuhal.runtime.device import context_of

trials.MOST_POLLS = 20
read = source.read
source.read = lambda *given: read(*given).replace({old!r}, {new!r})
with gh.device({spec!r}) as device, warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    context_of(device).driver.compiler.prelude += {prelude!r}
    host = np.random.default_rng(1).integers(1, 256, 20_000)
    for _ in range(2):
        assert np.array_equal({ours}, {numpys})
print([str(each.message) for each in caught])
"""
_SCAN = {"ours": "gh.cumulative_sum(gh.asarray(host)).numpy()", "numpys": "host.cumsum()"}
_SORT = {
    "ours": "gh.argsort(gh.asarray(host, 'uint8')).numpy()",
    "numpys": "host.argsort(stable=True)",
}
_ROOTS = {
    "ours": "gh.sqrt(gh.asarray(host, 'float32')).numpy()",
    "numpys": "np.sqrt(np.float32(host))",
}
_WRONG_ASSEMBLY = """
#ifndef HAL_NO_ASSEMBLY
#undef hal_sqrt_f32
#define hal_sqrt_f32(x) (sqrtf(x) * 1.0000001f)
#endif
"""


def warnings_of(device, work, old="", new="", prelude=""):
    code = _PROGRAM.format(spec=device.spec, old=old, new=new, prelude=prelude, **work)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout)


@pytest.mark.parametrize("work", [_SCAN, _SORT], ids=["scan", "sort"])
def test_sound_code_passes_in_silence(device, work):
    assert warnings_of(device, work) == []


@pytest.mark.parametrize(
    ("subject", "work", "fault"),
    [
        ("The scan", _SCAN, {"old": "status[k] = (u64)1 << 32 |", "new": "status[k] ="}),
        ("The sort", _SORT, {"old": "own[k] = PREFIX | (", "new": "own[k] = 0 * ("}),
        ("Inline assembly", _ROOTS, {"prelude": _WRONG_ASSEMBLY}),
    ],
    ids=["a scan that would hang", "a sort that would hang", "a wrong root"],
)
def test_a_fault_warns_once_and_the_plain_kernel_serves(device, subject, work, fault):
    (warning,) = warnings_of(device, work, **fault)
    assert warning.startswith(subject)
    assert "its results differ from the plain kernel's" in warning
