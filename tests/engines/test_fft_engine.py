"""The cache of tables, and the forms in which a transform is offered to a library."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.dispatch import vendor_libraries
from gpuhal.engines.fft import lengths, tables, tiles
from tests.ops.test_fft import MANY_AXES, assert_accurate, check, exact, input_dtype
from tests.support import launches, sample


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


@pytest.fixture
def _short_passes(monkeypatch, memory):
    """Split a line of thousands as one of billions is. A chirp's spectrum follows the split."""
    usual = tiles._tile
    monkeypatch.setattr(tiles, "_tile", lambda *given: usual(*given)._replace(longest_pass=16))
    tiles._plan.cache_clear()
    yield
    tiles._plan.cache_clear()
    memory.trim()


@pytest.mark.large
@pytest.mark.usefixtures("own_kernels", "_short_passes")
@pytest.mark.parametrize("n", [4200, 4099])
def test_a_line_of_many_passes(n):
    with launches() as seen:
        check("ifft", (2, n, 3), axis=1)
    assert sum(step.kernel.name == "fft_tiles" for step in seen) >= 4


@pytest.mark.large
def test_a_cpu_runs_large_smooth_transforms_on_our_kernels(device):
    with launches() as seen:
        check("rfft", (256, 1024))
    ours = device.capabilities.cpu_shape or not gh.support("rfft", "float32").library
    assert any(step.kernel.name == "fft_tiles" for step in seen) == ours


@pytest.mark.threads
def test_threads_share_the_cache_while_it_drops_tables(device, monkeypatch):
    monkeypatch.setattr(tables, "MOST_TABLES", 2)

    def work(first):
        with gh.Stream(device), gh.libraries("off"):
            for n in range(first, first + 12):
                check("fft", (2, n))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [2, 4, 6]))
