import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime import queue
from gpuhal.runtime.device import context_of
from tests.support import run_python


def fail(index=5):
    return ops.gather(gh.asarray([1, 2], "float32"), [index])


WAITS = {
    "download of another array": lambda stream: gh.asarray([1]).numpy(),
    "download of an empty array": lambda stream: gh.empty(0).numpy(),
    "stream": lambda stream: stream.synchronize(),
    "event": lambda stream: stream.record().synchronize(),
    "device": lambda stream: stream.device.synchronize(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_the_first_wait_raises_once(wait):
    with gh.Stream() as stream:
        fail()
        later = ops.gather(gh.asarray([1, 2], "float32"), [1])
        with pytest.raises(IndexError, match="index 5"):
            WAITS[wait](stream)
        assert later.item() == 2


def test_a_wait_that_is_not_ordered_after_the_op_stays_quiet():
    failing, unrelated = gh.Stream(), gh.Stream()
    with failing:
        before = failing.record()
        fail()
        after = failing.record()
    assert any(after.done for _ in range(10**7))
    before.synchronize()
    with unrelated:
        assert gh.asarray([3]).item() == 3
    with pytest.raises(IndexError):
        after.synchronize()


def test_an_error_follows_its_array_through_other_streams():
    with gh.Stream():
        x = fail()
    with gh.Stream():
        y = ops.snapshot(x)
    with pytest.raises(IndexError):
        y.numpy()


def test_one_wait_tells_of_several_errors_in_order():
    fail(5), fail(6)
    with pytest.raises(IndexError, match="index 5") as caught:
        gh.device().synchronize()
    assert "index 6" in caught.value.__notes__[0]


@pytest.mark.large
def test_an_error_survives_more_checked_ops_than_there_are_slots(device):
    x, good = gh.asarray([1, 2], "float32"), gh.asarray([1])
    for _ in range(2):  # the second round reuses the slot that failed
        fail()
        for _ in range(2500):
            ops.gather(x, good)
        with pytest.raises(IndexError) as caught:
            device.synchronize()
        assert not hasattr(caught.value, "__notes__")


def test_an_error_never_waited_for_is_printed_at_exit(device):
    code = "import gpuhal as gh; gh.ops.gather(gh.asarray([1, 2], 'float32'), [5])"
    child = run_python(code, device=device)
    assert child.returncode == 0
    assert "never waited for: IndexError: gather: index 5" in child.stderr


@pytest.mark.parametrize("mode", ["allow", "force"])
def test_an_error_follows_its_array_though_a_mark_falls_inside_the_op(monkeypatch, mode):
    monkeypatch.setattr(queue, "_TICKS_BETWEEN_MARKS", 1)
    with gh.Stream(), gh.emulation(mode):
        x = fail()
    with pytest.raises(IndexError):
        x.numpy()


def test_each_of_many_errors_is_raised_by_its_own_event():
    with gh.Stream() as stream:
        events = [(fail(10 + k), stream.record())[1] for k in range(30)]
    assert any(events[-1].done for _ in range(10**7))
    for k, event in enumerate(events):
        with pytest.raises(IndexError, match=f"index {10 + k}"):
            event.synchronize()


def test_dropped_streams_with_unseen_errors_do_not_pile_up(device):
    queues = context_of(device)._queues
    before = len(queues)
    for _ in range(before + 40):
        with gh.Stream():
            fail()
    assert len(queues) <= before + 33
    with pytest.raises(IndexError):
        device.synchronize()


def test_a_download_that_cannot_land_fails_one_wait(device, monkeypatch):
    monkeypatch.setattr(queue.Queue, "pace", lambda _: None)  # it could let the copy land early
    host = np.empty((2, 2), "float32", "F")
    gh.asarray([[1, 2], [3, 4]], "float32").download(host)
    host.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        device.synchronize()
    assert gh.asarray([3]).item() == 3
