"""Each row of the table gives NumPy's answer.

Most functions are a few lines over ops whose kernels have their own tests, and PoCL takes a second
or more for each kernel. So by default the rows run on the ops' host forms. `--also wide`, a GPU and
the simulator run them on kernels too.
"""

import numpy
import pytest

import gpuhal as gh
import gpuhal.numpy
from tests.numpy.table import all_cases, assert_alike

CASES = pytest.mark.parametrize("case", list(all_cases()), ids=lambda case: case.code)


def check(case):
    if case.changed and numpy.lib.NumpyVersion(numpy.__version__) >= "2.5.0":
        pytest.skip("this NumPy is no oracle for what it has changed")
    answered = False
    for variant in case.variants():
        want = case.expected(variant)
        answered |= not isinstance(want, Exception)
        try:
            if isinstance(want, Exception) or variant in case.refused:
                with pytest.raises((TypeError, ValueError, IndexError, ZeroDivisionError)):
                    finish(case, variant)
            else:
                assert_alike(finish(case, variant), want, case.ulps)
        except BaseException as error:
            error.add_note(f"x is {variant!r}, and NumPy gives {want!r}")
            raise
    assert answered, f"NumPy itself fails: {want!r}"


def finish(case, variant):
    """Run a case, and raise any error that the device finds."""
    found = case.run(gpuhal.numpy, gh.asarray, variant)
    gh.device().synchronize()
    return found


@CASES
def test_on_the_host_forms_of_the_ops(case):
    with gh.emulation("force"):
        check(case)


@pytest.mark.wide
@CASES
def test_on_kernels(case):
    check(case)


def test_numpys_own_function_reaches_ours():
    x = gh.asarray([1.0, 3.0])
    assert_alike(numpy.ptp(x), numpy.float64(2), 0)
    assert numpy.zeros(2, like=x).device is x.device
