"""Forking, exiting with work pending, and losing the device: each needs a process of its own."""

import pytest

from tests.support import run_python

_START = """
import faulthandler, os, sys, threading, warnings
import numpy as np
import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime.device import context_of
from tests.slow_work import slow_fill

context = context_of(gh.device())
x = gh.asarray(np.ones((6, 8), "int32"))
"""

_EVERY_USE = """
stream, generator, items = gh.Stream(), gh.random.Generator(1), ops.TensorList.from_array(x)
rows, plan = gh.asarray([0, 1], "int32"), gh.plan(lambda a: a + a, x)
(x + x).numpy()
uses = [
    lambda: x + x, lambda: plan(x), lambda: gh.plan(gh.negative, x)(x), lambda: gh.sort(x),
    lambda: ops.scatter(x, rows, x[:2]), lambda: slow_fill(x, 1), lambda: gh.empty(10**6),
    lambda: generator.bits(4), items.stack, x.numpy, stream.record, stream.synchronize,
    gh.device().synchronize,
]
def refusals(uses, text):
    for place, use in enumerate(uses):
        try:
            use()
            gh.device().synchronize() if text == "lost" else None
            print(place, "was not refused")
        except gh.DeviceError as error:
            assert text in str(error), error
    print("refused", flush=True)
"""


def outcome(code, device, *arguments):
    child = run_python(_START + code, *arguments, device=device, timeout=120)
    return child.stdout.strip(), child.stderr, child.returncode


@pytest.mark.threads
def test_a_child_forked_while_work_is_pending_and_the_lock_is_held_is_refused(device):
    code = """
holding, forked = threading.Event(), threading.Event()
def hold():
    with context.lock:
        holding.set(), forked.wait()
slow_fill(x, 7)
event = x.download(host := np.empty((6, 8), "int32"))
threading.Thread(target=hold).start()
holding.wait()
warnings.simplefilter("ignore", DeprecationWarning)
if not (child := os.fork()):
    faulthandler.dump_traceback_later(30, exit=True)
    memory = gh.device().memory
    uses += gh.Stream, gh.devices, memory.trim, x.__dlpack__, event.synchronize
    uses += lambda: memory.used, lambda: event.done, lambda: gh.pinned_empty(4)
    refusals(uses, "spawn")
    # Mesa's own exit handlers crash in a child, where its threads are missing.
    os._exit(0) if "llvmpipe" in x.device.name else sys.exit()
forked.set()
event.synchronize()
print(os.waitpid(child, 0)[1], host.min(), (x + x).numpy().min())
"""
    assert outcome(_EVERY_USE + code, device) == ("refused\n0 7 14", "", 0)


def test_exit_finishes_pending_work_on_every_stream(device, tmp_path):
    code = """
file = np.memmap(sys.argv[1], "int32", "w+", shape=(4, 64))
for number, row in enumerate(file):
    with gh.Stream():
        slow_fill(y := gh.empty(64, "int32"), number + 1)
        y.download(row)
sys.exit(3)
"""
    assert outcome(code, device, tmp_path / "written") == ("", "", 3)
    assert set((tmp_path / "written").read_bytes()[::4]) == {1, 2, 3, 4}


@pytest.mark.threads
@pytest.mark.large
@pytest.mark.parametrize("times", [1, pytest.param(8, marks=pytest.mark.stress)])
def test_exit_does_not_crash_while_daemon_threads_work(device, times):
    code = """
def work(started, waits):
    with gh.Stream():
        while True:
            y = x + x
            y.numpy() if waits else None
            started.set()
for waits in False, True, False, True:
    threading.Thread(target=work, args=(started := threading.Event(), waits), daemon=True).start()
    started.wait()
"""
    for _ in range(times):
        assert outcome(code, device) == ("", "", 0)


@pytest.mark.threads
@pytest.mark.stress
def test_an_exit_handler_that_runs_late_may_join_a_daemon_and_leave_work_pending(device):
    handler = """
import atexit
def handler():
    stop.set(), daemon.join()
    ops.gather(x, gh.asarray([77], "int32"))
atexit.register(handler)
"""
    code = """
stop = threading.Event()
daemon = threading.Thread(target=lambda: (stop.wait(), print((x + x).numpy().min())), daemon=True)
daemon.start()
"""
    child = run_python(handler + _START + code, device=device, timeout=120)
    assert (child.stdout, child.returncode) == ("2\n", 0)
    assert "never waited for: IndexError" in child.stderr


def test_a_lost_device_fails_every_later_use(device):
    """OpenCL reports a failure only on the event that it struck. CUDA and HIP, on every call."""
    code = """
def fail(*_):
    raise gh.DeviceError("lost")

if gh.device().platform == "opencl":
    import pyopencl as cl

    class Failed:
        command_execution_status = -5
        def wait(self):
            raise cl.RuntimeError("clWaitForEvents failed")

    slow_fill(x, 1)
    (failed := gh.Stream().record())._mark.event = Failed()
    uses.insert(0, failed.synchronize)
else:
    context.driver._call = context.driver._launch = fail
refusals(uses, "lost")
if gh.device().platform == "opencl":  # the loss is feigned, so this work still runs
    for queue in context._queues:
        queue.native.finish()
"""
    said, warned, status = outcome(_EVERY_USE + code, device)
    assert (said, status) == ("refused", 0), warned
    assert "Traceback" not in warned
