"""Quick builds and the background compiler. Most tests start a process with an empty cache."""

import os
import signal
import textwrap
import time
from pathlib import Path

import pytest

import gpuhal as gh
from gpuhal.kernels import background
from gpuhal.runtime.device import context_of
from tests.support import run_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX's signals and terminals")

PREAMBLE = f"""
import os, signal, sys, time
import gpuhal as gh
from gpuhal.kernels import background, build, variant, worker
from gpuhal.runtime.device import context_of

KERNEL = variant.OpKernel({__file__!r}, "scale.h", "scale")
context, out = context_of(gh.device()), gh.empty(2, "int32")

def run(kernel, nbytes=1):
    kernel.launch((1, 1, 1), (1, 1, 1), (out._view, gh.empty(nbytes, "uint8")._view), (7,))
    return out.numpy().tolist()

def until(answer):
    while not (result := answer()):
        time.sleep(0.01)
    return result

def forbid_waiting():
    build.cache.binary = lambda *_, **__: sys.exit("it waited for the compiler")

def worker_pid():
    return until(lambda: worker._process)._child.pid
"""


@pytest.fixture
def child(device, tmp_path):
    """Run code after the preamble, and return the finished process."""
    if not getattr(context_of(device).driver.compiler, "recipe", None):
        pytest.skip("this device has no background compiler")
    (tmp_path / "tmp").mkdir()
    usual = {"GPUHAL_COMPILE": "auto", "GPUHAL_CACHE_DIR": str(tmp_path / "cache")}
    usual["TMPDIR"] = str(tmp_path / "tmp")

    def run(code, status=0, **env):
        done = run_python(PREAMBLE + textwrap.dedent(code), device=device, env=usual | env)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def quick_child(device, child):
    if not (device.capabilities.cpu_shape and context_of(device).driver.compiler.quick):
        pytest.skip("this device has no quick builds")
    return child


