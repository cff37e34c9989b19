import numpy as np
import pytest

import gpuhal as gh
from gpuhal.runtime.sizes import size_class
from tests.slow_work import slow_fill

MIB = 1 << 20


def test_statistics_follow_arrays_and_their_views(memory):
    start = memory.used
    memory.reset_peak()
    view = gh.empty(MIB, "uint8")[5:7]
    assert (memory.used - start, memory.cached) == (MIB, 0)
    del view
    assert (memory.used, memory.cached, memory.peak) == (start, MIB, start + MIB)
    memory.trim()
    assert memory.cached == 0


def test_a_stream_reuses_its_own_blocks_at_once(memory):
    for _ in range(5):
        slow_fill(gh.empty(1024, "int32"), 1)
    assert memory.cached == 4096


def test_another_stream_reuses_a_block_once_it_is_idle(memory, device):
    slow_fill(gh.empty(1024, "int32"), 1)
    device.synchronize()
    with gh.Stream():
        kept = gh.empty(1024, "int32")
    assert (kept.nbytes, memory.cached) == (4096, 0)


def test_the_limit_gives_up_the_cache_and_then_refuses(memory):
    memory.limit = memory.used + 3 * MIB
    live = gh.full(4, 7, "int32")
    gh.empty(2 * MIB, "uint8")
    second = gh.empty(MIB + MIB // 2, "uint8")
    with pytest.raises(gh.OutOfMemoryError, match=r"allocate 2\.0 MiB .* in use .*memory\.limit"):
        gh.empty(2 * MIB, "uint8")
    del second
    assert gh.empty(2 * MIB, "uint8").size == 2 * MIB
    assert live.numpy().tolist() == [7] * 4


def test_rounding_up_is_no_reason_to_refuse(memory):
    memory.limit = memory.used + MIB + 1
    assert gh.empty(MIB + 1, "uint8").size == MIB + 1


def test_an_absurd_size_is_a_memory_error():
    with pytest.raises(MemoryError, match=r"1\.0 PiB"):
        gh.empty(2**50, "uint8")


@pytest.mark.parametrize(("limit", "error"), [(-1, ValueError), (1e9, TypeError)])
def test_a_bad_limit_is_refused(memory, limit, error):
    with pytest.raises(error, match=r"memory\.limit"):
        memory.limit = limit


def test_a_view_keeps_pinned_memory_from_reuse():
    kept = gh.pinned_empty((2, 600), "int32")[1]
    kept[:] = 7
    gh.pinned_empty((2, 600), "int32")[:] = 1
    assert set(kept) == {7}
    assert gh.pinned_empty((0, 3)).dtype == np.float64


@pytest.mark.host_only
def test_rounding_wastes_at_most_a_sixteenth():
    for size in np.geomspace(4096, 2**40, 500).astype(int).tolist():
        assert size <= size_class(size) <= size * 17 / 16


def test_arrays_held_only_by_a_cycle_are_collected_before_giving_up(memory):
    memory.limit = memory.used + 3 * MIB
    for _ in range(5):
        cycle = [gh.empty(MIB, "uint8")]
        cycle.append(cycle)
    assert memory.used + memory.cached <= memory.limit
