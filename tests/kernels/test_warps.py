"""Shuffles and votes give the same results with subgroups of any size, and with none."""

from math import prod

import numpy as np
import pytest

import gpuhal as gh
from tests.support import require_groups_of

pytestmark = pytest.mark.usefixtures("gpuhal_device")

EXCHANGE = gh.Kernel("""
HAL_KERNEL void exchange(HAL_GLOBAL T *moved, HAL_GLOBAL u32 *votes, HAL_GLOBAL const T *x,
                         HAL_GLOBAL const i32 *n, i32 width) {
    HAL_WARP_SCRATCH(s);
    const i64 row = hal_group_id(0) * hal_local_size(1) + hal_local_id(1);
    const i64 i = row * hal_local_size(0) + hal_local_id(0);
    moved[4 * i] = hal_warp_shuffle(T, x[i], n[i], width, s);
    moved[4 * i + 1] = hal_warp_shuffle_up(T, x[i], n[i], width, s);
    moved[4 * i + 2] = hal_warp_shuffle_down(T, x[i], n[i], width, s);
    moved[4 * i + 3] = hal_warp_shuffle_xor(T, x[i], n[i], width, s);
    votes[3 * i] = hal_warp_ballot(n[i] & 2, s);
    votes[3 * i + 1] = hal_warp_any(n[i] == 7, s);
    votes[3 * i + 2] = hal_warp_all(n[i] * 256, s);
}""")


def expected(x, n, width):
    """One warp's results, by the definitions in CUDA's programming guide."""
    moved = []
    for lane, k in enumerate(n):
        segment = range(lane - lane % width, lane - lane % width + width)
        sources = [
            segment[k % width],
            lane - k if lane - k in segment else lane,
            lane + k if lane + k in segment else lane,
            lane ^ k if lane ^ k < segment.stop else lane,
        ]
        moved.append([x[source if source < len(x) else lane] for source in sources])
    ballot = sum(1 << lane for lane, k in enumerate(n) if k & 2)
    return moved, [[ballot, 7 in n, all(n)]] * len(n)


WIDE = [pytest.param(name, marks=pytest.mark.wide) for name in ("int8", "float16", "complex64")]


@pytest.mark.parametrize("dtype", ["int64", *WIDE])
@pytest.mark.parametrize(
    "block", [(64, 1), (9, 5), (27, 1)], ids=["two warps", "two axes", "a short warp"]
)
def test_shuffles_and_votes(dtype, block):
    random, threads = np.random.default_rng(0), prod(block)
    require_groups_of(threads)
    for width in 32, 8, 1:
        x = random.permutation(2 * threads).reshape(2, threads).astype(dtype)
        x *= 2**33 + 1 if dtype == "int64" else 1
        n = random.integers(0, 36 if width == 32 else 12, x.shape, np.int32)
        moved, votes = gh.empty((*x.shape, 4), dtype), gh.empty((*x.shape, 3), "uint32")
        EXCHANGE(moved, votes, x, n, width, grid=2, block=block)
        for warp in (
            np.s_[group, start : start + 32] for group in (0, 1) for start in range(0, threads, 32)
        ):
            wanted = expected(x[warp].tolist(), n[warp].tolist(), width)
            assert (moved.numpy()[warp].tolist(), votes.numpy()[warp].tolist()) == wanted


def test_size_launches_whole_warps():
    total = gh.Kernel("""
    HAL_KERNEL void total(HAL_GLOBAL i32 *result, i64 n) {
        HAL_WARP_SCRATCH(s);
        i32 sum = 0;
        HAL_FOR(i, n) sum += (i32)i;
        for (i32 step = 16; step > 0; step /= 2) sum += hal_warp_shuffle_xor(i32, sum, step, 32, s);
        if (hal_warp_lane() == 5) hal_atomic_add(i32, result, sum);
    }""")
    for n in 3, 1000:
        result = gh.zeros(1, "int32")
        total(result, n, size=n)
        assert result.numpy().tolist() == [sum(range(n))]


def test_a_vote_inside_a_shared_loop_is_a_hazard():
    with pytest.warns(gh.KernelWarning, match="`hal_warp_any` needs every thread"):
        gh.Kernel("""HAL_KERNEL void f(HAL_GLOBAL i32 *x) {
            HAL_WARP_SCRATCH(s);
            HAL_FOR(i, 9) x[i] = hal_warp_any(x[i], s);
        }""")


def voting(body):
    return gh.Kernel(f"""HAL_KERNEL void f(HAL_GLOBAL i32 *x) {{
        HAL_WARP_SCRATCH(s);
        const i32 id = hal_local_id(0);
        {body}
    }}""")


@pytest.mark.parametrize(
    "test", ["if (id < 32)", "if (id >= 32) return;", "if (hal_warp_lane()) x[id] = 0; else"]
)
def test_a_vote_of_only_some_threads_is_a_hazard(test):
    with pytest.warns(gh.KernelWarning, match="only some reach it"):
        voting(f"{test} x[id] = hal_warp_any(x[id], s);")


@pytest.mark.filterwarnings("error")
def test_a_vote_of_whole_groups_or_in_a_condition_is_no_hazard():
    assert voting("if (hal_group_id(0)) x[id] = hal_warp_any(x[id], s);").name == "f"
    assert voting("if (hal_warp_any(id > 3, s)) x[id] = 1;").name == "f"
