"""Eight threads that switch as often as Python allows, and tasks that interleave."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from random import Random
from threading import Barrier

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.transforms.fusion import fused
from tests.faults import programs
from tests.faults.programs import INT, STEPS
from tests.support import assert_same_bits, sample

pytestmark = [pytest.mark.threads, pytest.mark.large]

THREADS = 8


@pytest.fixture(params=["shared", "separate", "changing"])
def in_threads(request, device):
    """Return what calls `work(thread, turn)` from each thread, on streams of this kind."""
    shared = gh.Stream()

    def run(work, turns):
        start = Barrier(THREADS)

        def each(number):
            with shared if request.param == "shared" else gh.Stream(device):
                start.wait()
                for turn in range(turns):
                    with gh.Stream() if request.param == "changing" else nullcontext():
                        work(number, turn)

        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(each, range(THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield run
    sys.setswitchinterval(interval)


def lengths(short, long):
    return pytest.mark.parametrize("turns", [short, pytest.param(long, marks=pytest.mark.stress)])


@lengths(10, 150)
def test_no_write_to_a_shared_array_is_lost(in_threads, turns):
    total, ones = gh.asarray(np.zeros((6, 8), INT)), gh.asarray(np.ones((6, 8), INT))
    rows = gh.asarray([5, 4, 3, 2, 1, 0], INT)
    plan = gh.plan(lambda x: x.__isub__(ops.gather(x + x, rows)), ones)
    takes_one = gh.plan(lambda x: total.__isub__(ops.gather(x, rows)), ones)

    def work(number, turn):
        total.__isub__(ones)
        ops.scatter(total, rows, ones + ones + ones, op="add")
        takes_one(ones)
        own = gh.asarray(np.full((6, 8), number, INT))
        assert set(plan(own).numpy().flat) == {-number}

    in_threads(work, turns)
    assert set(total.numpy().flat) == {THREADS * turns}


@lengths(15, 400)
def test_each_thread_gets_its_own_answers_while_the_caches_churn(in_threads, turns, monkeypatch):
    monkeypatch.setattr("gpuhal.dispatch.op._MOST_SCHEDULES", 2)
    monkeypatch.setattr(fused, "_MOST_NODES", 8)
    common = sample((6, 8), INT)
    read_by_all = gh.asarray(common)

    def work(number, turn):
        random = Random(number * turns + turn)
        height, width = random.randint(2, 6), random.randint(2, 8)
        program = [(random.choice(list(STEPS)), 0, random.randrange(1, 3 + k)) for k in range(3)]
        hosts = [sample((height, width), INT, random.getrandbits(32)) for _ in "ab"]
        rows = np.array(random.choices(range(height), k=height), INT)
        arrays = [*map(gh.asarray, hosts), read_by_all[:height, :width], gh.asarray(rows)]
        generator = gh.random.Generator.from_state(key=number, counter=turn)
        got = programs.run("device", program, *arrays, generator)
        state = programs.HostState(number, turn)
        want = programs.run("host", program, *hosts, common[:height, :width], rows, state)
        if turn % 7 == number:
            got.device.memory.trim()
        assert_same_bits(got, want)
        assert_same_bits(arrays[0], hosts[0])

    in_threads(work, turns)


def test_threads_share_out_a_generators_numbers(in_threads):
    generator, drawn = gh.random.Generator.from_state(key=3, counter=0), []

    def draw():
        return generator.integers((2, 4), 0, 1000, dtype=INT)

    plan = gh.plan(draw)
    in_threads(lambda number, _: drawn.append(plan() if number % 2 else draw()), 10)
    state = programs.HostState(3, 0)
    want = [state.integers((2, 4), 1000).tolist() for _ in range(THREADS * 10)]
    assert sorted(each.tolist() for each in drawn) == sorted(want)


def test_each_error_is_raised_once(in_threads):
    x, raised = gh.asarray(np.ones((2, 8), INT)), []

    def work(number, turn):
        ops.gather(x, gh.asarray([0, 100 + 10 * number + turn], INT))
        try:
            x.numpy()
        except IndexError as error:
            raised.extend([str(error), *getattr(error, "__notes__", ())])

    in_threads(work, 10)
    assert sorted(int(text.split("index ")[1][:3]) for text in raised) == list(range(100, 180))


def test_tasks_keep_their_own_streams_and_errors(device):
    total, ones = gh.asarray(np.zeros((6, 8), INT)), gh.asarray(np.ones((6, 8), INT))

    async def task(number):
        with gh.Stream(device) as stream:
            if number % 2:
                ops.gather(ones, gh.asarray([0, 100 + number], INT))
            await asyncio.sleep(0)
            with pytest.raises(IndexError, match=f"10{number}") if number % 2 else nullcontext():
                stream.synchronize()
            plan = gh.plan(total.__isub__, ones)
            for _ in range(10):
                plan(ones)
                await asyncio.sleep(0)
            await asyncio.to_thread(plan, ones)

    async def all_tasks():
        await asyncio.gather(*map(task, range(THREADS)))

    asyncio.run(all_tasks())
    assert set(total.numpy().flat) == {-11 * THREADS}
