"""Plans through the simulator's graphs, which hold addresses and keep nothing alive."""

import gc

import pytest

import gpuhal as gh
from ci.simulator import control
from gpuhal import ops
from gpuhal.runtime.queue import Queue

BUMP = "HAL_KERNEL void bump(HAL_GLOBAL i32 *x) { *x += 1; }"


def bumping(x):
    """Return a plan that alone holds its kernel."""
    return gh.plan(lambda x: gh.Kernel(BUMP)(x, grid=1, block=1), x)


def test_a_pending_replay_outlives_its_plan_and_then_frees_its_graph():
    x = gh.zeros(1, "int32")
    plan = bumping(x)
    x.device.synchronize()
    before = control.graphs()
    plan(x)
    plan(x)
    assert control.graphs() == (before.live + 1, before.made + 1, before.launched + 2)
    del plan
    gc.collect()
    gh.Kernel(BUMP)(x, grid=1, block=1)  # loading is what unloads dropped kernels
    assert x.item() == 3
    assert control.graphs().live <= before.live


def test_destroying_a_graph_under_a_pending_launch_would_be_caught(monkeypatch):
    x = gh.zeros(1, "int32")
    plan = gh.plan(lambda x: ops.add_(x, 1), x)
    monkeypatch.setattr(Queue, "submit", lambda queue, work, *_: work(queue.native, ()))
    plan(x)
    del plan
    with pytest.raises(gh.DeviceError, match="destroyed under a pending launch"):
        x.item()
    x.device.synchronize()


@pytest.mark.parametrize("call", ["graph", "launch"])
def test_a_refused_graph_falls_back_to_launches_and_is_tried_again(call):
    x = gh.zeros(1, "int32")
    plan = bumping(x)
    before = control.graphs().launched
    with control.failing(call, times=1):
        plan(x)
    assert control.graphs().launched == before
    plan(x)
    assert (control.graphs().launched, x.item()) == (before + 1, 2)


def test_a_plan_runs_on_a_device_that_is_not_current():
    x = gh.zeros(1, "int32", f"{control.vendor()}:1")
    plan = bumping(x)
    before = control.graphs().launched
    plan(x)
    assert (control.graphs().launched, x.item()) == (before + 1, 1)
