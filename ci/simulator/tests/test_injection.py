"""A failed allocation or launch is our own error, leaks nothing, and leaves the device usable."""

import gc
from itertools import count

import numpy as np
import pytest

import gpuhal as gh
from ci.simulator import control
from gpuhal import ops
from gpuhal.runtime.device import context_of

INDICES = np.random.default_rng(0).integers(0, 50, 9000)


def scatter():
    """An op of many launches and temporaries, which also checks its indices on the device."""
    return ops.scatter(gh.zeros(50, "float32"), gh.asarray(INDICES), 1.0, op="add").numpy()


def holdings(device):
    gc.collect()
    device.synchronize()
    device.memory.trim()
    reports = context_of(device).default_queue._reports
    return device.memory.used, control.usage().device_bytes, len(reports.free_offsets)


@pytest.mark.parametrize(
    ("call", "error"), [("allocation", gh.OutOfMemoryError), ("launch", gh.DeviceError)]
)
def test_an_op_may_fail_at_any_call(device, call, error):
    want = np.bincount(INDICES).tolist()
    assert scatter().tolist() == want
    before = holdings(device)
    for failures in count():
        with control.failing(call, after=failures):
            try:
                got = scatter()
                break
            except error as raised:
                message = str(raised)
        assert "injected" in message
        assert holdings(device) == before, f"a leak when call {failures} fails"
    assert failures >= 5
    assert got.tolist() == want


def test_one_failed_allocation_is_cured_by_trimming_the_pool(device):
    device.memory.trim()
    gh.empty(1 << 20, "uint8")
    assert device.memory.cached
    with control.failing("allocation", times=1):
        x = gh.full(5000, 7, "int16")
    assert not device.memory.cached
    assert (x.numpy() == 7).all()


def test_failing_to_pin_is_out_of_memory(device):
    gc.collect()
    device.memory.trim()
    before = control.usage().pinned_bytes
    with control.failing("pin"), pytest.raises(gh.OutOfMemoryError, match="injected"):
        gh.pinned_empty(1 << 16)
    assert gh.pinned_empty(1 << 16).size == 1 << 16
    device.memory.trim()
    assert control.usage().pinned_bytes == before


def test_events_are_destroyed():
    stream = gh.Stream()
    stream.record().synchronize()
    before = control.usage().events
    for _ in range(100):
        stream.record().synchronize()
    assert control.usage().events <= before
