"""Later calls with the same layouts repeat the first one's launches, on their own data."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import Guarded, assert_equal, assert_same_bits, sample


@pytest.mark.parametrize("count", [7, 17_000])
def test_repeated_calls_use_their_own_arrays(count):
    for seed in range(3):
        skip = 4 * seed  # another offset, with the same alignment
        want, updates = sample((skip + 9, 4), "float32", seed), sample((count, 4), "float32", seed)
        indices = np.random.default_rng(seed).integers(-9, 9, 2 * count)
        whole, chosen = gh.asarray(want), gh.asarray(indices)[::2]
        ref, rows, indices = whole[skip:][::-1], want[skip:][::-1], indices[::2]
        out = Guarded(np.zeros((count, 4), "float32"))

        assert ops.gather(ref, chosen, out=out.array) is out.array
        assert_same_bits(out.array, rows[indices])
        out.check()
        assert_same_bits(ref[chosen], rows[indices])
        assert_equal(gh.argsort(ref, axis=0), np.argsort(rows, 0, kind="stable"))
        assert ops.scatter(ref, chosen, gh.asarray(updates), op="add") is ref
        np.add.at(rows, indices, updates)
        assert_same_bits(whole, want)


def test_repeated_calls_are_checked_afresh():
    ref, updates = gh.zeros(3, "float32"), gh.ones(2, "float32")
    for index in 1, 3, 1, -4:
        ops.scatter(ref, gh.asarray([0, index]), updates, op="add")
        if index == 1:
            ref.numpy()
        else:
            with pytest.raises(IndexError, match=f"index {index} is out"):
                ref.numpy()
    assert_equal(ref, np.float32([2, 2, 0]))


def test_options_and_overlap_are_not_mistaken_for_an_earlier_call():
    x, indices = gh.asarray([1, 2, 0]), gh.asarray([2, 0, 1])
    for _ in range(2):
        assert_equal(ops.gather(x, indices, axis=0, out=gh.empty(3, "int64")), np.int64([0, 1, 2]))
    with pytest.raises(TypeError, match="axis"):
        ops.gather(x, indices, axis=False, out=gh.empty(3, "int64"))
    assert_equal(ops.gather(x, indices, axis=0, out=x), np.int64([0, 1, 2]))


def _placed_in_zeros(x):
    result = np.zeros((4, 4), x.dtype)
    result[1:, ::2] = x
    return result


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda x, out: gh.roll(x, 5, out=out), lambda x: np.roll(x, 5)),
        (
            lambda x, out: gh.roll(x, (1, -1), axis=(0, 1), out=out),
            lambda x: np.roll(x, (1, -1), (0, 1)),
        ),
        (lambda x, out: gh.tile(x[:2], (2, 1), out=out), lambda x: np.tile(x[:2], (2, 1))),
        (lambda x, out: gh.tril(x, k=-1, out=out), lambda x: np.tril(x, -1)),
        (lambda x, out: gh.triu(x, k=1, out=out), lambda x: np.triu(x, 1)),
        (lambda x, out: gh.tensordot(x, x, axes=1, out=out), lambda x: x @ x),
        (
            lambda x, out: ops.strided_slice_grad(
                (4, 4), x[:3, :2], (1, 0), (4, 4), (1, 2), out=out
            ),
            lambda x: _placed_in_zeros(x[:3, :2]),
        ),
    ],
    ids=["flat roll", "roll", "tile", "tril", "triu", "tensordot", "strided_slice_grad"],
)
def test_rearranging_ops_repeat_on_new_data_and_in_place(ours, numpys):
    for seed in range(3):
        host = np.random.default_rng(seed).integers(1, 99, (4, 4), "int32")
        x = gh.asarray(host).T
        assert_equal(ours(x, None), numpys(host.T))
        assert ours(x, x) is x
        assert_equal(x, numpys(host.T))


def test_grids_and_options_on_the_device_are_read_on_each_call():
    for n in range(1, 4):
        host = n * np.arange(5)
        x = gh.asarray(host)
        for got, want in zip(gh.meshgrid(x, x[:2]), np.meshgrid(host, host[:2]), strict=True):
            assert_equal(got, want)
        assert_equal(gh.roll(x, gh.asarray(n)), np.roll(host, n))
        assert_equal(gh.tile(x, gh.asarray([n])), np.tile(host, n))
        assert_equal(gh.triu(x[None], k=gh.asarray(n)), np.triu(host[None], n))
