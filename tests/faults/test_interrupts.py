"""Ctrl-C: at every point of an op, and while the driver has the thread."""

import os
import signal
import sys
from contextlib import contextmanager, suppress
from itertools import count

import pytest

import gpuhal as gh
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.device import SCOPE, context_of
from gpuhal.runtime.interrupts import interruptibly
from tests.faults.families import as_bytes, families
from tests.support import run_python


@contextmanager
def interrupting(turn):
    """Raise at one of the points where Python looks for signals: a call, or a return from C."""
    turns, struck = count(), []

    def hook(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith("gpuhal")
        if ours and event in ("call", "c_return") and next(turns) == turn:
            struck.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            raise KeyboardInterrupt

    scope = SCOPE.get()
    sys.setprofile(hook)
    try:
        yield struck
    finally:
        sys.setprofile(None)
        SCOPE.set(scope)  # no `with` block written in Python is safe at its very ends


@pytest.mark.large
@pytest.mark.parametrize("family", families(["streams"]))
def test_the_device_works_on_after_an_interrupt_at_any_point(device, family, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)  # one in a finaliser is only printed
    x = family.operands()
    before = x.values()
    want = as_bytes(family.call(x))
    # Ops on large arrays take longer, and share most of their points with those on small ones.
    for turn in count(0, 1 if family.dtype == "int32" else 29):
        x = family.operands()
        with interrupting(turn) as struck, suppress(KeyboardInterrupt):
            family.call(x)
        assert not context_of(device).lock._is_owned(), struck
        assert (ACTIVITY.get().op, ACTIVITY.get().recorder) == ("", None), struck
        assert x.values()[1:] == before[1:], struck
        assert as_bytes(family.call(family.operands())) == want, struck
        if not struck:
            break
    device.memory.trim()
    assert device.memory.cached == 0


@pytest.mark.host_only
def test_a_helper_passes_on_results_and_errors():
    assert interruptibly(os.getpid) == os.getpid()
    with pytest.raises(gh.CompileError, match="planted"):
        interruptibly(lambda: (_ for _ in ()).throw(gh.CompileError("planted")))


# Each call is stuck in the driver until after the interrupt, so a late one hangs the child.
_STUCK = """
import ctypes, os, signal, sys, threading
import numpy as np
import gpuhal as gh
from gpuhal.runtime.device import context_of

signal.signal(signal.SIGINT, signal.default_int_handler)
libc, gate = ctypes.CDLL(None), ctypes.create_string_buffer(64)
libc.pthread_mutex_init(gate, None)
driver = context_of(gh.device()).driver

def stuck(method):
    def call(*arguments):
        libc.pthread_mutex_lock(gate)  # like a driver's wait, it ignores signals
        libc.pthread_mutex_unlock(gate)
        return method(*arguments)
    return call

def interrupt(call):
    libc.pthread_mutex_lock(gate)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        call()
    except KeyboardInterrupt:
        print("interrupted")
    libc.pthread_mutex_unlock(gate)
"""


def test_a_wait_is_interrupted_and_loses_neither_writes_nor_errors(device):
    code = """
x = gh.asarray(np.arange(48, dtype="int32").reshape(6, 8))
for wait in x.numpy, gh.device().synchronize, gh.device().memory.trim:
    x -= x + x
    gh.ops.gather(x, gh.asarray([0, 1, 2, 3, 4, 77], "int32"))
    driver.synchronize, driver.is_done = stuck(driver.synchronize), lambda event: False
    interrupt(wait)
    del driver.synchronize, driver.is_done
    try:
        x.numpy()
    except IndexError:
        print(x.numpy()[0, 1])
print(gh.device().memory.used)
"""
    child = run_python(_STUCK + code, device=device, timeout=120)
    want = ["interrupted", "-1", "interrupted", "1", "interrupted", "-1", "256"]
    assert (child.stdout.split(), child.stderr, child.returncode) == (want, "", 0)


@pytest.mark.parametrize("then", ["call again", pytest.param("exit", marks=pytest.mark.stress)])
def test_a_compile_is_interrupted(device, tmp_path, then):
    code = """
x = gh.asarray([1], "int32")
kernel = gh.Kernel("HAL_KERNEL void seven(HAL_GLOBAL i32 *x) { *x = 7; }")
type(driver.compiler).compile = stuck(type(driver.compiler).compile)
interrupt(lambda: kernel(x, size=1))
if sys.argv[1] == "call again":
    kernel(x, size=1)
print(x.item())
"""
    cache = {"GPUHAL_CACHE_DIR": str(tmp_path)}
    child = run_python(_STUCK + code, then, device=device, env=cache, timeout=120)
    want = ["interrupted", "1" if then == "exit" else "7"]
    assert (child.stdout.split(), child.stderr, child.returncode) == (want, "", 0)


@pytest.mark.large
@pytest.mark.stress
def test_a_second_interrupt_ends_a_process_whose_kernel_never_does(device):
    code = """
x = gh.asarray([1], "int32")
# Minutes of work, and not endless, in case a GPU is slow to clear up after the process.
source = "HAL_KERNEL void spin(HAL_GLOBAL volatile i32 *x, i64 n) { while (n--) *x = 0; }"
gh.Kernel(source)(x, 10**12, grid=1, block=1)
def soon():
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.daemon = True
    timer.start()
soon()
try:
    x.numpy()
finally:
    soon()
"""
    child = run_python(_STUCK + code, device=device, timeout=60)
    assert child.returncode == -signal.SIGINT, child.stderr
