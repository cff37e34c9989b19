"""Replays are native graphs where the driver has them, and right whether it has or not."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.hal import GraphDriver
from gpuhal.runtime.device import context_of
from gpuhal.transforms.plans import probe
from tests.support import assert_equal


def count_up(x):
    y = ops.snapshot(x)
    for _ in range(8):
        ops.add_(y, 1.0)
    return ops.snapshot(y)


@pytest.fixture
def driver(device):
    return context_of(device).driver


@pytest.fixture
def calls(device, driver, monkeypatch):
    """The names of the driver's calls, once the probe is out of the way."""
    if not isinstance(driver, GraphDriver):
        pytest.skip("the driver has no graphs")
    if not probe.working_graphs(context_of(device)):
        assert device.platform != "cuda"
        pytest.skip("the driver's graphs do not work")
    noted = []

    def noting(name, function):
        return lambda *arguments: (noted.append(name), function(*arguments))[1]

    make = driver.graph
    monkeypatch.setattr(driver, "launch", noting("launch", driver.launch))
    monkeypatch.setattr(driver, "graph", noting("make", lambda each: noting("graph", make(each))))
    return noted


def test_a_loop_settles_into_one_graph_launch_a_replay(calls):
    x = gh.zeros(8, "float32")
    plan = gh.plan(count_up, x)
    calls.clear()
    x = plan(x)
    assert calls == ["make", "graph"]
    for _ in range(9):
        x = plan(x)
    calls.clear()
    for _ in range(10):
        x = plan(x)
    assert calls == ["graph"] * 10
    assert_equal(x, np.full(8, 160, "float32"))


def test_with_ever_new_addresses_the_rest_is_still_a_graph(calls):
    x = gh.zeros(8, "float32")
    plan = gh.plan(count_up, x)
    kept = [plan(x) for _ in range(8)]
    calls.clear()
    kept += [plan(x) for _ in range(5)]
    assert calls == ["launch", "graph", "launch"] * 5
    for each in kept:
        assert_equal(each, np.full(8, 8, "float32"))


def test_many_recurring_addresses_make_few_graphs(calls):
    rows = gh.zeros((100, 8), "float32")
    plan = gh.plan(lambda x: ops.add_(x, 1.0), rows[0])
    for row in rows:
        for _ in range(3):
            plan(row)
    assert 64 <= calls.count("make") <= 70
    assert_equal(rows, np.full((100, 8), 3, "float32"))


@pytest.mark.parametrize("graph", [None, lambda stream: None], ids=["fails", "does nothing"])
def test_graphs_that_do_not_work_are_not_used(driver, monkeypatch, graph):
    monkeypatch.setattr(probe, "_proven", set())
    monkeypatch.setattr(driver, "graph", lambda commands: graph, raising=False)
    x = gh.zeros(8, "float32")
    plan = gh.plan(count_up, x)
    assert_equal(plan(plan(x)), np.full(8, 16, "float32"))


def test_a_driver_with_neither_graphs_nor_batches_replays(device, driver, monkeypatch):
    plain = SimpleNamespace(compiler=driver.compiler, load=driver.load, launch=driver.launch)
    monkeypatch.setattr(context_of(device), "driver", plain)
    x = gh.zeros(8, "float32")
    plan = gh.plan(count_up, x)
    assert_equal(plan(plan(x)), np.full(8, 16, "float32"))