def is_running(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


@pytest.mark.host_only
def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setenv("GPUHAL_COMPILE", "fast")
    with pytest.raises(ValueError, match="must be auto, wait or general, got 'fast'"):
        gh.Kernel("HAL_KERNEL void f() {}")(size=1)


@pytest.mark.host_only
def test_a_plan_cache_keeps_nothing_that_was_made_while_a_kernel_was_missing():
    @background.plan_cache(4)
    def plan(missing):
        background.counts.missing += missing
        return object()

    assert plan(1) is not plan(1)
    kept = plan(0)
    assert plan(0) is kept
    with background.using("general"):
        assert plan(0) is not kept


def test_a_kernel_arrives_with_no_wait_and_the_next_process_has_it_at_once(child):
    first = child("""
        forbid_waiting()
        print(KERNEL.if_ready(context, FACTOR=2), background.counts.missing)
        print(run(until(lambda: KERNEL.if_ready(context, FACTOR=2))))
    """)
    assert (first.stdout, first.stderr) == ("None 1\n[14, 0]\n", "")
    code = "forbid_waiting(); print(run(KERNEL.{}(context, FACTOR=2)), worker._process)"
    for method in "if_ready", "variant":
        assert child(code.format(method)).stdout == "[14, 0] None\n"


def test_it_arrives_with_no_cache_folder_too(child, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    code = "forbid_waiting(); print(run(until(lambda: KERNEL.if_ready(context, FACTOR=2))))"
    assert child(code).stdout == "[14, 0]\n"


def test_finishing_waits_for_all_and_a_plan_waits_for_its_own(child):
    done = child("""
        print([KERNEL.if_ready(context, FACTOR=n) for n in (2, 3)])
        gh.finish_compiling()
        gh.plan(lambda: print(KERNEL.if_ready(context, FACTOR=4) is not None))
        forbid_waiting()
        print([run(KERNEL.if_ready(context, FACTOR=n)) for n in (2, 3)])
        with background.using("general"):
            print(KERNEL.if_ready(context, FACTOR=2))
    """)
    assert done.stdout == "[None, None]\nTrue\n[[14, 0], [21, 0]]\nNone\n"


def test_an_error_in_the_background_is_raised_or_else_printed_at_exit(child):
    start = """
        KERNEL.if_ready(context, FACTOR=13)
        until(next(iter(build._submitted)).is_ready)
    """
    assert "scale does not compile" in child(start).stderr
    done = child(f"""{start}
        for call in gh.finish_compiling, lambda: run(KERNEL.if_ready(context, FACTOR=13), 64 << 20):
            try:
                call()
            except gh.CompileError as error:
                print("unlucky" in str(error))
    """)
    assert done.stdout == "True\nTrue\n"
    assert "scale does not compile" not in done.stderr


def test_a_worker_that_hangs_delays_neither_a_compile_nor_exit_and_leaves_nothing(child, tmp_path):
    done = child("""
        KERNEL.if_ready(context, FACTOR=2)
        os.kill(worker_pid(), signal.SIGSTOP)
        print(worker_pid(), run(KERNEL.variant(context, FACTOR=2))[0])
    """)
    pid, result = map(int, done.stdout.split())
    assert (result, done.stderr) == (14, "")
    assert not is_running(pid)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_the_worker_ends_after_a_parent_that_was_killed(child, tmp_path):
    code = """
        KERNEL.if_ready(context, FACTOR=2)
        print(worker_pid(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    pid = int(child(code, status=-signal.SIGKILL).stdout)
    for _ in range(6000):
        if not is_running(pid):
            break
        time.sleep(0.01)
    assert not is_running(pid)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_worker_that_dies_or_idles_is_replaced(child):
    done = child("""
        worker.IDLE_SECONDS = 0.01
        KERNEL.if_ready(context, FACTOR=2)
        os.kill(worker_pid(), signal.SIGKILL)
        print(run(until(lambda: KERNEL.if_ready(context, FACTOR=2)))[0])
        forbid_waiting()
        for factor in 3, 4:
            print(run(until(lambda: KERNEL.if_ready(context, FACTOR=factor))))
            until(lambda: not worker._feeding)
        print(worker._process)
    """)
    assert done.stdout == "14\n[21, 0]\n[28, 0]\nNone\n"


def test_a_forked_child_is_refused_and_spares_the_worker_as_ctrl_c_does(child):
    done = child("""
        import warnings
        warnings.simplefilter("ignore")
        os.setpgid(0, 0)
        forbid_waiting()
        KERNEL.if_ready(context, FACTOR=2)
        worker_pid()
        if not os.fork():
            for call in gh.finish_compiling, lambda: KERNEL.if_ready(context, FACTOR=2):
                try:
                    call()
                except gh.DeviceError as error:
                    print("forked" in str(error), flush=True)
            sys.exit()
        os.wait()
        try:
            os.killpg(0, signal.SIGINT)
            time.sleep(60)
        except KeyboardInterrupt:
            print(run(until(lambda: KERNEL.if_ready(context, FACTOR=2))))
    """)
    assert done.stdout == "True\nTrue\n[14, 0]\n"


def test_a_quick_build_gives_way_once_it_is_hot_and_not_before(quick_child):
    done = quick_child("""
        kernel = KERNEL.variant(context, FACTOR=2)
        forbid_waiting()
        print(run(kernel), build._submitted)
        until(lambda: [run(kernel) for _ in range(50)][-1] == [14, 0])
    """)
    assert done.stdout == "[14, 1] {}\n"


def test_a_plan_and_a_repeated_op_change_to_the_optimised_build(quick_child):
    done = quick_child("""
        kernel, x = KERNEL.variant(context, FACTOR=2), gh.ones(3, "float32")
        ballast = gh.empty(1, "uint8")
        views = out._view, ballast._view
        replay = gh.plan(lambda: kernel.launch((1, 1, 1), (1, 1, 1), views, (7,)))
        replay(), gh.exp(x)[0]
        (exp,) = [each for each in variant._quick.values() if "exp" in each.name]
        forbid_waiting()
        print(out.numpy(), exp.awaited is None)
        until(lambda: [(replay(), gh.exp(x)[0]) for _ in range(50)] and not exp.awaited)
        until(lambda: replay() or out.numpy().tolist() == [14, 0])
    """)
    assert done.stdout == "[14  1] False\n"


def test_large_arrays_and_finishing_get_the_optimised_build(quick_child):
    done = quick_child("""
        print(run(KERNEL.variant(context, FACTOR=2), 64 << 20))
        kernels = [KERNEL.variant(context, FACTOR=n) for n in (3, 4, 13)]
        try:
            run(kernels.pop(), 64 << 20)
        except gh.CompileError as error:
            print("unlucky" in str(error))
        KERNEL.variant.cache_clear()
        import gc; gc.collect()
        gh.finish_compiling()
        print([run(kernel) for kernel in kernels])
    """)
    assert done.stdout == "[14, 0]\nTrue\n[[21, 0], [28, 0]]\n"


def test_a_matrix_product_counts_its_multiplications_and_not_only_its_bytes(quick_child):
    code = """
        x = gh.asarray([[1.0] * 400] * 400, "float32")
        with gh.libraries("off"):
            product = x @ x
        print(product.numpy().min(), [k.name for k in variant._quick.values() if k.awaited])
    """
    assert quick_child(code).stdout == "400.0 []\n"


def test_short_runs_do_not_stay_on_a_quick_build_for_ever(quick_child):
    code = "worker.submit = lambda job: None; print(run(KERNEL.variant(context, FACTOR=2), {}))"
    answers = [quick_child(code.format(nbytes)).stdout for nbytes in (4 << 20, 1, 4 << 20, 1)]
    assert answers == ["[14, 1]\n", "[14, 1]\n", "[14, 0]\n", "[14, 0]\n"]


def test_a_users_kernel_is_optimised_from_the_first(quick_child):
    code = """
        mine = gh.Kernel.from_file(KERNEL._path, defines=dict(FACTOR=2))
        mine(out, gh.empty(1, "uint8"), 7, size=1)
        print(out.numpy())
    """
    assert quick_child(code).stdout == "[14  0]\n"


SLOWLY = """
    from gpuhal.kernels import progress
    progress.PATIENCE_SECONDS = {patience}
    binary = build.cache.binary
    build.cache.binary = lambda *given, **more: time.sleep(0.2) or binary(*given, **more)
    if {terminal}:
        screen, terminal = os.openpty()
        os.dup2(terminal, 2)
    KERNEL.variant(context, FACTOR=2)
    if {terminal}:
        os.write(2, b".")
        shown = b""
        while not shown.endswith(b"."):
            shown += os.read(screen, 999)
        print(shown.decode(), end="")
"""


def test_a_long_wait_shows_on_a_terminal_and_is_cleared_and_a_pipe_gets_nothing(child):
    def shown(patience, terminal):
        code = SLOWLY.format(patience=patience, terminal=terminal)
        done = child(code, TERM="xterm", GPUHAL_CACHE_DIR=os.devnull)
        return done.stdout + done.stderr

    text = shown(0.01, True)
    assert "gpuhal: compiling scale" in text
    assert text.endswith("\x1b[K.")
    assert shown(3600, True) == "."
    assert shown(0.01, False) == ""
