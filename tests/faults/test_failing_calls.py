"""Each allocation of an op fails in turn, and then each call that it makes to the driver."""

import gc
from contextlib import contextmanager, suppress
from itertools import count

import pytest

import gpuhal as gh
from gpuhal.runtime.device import context_of
from tests.faults.families import as_bytes, families

QUICK = "scatter", "read by a mask", "growing list", "plan", "streams"
_DRIVER_CALLS = "allocate", "pin", "upload", "download", "copy", "launch", "record", "wait", "batch"


@contextmanager
def failing(owner, names, turn, error):
    """Fail one call to these methods. Yield a list, which is empty if there were not so many."""
    turns, failed = count(), []

    def guarded(name, method):
        def call(*arguments):
            if next(turns) == turn:
                failed.append(name)
                raise error(f"planted in {name}")
            return method(*arguments)

        return call

    names = [name for name in names if hasattr(owner, name)]
    vars(owner).update({name: guarded(name, getattr(owner, name)) for name in names})
    try:
        yield failed
    finally:
        for name in names:
            delattr(owner, name)


def held(device):
    """Return the bytes and the report slots that are in use, once all work has ended."""
    device.synchronize()
    reports = [queue._reports for queue in context_of(device)._queues if queue._reports]
    return device.memory.used, sum(1024 - len(set(each.free_offsets)) for each in reports)


@pytest.fixture(autouse=True)
def _no_collector():
    """Memory must come back at once, and not whenever a cycle is found."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("kind", ["allocation", "driver"])
@pytest.mark.parametrize("family", families(QUICK))
def test_a_failure_at_any_point_leaks_nothing_and_harms_nothing(device, family, kind):
    context, x = context_of(device), family.operands()
    before = x.values()
    want = as_bytes(family.call(x))
    after = x.values()
    plant = {
        "allocation": (context.pool, ["allocate"], gh.OutOfMemoryError),
        "driver": (context.driver, _DRIVER_CALLS, gh.DeviceError),
    }
    owner, names, error = plant[kind]
    for turn in count():
        x, got = family.operands(), None
        start = held(device)
        with failing(owner, names, turn, error) as failed, suppress(error):
            got = as_bytes(family.call(x))
        assert held(device) == start, (turn, failed)
        assert got == want or (got is None and failed), (turn, failed)
        assert x.values() in (before, after), (turn, failed)
        if not failed:
            break
    assert turn or kind == "allocation"
