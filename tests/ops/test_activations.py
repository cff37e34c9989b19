import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import assert_equal, assert_same_bits, broadcastable, layouts, sample, shapes
from tests.vectors.differences import differs


@vectors.cases("activation")
def test_records(case, either_way):
    name = re.sub("(?<=[a-z0-9])([A-Z])", r"_\1", case.op).lower().replace("backward", "grad")
    function, given = getattr(ops, name), case.inputs
    keywords = {{"low": "min", "high": "max"}.get(key, key): v for key, v in case.attrs.items()}
    arguments = list(given.values())
    if name.endswith("_grad"):
        dy = given.pop("dy" if "dy" in given else "gradients")
        if "features" in given:  # TensorFlow's gradient takes the input
            given["y"] = getattr(ops, name.removesuffix("_grad"))(given["features"], **keywords)
        arguments = [given.get("y", given.get("outputs")), dy]
    if case.raises:
        with pytest.raises(case.raises, match=f"{name}: alpha"):
            function(*arguments, **keywords)
    elif differs(case):
        y, dy = map(np.asarray, arguments)
        assert_equal(function(*arguments), np.where(y > 0, dy, 0))
    else:
        case.compare(function(*arguments, **keywords), *case.outputs.values())


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@given(st.data(), shapes(max_rank=3))
def test_the_engine_broadcasts_any_layouts(dtype, data, shape):
    _, y, _, device_y = data.draw(layouts(shape)).place(dtype, 1, sample)
    _, dy, _, device_dy = data.draw(layouts(data.draw(broadcastable(shape)))).place(
        dtype, 2, sample
    )
    base, target, device_base, out = data.draw(layouts(shape)).place(dtype, 3)
    ops.tanh_grad(device_y, device_dy, out=out)
    target[...] = np.float32(dy) * (1 - np.float32(y) * np.float32(y))
    assert_same_bits(device_base, base)


def test_the_forward_pass_may_overwrite_its_input(device):
    host = sample(300, "float32")
    x, dy = gh.asarray(host), gh.ones(300, "float32")
    device.memory.reset_peak()
    ops.sigmoid_grad(ops.sigmoid(x, out=x), dy, out=dy)
    assert device.memory.peak == device.memory.used
    np.testing.assert_allclose(dy.numpy(), 0.25 / np.cosh(np.float64(host) / 2) ** 2, rtol=2e-6)


def test_an_absent_bound_stops_no_gradient(either_way):
    y = ops.clip(np.float32([-1, 1, np.inf, np.nan]), min=0)
    assert_equal(ops.clip_grad(y, 5, min=0), np.float32([0, 5, 5, 0]))


def test_a_bound_that_rounds_still_stops_the_gradient(either_way):
    y = ops.clip(np.float16([0, 1]), min=0.1)
    assert_equal(ops.clip_grad(y, np.float32([5, 5]), min=0.1), np.float32([0, 5]))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda: ops.tanh([1, 2]),
            TypeError,
            "tanh: x is int64, and the op is defined for float16",
        ),
        (lambda: ops.relu([1j]), TypeError, "relu: x is complex128"),
        (lambda: ops.elu([1.0], alpha="1"), TypeError, "elu: alpha"),
        (lambda: ops.clip([1.0]), ValueError, "give min, max or both"),
        (lambda: ops.clip([1], 0.5), TypeError, "clip: min"),
        (lambda: ops.exp_grad([1.0] * 2, [1.0] * 3), ValueError, r"y \(2,\), dy \(3,\)"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
