"""A replay does what the function would have done."""

import gc
import threading
from collections import namedtuple

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import Guarded, assert_equal, assert_same_bits, sample

SCALE = gh.Kernel("""
HAL_KERNEL void scale(HAL_GLOBAL f32 *y, HAL_GLOBAL const f32 *x, f32 a, i64 n) {
    HAL_FOR(i, n) { y[i] = a * x[i]; }
}""")


def floats(shape=40, seed=0):
    host = sample(shape, "float32", seed)
    return host, gh.asarray(host)


def chain(x):
    for _ in range(10):
        x = ops.relu(ops.add_(ops.snapshot(x), 0.25))
    return x


def chain_on_host(x):
    for _ in range(10):
        x = np.maximum(x + np.float32(0.25), 0)
    return x


def test_replays_take_other_arrays_and_earlier_results_stay_valid():
    plan = gh.plan(chain, gh.empty(40, "float32"))
    inputs = [floats(seed=seed) for seed in range(8)]
    results = [plan(x) for _, x in inputs * 2]
    for (host, _), result in zip(inputs * 2, results, strict=True):
        assert_same_bits(result, chain_on_host(host))


def test_a_loop_that_drops_its_results_feeds_each_to_the_next():
    host, x = floats()
    plan = gh.plan(chain, x)
    for _ in range(12):
        host, x = chain_on_host(host), plan(x)
    assert_same_bits(x, host)


def test_a_chain_shares_two_temporaries():
    def twenty(x):
        for _ in range(20):
            x = ops.relu(x)
        return x

    with gh.fusion("off"):
        plan = gh.plan(twenty, gh.empty(1024, "float32"))
    assert [thunk.op for thunk in plan.thunks] == ["relu"] * 20
    assert plan.scratch_bytes == 2 * 4096
    lines = [line.split() for line in str(plan).splitlines()]
    assert ["0", "relu", "kernel", "scratch0", "<-", "x"] in lines
    assert ["19", "relu", "kernel", "result", "<-", "scratch0"] in lines
    assert ["scratch1", "scratch", "4.0", "KiB", "at", "4096,"] in [line[:6] for line in lines]


def test_temporaries_that_live_together_are_kept_apart():
    def tangle(x, relu, add):
        random, live = np.random.default_rng(0), [x]
        for _ in range(60):
            a, b = (live[i] for i in random.integers(0, len(live), 2))
            live.append(add(relu(x[: random.integers(1, 900)]), a[:1], b[-1:]))
            if len(live) > 6:
                del live[random.integers(1, len(live))]
        return live[-1], live[1]

    host, x = floats(900)
    want = tangle(host, lambda x: np.maximum(x, 0), lambda x, a, b: x + a + b)
    plan = gh.plan(lambda x: tangle(x, ops.relu, lambda x, a, b: ops.add_(ops.add_(x, a), b)), x)
    for got, wanted in zip(plan(x), want, strict=True):
        assert_same_bits(got, wanted)


def test_recording_changes_nothing_and_closed_over_arrays_are_used_in_place():
    (host, x), total = floats(), gh.zeros(40, "float32")
    plan = gh.plan(lambda x: ops.add_(total, ops.relu_(x)), x)
    assert_same_bits(x, host)
    assert not total.numpy().any()
    assert plan(x) is total
    plan(gh.asarray(host))
    assert_same_bits(total, 2 * np.maximum(host, 0))


def test_an_argument_is_told_from_the_same_array_closed_over():
    (host_w, w), (host_x, x) = floats(), floats(seed=1)
    plan = gh.plan(lambda x: ops.add_(ops.snapshot(x), w), w)
    assert_same_bits(plan(x), host_x + host_w)

    def store(x):
        w[...] = x

    gh.plan(store, w)(x)
    assert_same_bits(w, host_x)


def test_a_plan_keeps_alive_what_it_uses_and_no_more(device):
    def make(host):
        weights = gh.asarray(host)
        return gh.plan(lambda x: ops.add_(chain(x), weights), gh.empty(1024, "float32"))

    gc.collect()
    before, host = device.memory.used, sample(1024, "float32")
    plan = make(host)
    assert device.memory.used - before == 4096 + plan.scratch_bytes
    result = plan(gh.asarray(host))
    del plan
    assert device.memory.used - before == 4096
    litter = [gh.full(size, 9, "float32") for size in (1024, 1024, 2048)]
    assert_same_bits(result, chain_on_host(host) + host)
    del litter


def test_host_operands_become_constants():
    bias = np.arange(40, dtype="float32")

    def step(x):
        return ops.add_(x, bias), ops.add_(gh.asarray(bias), x)

    host, x = floats()
    plan = gh.plan(step, x)
    assert [thunk.kind for thunk in plan.thunks] == ["kernel", "copy", "kernel"]
    kept, bias[:] = bias.copy(), 0
    for _ in range(2):
        host = host + kept
        assert_same_bits(plan(x)[1], kept + host)


def test_results_may_be_nested_and_hold_views_arguments_and_numbers():
    pair = namedtuple("pair", "first second")

    def many(x):
        y = ops.relu(x)
        empty = ops.relu(x[:0])
        return {"own": pair(y, y[::-2]), "given": [x, x[3:]], "rest": (None, 5, empty)}

    host, x = floats()
    got = gh.plan(many, gh.empty(40, "float32"))(x)
    assert got["given"][0] is x
    assert (got["rest"][:2], got["rest"][2].shape) == ((None, 5), (0,))
    assert_same_bits(got["own"].second, np.maximum(host, 0)[::-2])
    got["own"].first[...] = x[...] = 7
    assert (got["own"].second.numpy() == 7).all()
    assert (got["given"][1].numpy() == 7).all()
    assert gh.plan(lambda: None)() is None


