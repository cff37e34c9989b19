"""`gh.checked()` catches planted faults, and changes no result of a sound kernel."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpuhal as gh

UPDATE = gh.Kernel("""
HAL_KERNEL void update(HAL_GLOBAL HAL_STRIDED f32 *y, HAL_GLOBAL HAL_STRIDED f32 *z,
                       HAL_GLOBAL HAL_STRIDED const f32 *x, i64 first, i64 step, i64 n) {
    HAL_FOR(i, n) {
        const i64 k = first + i * step;
        y[k] += x[k];
        if (i == 0) z[0] = y[k];
    }
}""")


def update(y, x, first, n, step=1, z=None):
    UPDATE(y, gh.zeros(1, "float32") if z is None else z, x, first, step, n, size=n)


def counting(n):
    return gh.asarray(np.arange(n, dtype="float32"))


@pytest.mark.parametrize(
    ("first", "n", "words"),
    [
        (0, 6, r"past the end of y, at y\[5\]; y has 5 elements$"),
        (3, 50, r"past the end of y, at y\[5\]"),
        pytest.param(4000, 1, r"past the end of y, at y\[4000\]", marks=pytest.mark.large),
        (-3, 8, r"before the start of y, at y\[-1\]"),
    ],
    ids=["by one", "by many", "far", "before"],
)
def test_a_stray_write_is_named_and_spares_the_neighbours_of_a_view(first, n, words):
    whole = counting(11)
    with pytest.raises(IndexError, match=f"^update wrote {words}"), gh.checked():
        update(whole[3:8], gh.ones(5, "float32"), first, n)
    expected = np.arange(11.0)
    expected[3:8] += [first <= k < first + n for k in range(5)]
    assert whole.numpy().tolist() == expected.tolist()


def test_the_argument_at_fault_is_named_even_if_it_is_empty():
    with pytest.raises(IndexError, match=r"end of z, at z\[0\]; z has 0"), gh.checked():
        update(counting(2), counting(2), 0, 2, z=counting(4)[2:2])


def test_a_call_that_has_a_schedule_is_checked_too():
    whole, x, z = counting(9), counting(9), counting(1)
    for _ in range(3):
        update(whole[:4], x, 0, 5, z=z)
    with pytest.raises(IndexError, match=r"y\[4\]"), gh.checked():
        update(whole[:4], x, 0, 5, z=z)
    update(whole[:4], x, 0, 5, z=z)
    assert whole[4].item() == 4 * 5


def test_a_view_of_many_axes_is_copied_in_and_out_whole():
    host = np.arange(3**5, dtype="float32").reshape((3,) * 5)
    whole, key = gh.asarray(host), (slice(None, None, 2),) * 5
    with gh.checked():
        update(whole[key], gh.ones(host.size, "float32"), 0, 2, step=host.size - 1)
    host.flat[[0, -1]] += 1
    assert whole.numpy().tolist() == host.tolist()


def test_strided_views_keep_their_strides_and_have_guards_between_their_elements():
    whole = counting(8)
    with gh.checked():
        update(whole[6::-2], counting(7)[::-2], 0, 4, step=-2, z=whole[1::2])
    assert whole.numpy().tolist() == [0, 12, 4, 3, 8, 5, 12, 7]
    with pytest.raises(IndexError, match=r"between the elements of y, at y\[1\]"), gh.checked():
        update(whole[::2], gh.ones(4, "float32"), 0, 4)
    assert whole.numpy().tolist() == [1, 12, 5, 3, 8, 5, 12, 7]


def test_an_array_that_is_given_twice_is_still_one_array():
    y = counting(3)
    with gh.checked():
        update(y, [10, 20, 30], 2, 1, z=y)
    assert y.numpy().tolist() == [32, 1, 32]


def test_fresh_memory_and_the_bytes_around_an_input_are_poison():
    with gh.checked():
        assert np.isnan(gh.empty((2, 3), "float16").numpy()).all()
        assert gh.empty_like(gh.zeros(2, "int64")).numpy().tolist() == [-1, -1]
        y = counting(3)
        update(y, counting(9)[1:3], 0, 3)
    np.testing.assert_array_equal(y.numpy(), [1, 3, np.nan])


def test_the_next_wait_for_an_output_raises_the_fault_of_another_stream():
    y, z = counting(3), counting(1)
    with gh.checked():
        with gh.Stream():
            update(y, counting(4), 0, 4, z=z)
        with pytest.raises(IndexError, match="update wrote"):
            z.numpy()


def test_the_block_waits_for_the_streams_that_it_used():
    with pytest.raises(IndexError, match="update wrote"), gh.checked(), gh.Stream():
        update(counting(3), counting(4), 0, 4)


def test_a_plan_that_is_recorded_inside_checks_every_replay():
    def step(y, x, n):
        update(y, x, 0, n)
        return gh.empty(1, "float32")

    y, x = counting(3), gh.ones(4, "float32")
    with gh.checked():
        sound = gh.plan(lambda y, x: step(y, x, 3), y, x)
        faulty = gh.plan(lambda y, x: step(y, x, 4), y, x)
        assert np.isnan(sound(y, x).item())
    for _ in range(2):
        with pytest.raises(IndexError, match=r"y\[3\]"), gh.checked():
            faulty(y, x)
    assert y.numpy().tolist() == [3, 4, 5]


def test_a_plan_from_outside_is_refused_if_it_has_a_kernel_of_the_users():
    y = counting(3)
    own, ours = gh.plan(lambda y: update(y, y, 0, 3), y), gh.plan(lambda y: y + y, y)
    with gh.checked():
        assert ours(y).numpy().tolist() == [0, 2, 4]
        with pytest.raises(gh.UnsupportedError, match="update has no guards; record it inside"):
            own(y)


@gh.kernel(checks=False)
def shifted(y, x, shift):
    for i in gh.parallel(x.shape[0]):
        y[i + shift] = x[i]


def test_a_python_kernel_that_does_not_check_its_indices_is_guarded():
    whole, x = counting(8), counting(4)
    for _ in range(3):
        shifted(whole[::2], x, 0)
    with pytest.raises(IndexError, match=r"^shifted wrote past the end of y"), gh.checked():
        shifted(whole[::2], x, 1)
    assert whole.numpy().tolist() == [0, 1, 0, 3, 1, 5, 2, 7]


def test_a_python_kernel_keeps_its_own_errors_and_its_sums():
    @gh.kernel
    def count(counts, bins):
        for i in gh.parallel(bins.shape[0]):
            counts[bins[i]] += 1

    counts = gh.zeros(3, "int32")
    with pytest.raises(IndexError, match=r"counts\[bins\[i\]\]"), gh.checked():
        count(counts, gh.asarray([2, 0, 2, 3] * 50))
    assert counts.numpy().tolist() == [50, 0, 100]


@pytest.mark.threads
def test_other_threads_are_not_checked(device):
    whole = counting(4)
    with gh.checked(), ThreadPoolExecutor(1) as pool:
        pool.submit(update, whole[:3], counting(4), 0, 4, z=counting(1)).result()
    assert whole.numpy().tolist() == [0, 2, 4, 6]


PLANTED = """
import threading
from tests.dispatch.test_checked import counting, update
def test_overruns(): update(counting(9)[:3], counting(4), 0, 4)
def test_is_sound(): update(counting(9)[:3], counting(4), 0, 3)
def test_overruns_in_a_thread():
    thread = threading.Thread(target=test_overruns)
    thread.start()
    thread.join()
"""


@pytest.mark.threads
def test_the_pytest_option_fails_just_the_tests_at_fault(device, tmp_path):
    (tmp_path / "test_planted.py").write_text(PLANTED)
    command = [sys.executable, "-m", "pytest", "-p", "gpuhal.testing", "--gpuhal-checked", tmp_path]
    environment = os.environ | {"GPUHAL_DEVICE": device.spec, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    root = Path(__file__).parents[2]
    run = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=False)
    assert b"= 2 failed, 1 passed" in run.stdout
    assert b"update wrote past the end of y, at y[3]" in run.stdout
    assert b"::test_is_sound" not in run.stdout
    assert b"error" not in run.stdout.splitlines()[-1]
