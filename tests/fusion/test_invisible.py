"""Pending work reads its inputs as they were at the call, and is launched before it is missed."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch import pending
from gpuhal.engines.fusion import run
from tests.support import assert_equal, assert_same_bits, launches, sample

MIB = 1 << 20
HOST = sample((6, 8), "int32")

_CLEAR = gh.Kernel("HAL_KERNEL void clear(HAL_GLOBAL i32 *x) { HAL_FOR(i, 48) x[i] = 0; }")


def assign(x):
    x[...] = 0


def assign_a_pending_value(x):
    x[::-1] = x - 1


def in_another_thread(x):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(assign, x).result()


def on_another_stream(x):
    with gh.Stream():
        assign(x)


def emulated(x):
    with gh.emulation("force"):
        x += 1


def repeated(x):
    for each in gh.asarray(HOST), gh.asarray(HOST), x:  # so that the last runs a schedule
        each += 1


WRITES = [
    assign,
    assign_a_pending_value,
    pytest.param(in_another_thread, marks=pytest.mark.threads),
    on_another_stream,
    emulated,
    repeated,
    lambda x: x.upload(np.zeros_like(HOST)),
    lambda x: x.__setitem__(..., np.zeros_like(HOST)),
    lambda x: x.__setitem__(x < 0, 0),
    lambda x: x.view("uint8").__setitem__((5, 31), 7),
    lambda x: ops.scatter(x, gh.asarray([2]), gh.zeros((1, 8), "int32")),
    lambda x: gh.cumulative_sum(x, axis=1, dtype="int32", out=x),
    lambda x: gh.sum(x * 2, axis=0, dtype="int32", out=x[3]),
    lambda x: _CLEAR(x, size=48),
    lambda x: gh.plan(assign, x)(x),
    lambda x: gh.plan(lambda: assign(x))(),
    lambda x: gh.fuse(lambda v: v + 1)(x, out=x),
]


@pytest.mark.parametrize("write", WRITES)
def test_an_expression_reads_its_inputs_as_they_were(write, either_way):
    x = gh.asarray(HOST)
    inner = x * 3
    outer = inner + x[::-1]
    write(x)
    assert (x.numpy() != HOST).any()
    assert_same_bits(outer, HOST * 3 + HOST[::-1])
    assert_same_bits(inner, HOST * 3)


@pytest.mark.parametrize("write", WRITES)
def test_an_expression_reads_a_pending_input_as_it_was(write):
    x = gh.asarray(HOST) + 0
    y = x * 3 + 1
    write(x)
    assert (x.numpy() != HOST).any()
    assert_same_bits(y, HOST * 3 + 1)


@pytest.mark.parametrize("write", [assign, lambda x: x.__iadd__(1), lambda x: _CLEAR(x, size=48)])
def test_a_plan_keeps_the_order_of_its_reads_and_writes(write):
    def function(x):
        y = x * 3
        write(x)
        return y + 1

    x = gh.asarray(HOST)
    assert_same_bits(gh.plan(function, x)(x), HOST * 3 + 1)


def test_a_plan_tells_apart_arguments_that_were_one_array():
    a, b = gh.asarray(HOST), gh.asarray(HOST[::-1])
    assert_same_bits(gh.plan(lambda p, q: p - q, b, b)(a, b), HOST - HOST[::-1])
    assert_same_bits(gh.plan(lambda p: p - b, b)(a), HOST - HOST[::-1])


@pytest.mark.parametrize("consumer", ["new", "sum", "in place"])
def test_late_work_in_pieces_gives_the_same_values(monkeypatch, consumer):
    monkeypatch.setattr(pending, "_MOST_REPLAYED_BYTES", 0)
    monkeypatch.setattr(run, "_LEAN_BYTES", 150)
    host, results = HOST.copy(), []
    for x in host, gh.asarray(HOST):
        y = (x[::-1] * 3 + x[0]) ^ (x[:, :1] - 1)
        gh.empty(9, "int32")
        if consumer == "in place":
            x -= y
        results.append({"new": y, "in place": x}.get(consumer) if consumer != "sum" else y.sum(0))
    assert_same_bits(results[1], results[0])


def test_a_pending_array_may_be_filled_from_scalars_alone(at_once):
    y = gh.ones(50, "int32") * 2
    np.add(np.int32(1), np.int32(2), out=y)
    assert gh.sum(y) == 150


def test_an_input_that_has_been_dropped_is_not_reused():
    y = gh.asarray(HOST) * 3
    others = [gh.zeros((6, 8), "int32") for _ in range(4)]
    assert_same_bits(y, HOST * 3)
    assert not any(each.numpy().any() for each in others)


def test_a_host_operand_is_read_at_the_call():
    host, x = HOST.copy(), gh.asarray(HOST)
    y = x * 3 + host
    host[...] = 0
    assert_same_bits(y, HOST * 4)


def test_a_target_may_overlap_the_inputs(either_way):
    host, x = HOST.copy(), gh.asarray(HOST)
    for a in host, x:
        a[1:] = a[:-1] * 3 + a[1:]
        a += a[0] * 3
        a[:, :6] = a[:, :6].T * 3 + a[0, 0]
    assert_same_bits(x, host)


def test_a_pending_array_may_be_changed_in_place(either_way):
    y = gh.asarray(HOST) * 3
    earlier = y + 1
    y += HOST[0, 0]
    y *= y
    assert_same_bits(y, (HOST * 3 + HOST[0, 0]) ** 2)
    assert_same_bits(earlier, HOST * 3 + 1)


def test_pickles_and_copies_hold_the_values():
    x = gh.asarray(HOST)
    kept = [pickle.loads(pickle.dumps(x * 3)), copy.copy(x * 3), copy.deepcopy(x * 3)]
    assign(x)
    for each in kept:
        assert_same_bits(each, HOST * 3)


def test_a_pending_item_of_a_list_keeps_its_value():
    x, items = gh.asarray(HOST), ops.TensorList("int32", (6, 8))
    y = x * 3
    items.append(y)
    assign(x), assign(y)
    assert_same_bits(items.stack()[0], HOST * 3)


def test_shared_memory_is_read_at_the_call():
    host = HOST.copy()
    borrowed, ours = gh.from_dlpack(host), gh.asarray(HOST)
    before_lending = ours * 3
    lent = np.from_dlpack(ours, device="cpu")
    results = [before_lending, borrowed * 3, ours * 3]
    gh.zeros(1, "int32").upload(np.zeros(1, "int32")).synchronize()
    host[...] = lent[...] = 0
    for each in results:
        assert_same_bits(each, HOST * 3)


@pytest.mark.parametrize(
    "force",
    [
        lambda stream: stream.record(),
        lambda stream: stream.synchronize(),
        lambda stream: stream.device.synchronize(),
        lambda stream: stream.device.memory.used,
        lambda stream: stream.device.memory.peak,
        lambda stream: gh.asarray(HOST).numpy(),
    ],
)
def test_events_waits_and_statistics_launch_what_is_pending(force):
    x = gh.asarray(HOST)
    with gh.Stream() as stream, launches() as noted:
        y = x * 3
        assert not noted
        force(stream)
        assert len(noted) == 1
    assert_same_bits(y, HOST * 3)


def test_work_stays_on_the_stream_of_its_call():
    x, streams = gh.asarray(HOST), [gh.Stream(), gh.Stream()]
    with gh.profile() as measured, streams[0]:
        y = x * 3
        with streams[1]:
            z = y + 1
    assert len({span.lane for span in measured.spans if span.kind == "kernel"}) == 2
    assert_same_bits(z, HOST * 3 + 1)


def test_work_keeps_the_emulation_mode_of_its_call():
    y = gh.asarray(HOST) * 3
    with gh.emulation("force"), launches() as noted:
        assert_same_bits(y + 1, HOST * 3 + 1)
    assert len(noted) == 1


def test_bad_arguments_raise_at_the_call():
    x = gh.asarray(HOST) + 0
    with pytest.raises(ValueError, match="add"):
        x + x[:2]
    x + 1
    with pytest.raises(OverflowError):
        x + 2**40
    with pytest.raises(ValueError, match="negative"):
        x**-1
    with pytest.raises(gh.OutOfMemoryError):
        gh.broadcast_to(x[0, 0], (10**7, 10**7)) + 1


def test_work_that_can_raise_runs_even_if_it_is_dropped(device):
    gh.asarray([2, 3]) ** gh.asarray([1, -1])
    with pytest.raises(ValueError, match="negative"):
        device.synchronize()


def test_an_array_can_be_read_once_there_is_room(memory, either_way):
    x = gh.asarray(np.ones(1 << 12, "int32"))
    memory.limit = memory.used + (1 << 13)
    y = x * 3 + x[::-1]
    with pytest.raises(gh.OutOfMemoryError):
        y.numpy()
    with pytest.raises(gh.OutOfMemoryError):
        x[0] = 9  # which must not happen before `y` has been computed
    memory.limit = None
    assert_equal(y, np.full(1 << 12, 4, "int32"))
    assert x[0] == 1


def test_lowering_the_limit_harms_no_pending_array(memory):
    y = gh.asarray(HOST) * 3
    memory.limit = 0
    assert_same_bits(y, HOST * 3)


def accumulate(make):
    total = make()
    for _ in range(8):
        total = total + make()
    return total


def keep_small_results(make):
    return gh.stack([make()[:4] + 1 for _ in range(8)])


def compute_late(make):
    x = make()
    y = (x + 1) * (x + 2) + (x + 3) * (x + 4)
    others = [make() for _ in range(3)]
    return y[:4] + others[0][:4]


def compute_after_lesser_results(make):
    x = make()
    mask = (x * 2) * (x * 3) * (x * 4) > 1
    lesser = [(x[: 3 * MIB] + k)[:] for k in range(10)]
    return mask[:4] + lesser[0][:4]


def broadcast_a_costly_value_late(make):
    x = make()
    mask = (x / 3) / (x / 5) > gh.asarray([[0.0], [2.0]])
    others = [make() for _ in range(6)]
    assert_equal(mask[:, ::MIB], np.tile([[True], [False]], 10))
    return others[0]


def drop_a_result_in_a_profile(make):
    x = make()
    with gh.profile():
        x / 2
        others = [make() for _ in range(3)]
    return others[0]


@pytest.mark.large
@pytest.mark.parametrize(
    "program",
    [
        *(accumulate, keep_small_results, compute_late, compute_after_lesser_results),
        *(broadcast_a_costly_value_late, drop_a_result_in_a_profile),
    ],
)
def test_the_peak_is_at_most_64_mib_above_the_unfused_programs(memory, program):
    peaks = {}
    for mode in "off", "auto":
        memory.reset_peak()
        with gh.fusion(mode):
            program(lambda: gh.ones(10 * MIB, "int32"))[:1].numpy()
        peaks[mode] = memory.peak
    assert peaks["auto"] <= peaks["off"] + 64 * MIB


@pytest.mark.large
def test_many_pending_arrays_are_launched_in_time():
    x = gh.asarray(HOST[0])
    with launches() as noted:
        kept = [x + k for k in range(pending.MOST_ARRAYS + 1)]
        assert noted
    assert_same_bits(kept[5], HOST[0] + 5)