def test_arguments_may_be_lists_and_dicts():
    def step(parameters, extras):
        for each in parameters:
            ops.add_(each, extras["bias"])

    plan = gh.plan(step, [gh.empty(40, "float32") for _ in "ab"], {"bias": floats()[1]})
    (a, b, bias), arrays = zip(*(floats(seed=seed) for seed in range(3)), strict=True)
    plan(arrays[:2], {"bias": arrays[2]})
    assert_same_bits(arrays[0], a + bias)
    assert_same_bits(arrays[1], b + bias)


@pytest.mark.parametrize("recorded_at", [0, 1])
@pytest.mark.parametrize("step", [1, -2])
def test_arguments_may_be_aligned_otherwise(recorded_at, step):
    def bump(x):
        return ops.add_(x, 1.0)[1:], ops.snapshot(x)

    plan = gh.plan(bump, gh.empty(300, "float32")[recorded_at:][:256][::step])
    for margin in range(64, 69):
        host = sample(256, "float32")
        guarded = Guarded(host, margin)
        view, copy = plan(guarded.array[::step])
        host[::step] += 1
        assert_same_bits(copy, host[::step])
        view[...] = host[::step][1:] = 3
        assert_same_bits(guarded.array, host)
        guarded.check()


@pytest.mark.parametrize("shift", [0, 1, 4])
def test_the_overlap_of_the_recording_may_recur_or_not(shift):
    def step(a, b):
        ops.add_(a, b)
        return ops.snapshot(b)

    base = gh.empty(80, "float32")
    plan = gh.plan(step, base[4:44], base[:40])
    host, x = floats(80)
    got = plan(x[shift:][4:44], x[shift:][:40])
    host[shift:][4:44] += host[shift:][:40].copy()
    assert_same_bits(x, host)
    assert_same_bits(got, host[shift:][:40])
    plan(x[40:], x[:40])
    assert_same_bits(x[40:], host[40:] + host[:40])


def test_a_users_kernel_records_with_its_private_copy():
    def shifted(x):
        SCALE(x[1:], x[:-1], 2.0, 39, size=39)

    host, x = floats()
    plan = gh.plan(shifted, gh.empty(40, "float32"))
    assert [(thunk.op, thunk.kind) for thunk in plan.thunks] == [
        ("scale", "copy"),
        ("scale", "kernel"),
    ]
    plan(x)
    assert_same_bits(x[1:], 2 * host[:-1])


def test_every_replay_checks_its_indices():
    def step(table, indices):
        ops.scatter(table, indices, 1.0, op="add")
        return ops.gather(table, indices[:1])

    table, good, bad = gh.zeros(4, "float32"), gh.asarray([1, 1, 3]), gh.asarray([0, 9, 2])
    plan = gh.plan(step, table, bad)
    table.device.synchronize()
    for turn in (1, 2, 3):
        plan(table, bad)
        last = plan(table, good)
        with pytest.raises(IndexError, match=r"scatter.* 9 .*4"):
            last.numpy()
        assert_equal(table, np.array([0, 2, 0, 1], "float32") * turn)


def test_an_error_reaches_a_wait_on_another_stream():
    table, bad = gh.zeros(4, "float32"), gh.asarray([0, 9, 2])
    plan = gh.plan(lambda indices: ops.gather(table, indices), bad)
    with gh.Stream():
        result = plan(bad)
    with pytest.raises(IndexError, match="gather"):
        result.numpy()


def test_replays_keep_program_order_across_streams():
    host, x = floats()
    streams = [gh.Stream() for _ in range(3)]

    def step(x):
        with streams[0]:
            y = chain(x)
        x[...] = y

    plan = gh.plan(step, x)
    others = []
    for turn in range(6):
        with streams[turn % 3]:
            ops.add_(x, -3.0)
        with streams[(turn + 1) % 3]:
            plan(x)
        with streams[(turn + 2) % 3]:
            others.append(floats(seed=turn))
            plan(others[-1][1])
        host = chain_on_host(host - 3)
    assert_same_bits(x, host)
    for before, after in others:
        assert_same_bits(after, chain_on_host(before))


@pytest.mark.threads
def test_threads_share_a_plan_and_work_while_another_is_recorded(device):
    plan, results = gh.plan(chain, gh.empty(40, "float32")), {}

    def work(seed):
        with gh.Stream(device):
            results[seed] = [plan(floats(seed=seed)[1]) for _ in range(10)][-1].numpy()

    def records(x):
        threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return ops.relu(x)

    assert len(gh.plan(records, floats()[1]).thunks) == 1
    for seed in range(4):
        assert_same_bits(results[seed], chain_on_host(sample(40, "float32", seed)))


def test_a_list_made_in_the_function_is_made_anew():
    outer = ops.TensorList("float32", (40,))
    for _ in range(3):
        outer.append(np.ones(40, "float32"))

    def collect(x):
        items = outer.copy()
        items.append(x)
        return items[3], items.stack()

    (a, x), (b, y) = floats(), floats(seed=1)
    plan = gh.plan(collect, x)
    first, second = plan(x), plan(y)
    assert_same_bits(first[0], a)
    assert_same_bits(second[1], np.array([*np.ones((3, 40)), b], "float32"))
    assert len(outer) == 3
