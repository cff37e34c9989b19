"""Scans and sorts of one long line, whose groups wait for each other on CUDA and HIP.

Only a GPU runs those groups at the same time. There the large sizes have more groups than fit on
the device, and the streams compete for it.
"""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, assert_same_bits, sample

STREAMS = 3


def sizes(small, large):
    return pytest.mark.parametrize("size", [small, pytest.param(large, marks=pytest.mark.large)])


def on_streams(device, function, x, rounds):
    """Queue `function(x)` on each of several streams in turn, and wait for none of it."""
    streams, results = [gh.Stream(device) for _ in range(STREAMS)], []
    for stream in streams * rounds:
        with stream:
            results.append(function(x))
    return results


def scale(device, size):
    """Return the size and the rounds. A CPU has nothing to gain from the largest."""
    on_gpu = device.capabilities.kind == "gpu" and size > 10**6
    return (size, 4) if on_gpu else (min(size, 300_001), 1)


@sizes(40_001, 20_000_001)
def test_long_scans_on_competing_streams_are_numpys(device, size):
    size, rounds = scale(device, size)
    x = sample(size, "int32")
    want = x.cumsum(dtype="int64")
    for got in on_streams(device, gh.cumulative_sum, gh.asarray(x), rounds):
        assert_equal(got, want)


@sizes(40_001, 20_000_001)
def test_long_float_scans_repeat_their_bits_however_groups_are_scheduled(device, size):
    size, rounds = scale(device, size)
    x = abs(sample(size, "float32"))
    first, *others = on_streams(device, gh.cumulative_sum, gh.asarray(x), rounds)
    np.testing.assert_allclose(first.numpy(), x.cumsum(dtype="float64"), rtol=1e-5)
    for got in others:
        assert_same_bits(got, first.numpy())


@sizes(9001, 8_000_001)
def test_long_sorts_on_competing_streams_are_stable(device, size):
    size, rounds = scale(device, size)
    x = sample(size, "float16").astype("float32")  # so that many keys are equal
    want = np.argsort(x, kind="stable")
    for got in on_streams(device, gh.argsort, gh.asarray(x), rounds):
        assert_equal(got, want)


@sizes(40_001, 4_000_001)
def test_each_replay_of_a_plan_starts_its_look_back_afresh(device, size):
    size, _ = scale(device, size)
    x = gh.empty(size, "int32")
    plan = gh.plan(lambda keys: (gh.cumulative_sum(keys), gh.sort(keys)), x)
    for seed in range(5):
        x[...] = keys = sample(size, "int32", seed)
        sums, ordered = plan(x)
        assert_equal(sums, keys.cumsum(dtype="int64"))
        assert_equal(ordered, np.sort(keys))
        del sums, ordered  # so that the addresses recur, and the replay becomes a graph
