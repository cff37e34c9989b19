"""What a plan cannot repeat is refused by name."""

import asyncio
import copy

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops


def vector(size=8):
    return gh.zeros(size, "float32")


def emulated(x):
    with gh.emulation("force"):
        return ops.relu(x)


def profiled(x):
    with gh.profile():
        ops.relu(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.numpy(), "numpy needs"),
        (lambda x: ops.relu(x)[0].item(), "item needs"),
        (lambda x: bool(x[0]), "item needs"),
        (lambda x: x.download(np.empty(8, "float32")), "download needs"),
        (lambda x: x.upload(np.empty(8, "float32")), "upload reads"),
        (lambda x: x.device.synchronize(), "Device.synchronize waits"),
        (lambda x: gh.Stream().record(), "Stream.record makes an event"),
        (emulated, "relu is emulated"),
        (profiled, "opens a profile"),
        (lambda x: gh.plan(ops.relu, x), "plan relu cannot be part of another plan"),
    ],
)
def test_what_needs_the_host_is_refused(function, message):
    x = vector()
    with pytest.raises(gh.UnsupportedError, match=message):
        gh.plan(function, x)
    assert not ops.relu(x).numpy().any()


def test_a_plan_cannot_be_replayed_within_a_recording():
    inner = gh.plan(ops.relu, vector())
    with pytest.raises(gh.UnsupportedError, match="call its function there"):
        gh.plan(inner, vector())


def test_a_second_device_is_refused(device):
    others = [each for each in gh.devices() if each is not device]
    if not others and not device.capabilities.cpu_shape:
        pytest.skip("there is only one device")
    other = others[0] if others else gh.device("cpu/gpu-shape")
    with pytest.raises(gh.UnsupportedError, match=f"empty runs on {other.spec}"):
        gh.plan(lambda x: gh.empty(3, device=other), vector())
    with pytest.raises(ValueError, match=f"x must be on {device.spec}"):
        gh.plan(ops.relu, vector())(gh.empty(8, "float32", other))


def test_a_list_from_outside_cannot_change():
    items, array = ops.TensorList("float32"), ops.TensorArray("float32", 1)
    items.append(vector())
    array.write(0, vector())
    for change, name in (
        (items.append, "append"),
        (lambda x: items.pop(), "pop"),
        (lambda x: array.read(0), "read"),
    ):
        with pytest.raises(gh.UnsupportedError, match=f"{name} changes a list"):
            gh.plan(change, vector())
    assert (len(items), array.read(0).shape) == (1, (8,))


def test_a_function_may_not_rearrange_its_arguments():
    def step(weights):
        weights[0] = ops.relu(weights[0])

    weights = [vector()]
    with pytest.raises(gh.UnsupportedError, match="changes which arrays weights holds"):
        gh.plan(step, weights)


def test_an_array_that_leaks_out_has_no_values():
    leaked = []
    plan = gh.plan(lambda x: leaked.append(ops.relu(x)), vector())
    plan(vector())
    uses = gh.Array.numpy, ops.relu, ops.relu_, plan, lambda y: gh.plan(lambda: ops.relu(y))
    for use in uses:
        with pytest.raises(ValueError, match="made while recording plan <lambda>"):
            use(leaked[0])


def test_a_task_that_outlives_the_recording_runs_its_ops():
    async def later(x):
        return ops.add_(x, 1.0).numpy()

    async def main():
        x, tasks = vector(), []
        gh.plan(lambda: tasks.append(asyncio.create_task(later(x))))
        return await tasks[0]

    assert (asyncio.run(main()) == 1).all()


def accumulate(totals, x):
    ops.add_(totals[0], x)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda: ([vector()],), TypeError, r"expected 2 arguments \(totals, x\), got 1"),
        (lambda: ([vector()], np.zeros(8, "float32")), TypeError, "x must be a gh.Array"),
        (lambda: ([vector()], gh.empty(8, "int32")), TypeError, "x must be float32, got int32"),
        (lambda: ([vector(9)], vector()), ValueError, r"totals\[0\] must have shape \(8,\)"),
        (lambda: ([vector()], vector(16)[::2]), ValueError, r"x must have strides \(4,\)"),
        (lambda: (vector(), vector()), TypeError, "totals must be a list"),
        (lambda: ([], vector()), ValueError, "totals must have 1 items, got 0"),
        (lambda: ([gh.broadcast_to(vector(), 8)], vector()), ValueError, "read-only"),
        (lambda: ([x := vector()], x), ValueError, r"totals\[0\] and x overlap"),
        (lambda: ([(x := vector(12))[4:]], x[:8]), ValueError, r"totals\[0\] and x overlap"),
    ],
)
def test_other_arguments_are_refused(arguments, error, message):
    plan = gh.plan(accumulate, [vector()], vector())
    with pytest.raises(error, match=f"plan accumulate: .*{message}"):
        plan(*arguments())


def test_a_new_overlap_with_a_closed_over_array_is_refused():
    flat = vector(24)
    plan = gh.plan(lambda x: ops.add_(flat[:8], x), vector())
    plan(flat[8:16])
    with pytest.raises(ValueError, match="x overlaps an array that the function closes over"):
        plan(flat[4:12])


def test_what_is_not_arrays_is_refused():
    with pytest.raises(TypeError, match="fn must be callable"):
        gh.plan(vector())
    with pytest.raises(TypeError, match=r"x must be a gh\.Array, got float"):
        gh.plan(accumulate, [vector()], 1.0)
    with pytest.raises(TypeError, match=r"result\[1\] is a TensorList"):
        gh.plan(lambda x: (x, ops.TensorList("float32")), vector())
    with pytest.raises(TypeError, match="cannot be copied or pickled"):
        copy.copy(gh.plan(ops.relu, vector()))
