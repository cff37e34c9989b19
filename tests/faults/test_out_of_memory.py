"""A driver that runs out, and a long run that must not."""

import gc
import re
import sys
from functools import lru_cache, partial
from pathlib import Path
from random import Random

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime.device import context_of
from gpuhal.runtime.sizes import readable
from tests.faults.programs import INT, STEPS
from tests.support import assert_same_bits, sample

MIB = 1 << 20


@pytest.fixture
def full_until_trimmed(device, monkeypatch):
    """Return what makes a driver's method fail for as long as the pool has a cache."""
    driver = context_of(device).driver

    def plant(name):
        method = getattr(driver, name)

        def call(*arguments):
            if device.memory.cached:
                raise gh.OutOfMemoryError("planted")
            return method(*arguments)

        gh.empty(MIB, "uint8")
        monkeypatch.setitem(vars(driver), name, call)

    return plant


def test_the_cache_makes_way_for_an_array(full_until_trimmed, device):
    device.memory.trim()
    full_until_trimmed("allocate")
    assert gh.empty(3 * MIB, "uint8").size == 3 * MIB


def test_the_cache_makes_way_for_a_kernel(full_until_trimmed):
    x = gh.asarray([1], INT)
    full_until_trimmed("load")
    gh.Kernel("HAL_KERNEL void seven(HAL_GLOBAL i32 *x) { *x = 7; }")(x, size=1)
    assert x.item() == 7


def test_the_cache_makes_way_for_a_stream_and_its_reports(full_until_trimmed, device):
    x, rows, out = (gh.asarray(each, INT) for each in ([[1, 2], [3, 4]], [1, 0], [[0, 0]] * 2))
    taken = [gh.Stream() for _ in range(len(context_of(device).abandoned))]
    full_until_trimmed("create_stream")
    with gh.Stream() as stream:
        assert stream not in taken
        full_until_trimmed("allocate")
        assert ops.gather(x, rows, out=out).tolist() == [[3, 4], [1, 2]]


@pytest.mark.parametrize("limit", ["memory_bytes", "max_allocation_bytes"])
def test_a_refusal_gives_the_sizes_and_the_device_works_on(device, limit):
    gc.collect()
    live, nbytes = gh.asarray(sample((6, 8), INT)), getattr(device.capabilities, limit) + 1
    pending = live + live
    used = device.memory.used
    asked, in_use = (re.escape(readable(each)) for each in (nbytes, used))
    with pytest.raises(gh.OutOfMemoryError, match=rf"{asked} on .* {in_use} is in use .* is free"):
        gh.broadcast_to(live[:1, :1].view("uint8")[0, 0], (nbytes,)).astype("uint8")
    assert (device.memory.used, device.memory.cached) == (used, 0)
    assert_same_bits(pending + live, 3 * sample((6, 8), INT))


def _drawing(step, generator, *arrays):
    return step(*arrays, generator)


def resident_bytes():
    """Linux tells; elsewhere only Python's and the pool's own counts are checked."""
    status = Path("/proc/self/status")
    return int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) << 10 if status.exists() else 0


def empty_the_bounded_caches():
    """They fill too slowly to tell from a leak. Those of kernels stay, since no shape adds one."""
    for each in gc.get_objects():
        cached = type(each) is type(lru_cache(id)) and each.cache_info().maxsize
        if cached and getattr(each, "__name__", "") not in ("_build", "_variant"):
            each.cache_clear()


@pytest.mark.stress
@pytest.mark.large
def test_a_million_ops_over_changing_shapes_leave_memory_flat(device, monkeypatch):
    """Nothing here waits, so the pending work stays bounded only if the host is held back."""
    monkeypatch.setattr("gpuhal.dispatch.op._MOST_SCHEDULES", 8)
    monkeypatch.setattr("gpuhal.transforms.fusion.fused._MOST_NODES", 32)
    random, steps, generator = Random(0), list(STEPS.values()), gh.random.Generator(0)
    whole, indices = gh.asarray(sample(2**14, INT)), gh.asarray(np.zeros(128, INT))
    context, done = context_of(device), 0

    def work(until):
        nonlocal done
        while done < until:
            height, width = random.randint(2, 80), random.randint(2, 60)
            with gh.Stream() if random.random() < 0.1 else device:
                start = random.randrange(100)
                b = whole[start : start + height * width].reshape(height, width)
                a, rows = ops.snapshot(b), indices[:height]
                step = random.choice(steps).device
                step(a, b, rows, generator)
                if random.random() < 0.02:
                    gh.plan(partial(_drawing, step, generator), a, b, rows)(a, b, rows)
                for _ in range(24):
                    a -= b + b
            done += 50

    def footprint():
        pending = sum(q._tick - q._ended.tick for q in context._queues)
        assert pending <= 9000 * len(context._queues)
        device.synchronize()
        empty_the_bounded_caches()
        gc.collect()
        pooled = device.memory.used + device.memory.cached
        return np.array([sys.getallocatedblocks(), pooled, resident_bytes()])

    work(200_000)  # loads every kernel
    before = footprint()
    used = device.memory.used  # only now, as earlier tests' garbage has been collected
    work(1_000_000)
    growth = footprint() - before
    assert device.memory.used == used
    # One object for each of those 16,000 rounds, or 64 bytes for each op, would be more.
    assert (growth < [10_000, 16 * MIB, 32 * MIB]).all(), growth
