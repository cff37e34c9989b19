"""A repeated call skips its checks, so whatever they depend on must tell two calls apart."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.arrays import operands
from gpuhal.runtime.device import context_of
from tests.support import assert_same_bits, sample


def test_a_repeat_skips_the_checks_and_uses_its_own_arrays(monkeypatch):
    first, second = sample((2, 40), "float32")
    before = ops.select(gh.asarray(first > 0), gh.asarray(first), 0.5)
    monkeypatch.setattr(operands, "promoted", pytest.fail)
    after = ops.select(gh.asarray(second > 0), gh.asarray(second), 0.5)
    assert_same_bits(before, np.where(first > 0, first, 0.5))
    assert_same_bits(after, np.where(second > 0, second, 0.5))


def test_scalars_that_compare_equal_are_not_confused():
    mask, x = gh.asarray([False]), gh.asarray([True])
    for value in True, 1, 1.0, 0.0, -0.0:
        assert_same_bits(ops.select(mask, x, value), np.array([value]))


def test_alignment_overlap_and_writability_are_not_confused():
    host = sample(80, "float32")
    x, y = gh.asarray(host), gh.asarray(host)
    for target, source in (y[:40], x[:40]), (y[1:41], x[2:42]), (x[4:44], x[:40]):
        want = source.numpy()
        assert ops.snapshot(source, out=target) is target
        assert_same_bits(target, want)
    with pytest.raises(ValueError, match="read-only"):
        ops.snapshot(x[:40], out=gh.broadcast_to(y[:40], 40))


def test_forced_emulation_is_not_bypassed(device, monkeypatch):
    x = gh.asarray([-1, 1], "float32")
    ops.relu(x)
    monkeypatch.setattr(context_of(device).driver, "launch", pytest.fail)
    with gh.emulation("force"):
        assert [ops.relu(x).numpy().tolist() for _ in range(2)] == [[0, 1]] * 2
