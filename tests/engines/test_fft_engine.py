"""The cache of tables, and the forms in which a transform is offered to a library."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.dispatch import vendor_libraries
from gpuhal.engines.fft import lengths, tables
from tests.ops.test_fft import MANY_AXES, assert_accurate, check, exact, input_dtype
from tests.support import sample


@pytest.mark.host_only
def test_the_padded_length_is_the_next_smooth_one():
    smooth = sorted(2**a * 3**b * 5**c * 7**d for a, b, c, d in np.ndindex(12, 8, 6, 5))
    for least in range(1, 2000):
        assert lengths.smooth_above(least) == smooth[np.searchsorted(smooth, least)]


@pytest.mark.usefixtures("own_kernels")
@pytest.mark.parametrize(("bound", "value"), [("MOST_TABLES", 4), ("MOST_BYTES", 100)])
def test_the_cache_is_bounded_and_trim_empties_it(bound, value, memory, monkeypatch):
    monkeypatch.setattr(tables, bound, value)
    before = memory.used
    for n in [*range(2, 15), 8, 8, 13, 13]:
        check("fft", n)
        assert memory.used - before <= 6 * 256  # the pool's least block
    assert memory.used > before
    memory.trim()
    assert memory.used == before


@pytest.mark.parametrize("name", MANY_AXES)
def test_a_library_that_takes_only_the_plain_form_gets_it(name, monkeypatch):
    if not gh.support(name, "float32").library:
        pytest.skip("this device has no library for transforms")
    prepare, taken = vendor_libraries.prepare, []

    def only_plain(context, problem):
        shape = problem.operands[0].shape
        if problem.options[0] == tuple(range(1, len(shape))) and problem.options[2] == 1:
            taken.append(problem)
            return prepare(context, problem)
        return None

    monkeypatch.setattr(vendor_libraries, "prepare", only_plain)
    x = sample((13, 3, 2, 11), input_dtype(name))
    options = {"axes": (3, 0), "norm": "ortho"}
    assert_accurate(getattr(gh.fft, name)(x, **options), exact(name, x, **options))
    assert taken
