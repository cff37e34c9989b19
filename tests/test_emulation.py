"""Emulation is real on a device with no float64, and elsewhere on a twin told that it has none."""

import json
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch import registry
from gpuhal.runtime.device import Device
from tests.slow_work import slow_fill
from tests.support import assert_equal, assert_same_bits, random_bits, run_python

SCALE = gh.Kernel("HAL_KERNEL void scale(HAL_GLOBAL T *x, T a, i64 n) { HAL_FOR(i, n) x[i] *= a; }")


@cache
def without_float64(device):
    if not device.capabilities.float64:
        return device
    info = replace(device._info, capabilities=replace(device.capabilities, float64=False))
    return Device(device.platform, f"{device.spec}/no-float64", info)


@pytest.fixture(autouse=True)
def narrow(device, monkeypatch):
    monkeypatch.setattr(registry, "_warned", set())
    monkeypatch.setattr(registry, "OPS", dict(registry.all_ops()))
    with without_float64(device) as current, warnings.catch_warnings(action="error"):
        yield current
    current.synchronize()


def test_the_first_use_warns_at_the_callers_line_and_says_why(narrow):
    x = gh.asarray([-1, 2.5])
    with pytest.warns(gh.EmulationWarning, match="relu is emulated .* has no float64") as caught:
        y = ops.relu(x)
    assert caught[0].filename == __file__
    assert (y.device, ops.relu(y).numpy().tolist()) == (narrow, [0, 2.5])


def test_the_modes():
    x = gh.asarray([1.0])
    with gh.emulation("allow"):
        ops.add_(x, 1)
    with gh.emulation("error"), pytest.raises(gh.UnsupportedError, match=r"add_ .* no float64"):
        ops.add_(x, 1)
    assert x.item() == 2
    with pytest.raises(ValueError, match="mode must be one of"):
        gh.emulation("quiet")


def test_support_gives_each_verdict_with_a_reason():
    asked = [("exp", "float32"), ("exp", "float64"), ("elu", "int8"), ("gather", "complex128")]
    verdicts = [gh.support(*each) for each in asked]
    assert [each.status for each in verdicts] == ["native", "emulated", "unsupported", "native"]
    assert all(each.reason for each in verdicts)
    with gh.emulation("error"):
        assert gh.support("exp", "float64").status == "unsupported"
    with pytest.raises(ValueError, match="no op called 'wavelet'"):
        gh.support("wavelet", "float32")


def test_every_op_that_runs_anything_has_a_host_implementation():
    assert [name for name, op in registry.OPS.items() if op.host is None] == ["strided_slice"]


def test_moving_float64_is_native():
    values = random_bits(6, "float64")
    x = gh.full(6, 0.5)
    ops.scatter(x, range(6), ops.select([True] * 6, ops.gather(values, range(6)), 0.0))
    assert_same_bits(ops.TensorList.from_array(ops.snapshot(x)).stack(), values)


def test_emulated_weights_feed_a_native_adam(narrow):
    with pytest.warns(gh.EmulationWarning):
        weights = gh.random.Generator(1).truncated_normal(50, dtype="float64").astype("float32")
    before, m, v = weights.numpy(), gh.zeros(50, "float32"), gh.zeros(50, "float32")
    with gh.emulation("error"):
        ops.apply_adam(weights, m, v, gh.ones(50, "float32"), lr=0.5, step=1)
    assert weights.device is narrow
    np.testing.assert_allclose(weights.numpy(), before - 0.5, atol=1e-6)


def test_an_emulated_op_keeps_stream_order_and_leaves_errors_to_the_next_wait():
    counts, x = gh.empty(4, "int32"), gh.zeros(8)
    with gh.Stream():
        slow_fill(counts, 7)
    ops.gather(x, [99])
    with gh.emulation("allow"):
        ops.add_(x[::2], counts)
    with pytest.raises(IndexError, match="99"):
        x.numpy()
    assert x.numpy().tolist() == [7, 0] * 4


def test_a_users_op_falls_back_to_its_host_function():
    def scale_on_host(x, a, n):
        x[:n] *= a

    scale = gh.register_op("scale", SCALE, scale_on_host, dtypes=["float32", "float64"])
    single, double = gh.ones(3, "float32"), gh.ones(3)
    scale(single, 0.1, 2, size=2)
    with pytest.warns(gh.EmulationWarning, match="scale"):
        scale(double, 0.1, 2, size=2)
    assert_equal(single, np.float32([0.1, 0.1, 1]))
    assert_equal(double, [0.1, 0.1, 1])
    assert gh.support("scale", "float64").status == "emulated"
    with pytest.raises(TypeError, match="scale: x is int32"):
        scale(gh.ones(3, "int32"), 2, 3, size=3)
    with pytest.raises(ValueError, match="already an op called 'scale'"):
        gh.register_op("scale", SCALE)


def test_a_kernel_with_no_fallback_is_unsupported():
    for function in SCALE, gh.register_op("bare", SCALE):
        with pytest.raises(gh.UnsupportedError, match="no float64"):
            function(gh.ones(3), 2, 3, size=3)


def test_the_command_line_agrees_with_support(device):
    child = run_python("import gpuhal.cli; gpuhal.cli.main()", "ops", "--json", device=device)
    for name, row in json.loads(child.stdout)["ops"].items():
        for dtype, cell in row.items():
            assert cell["status"] == gh.support(name, dtype, device).status


def test_support_knows_a_kernels_fixed_types():
    source = "HAL_KERNEL void f(HAL_GLOBAL f32 *y, f64 a) { y[0] = (f32)a; }"
    gh.register_op("fixed", gh.Kernel(source), lambda y, a: y.fill(a))
    verdicts = [gh.support("fixed", dtype).status for dtype in ("float32", "int8")]
    assert verdicts == ["emulated", "unsupported"]
