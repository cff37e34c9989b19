import errno
import os
import pickle
import signal
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import gpuhal as gh
from gpuhal.hal import Binary, CompileError, storage
from gpuhal.kernels import cache, signature
from gpuhal.kernels.program import Program
from gpuhal.platforms import cupy_discovery
from gpuhal.platforms.cupy_target import TYPICAL_PROPERTIES
from gpuhal.platforms.hidden_options import hidden_options
from tests.support import run_python

pytestmark = pytest.mark.host_only
posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX's owners, locks and signals")

CAPABILITIES = cupy_discovery.capabilities(TYPICAL_PROPERTIES, "sm_90", 2**32)


class CountingCompiler:
    identity = "compiler 1"
    prelude = ""
    calls = 0

    def compile(self, source):
        self.calls += 1
        return Binary(f"{self.identity} made {source}".encode())


IN_A_CHILD = """
import os, resource, signal, sys
from gpuhal.hal import Binary
from gpuhal.kernels import cache
class Compiler:
    identity = "compiler 1"
    def compile(self, source):
        print("compiled", source, flush=True)
        return Binary(f"compiler 1 made {source}".encode())
sys.dont_write_bytecode = True
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUHAL_CACHE_DIR", str(tmp_path / "my caché"))
    return tmp_path / "my caché" / "kernels"


@pytest.fixture
def compiler(folder):
    return CountingCompiler()


@pytest.fixture
def entry(compiler, folder):
    """The entry of the source "a"."""
    cache.binary(compiler, "a")
    (path,) = folder.glob("*.bin")
    return path


def compiles(compiler, source="a"):
    """Check the binary, and say whether it had to be compiled."""
    before = compiler.calls
    assert cache.binary(compiler, source) == f"{compiler.identity} made {source}".encode()
    return compiler.calls > before


def test_only_a_new_source_or_compiler_compiles(compiler):
    assert [compiles(compiler, source) for source in "aab"] == [True, False, True]
    compiler.identity = "compiler 2"
    assert compiles(compiler)


def test_a_changed_prelude_define_or_capability_compiles(compiler):
    def built(can, **defines):
        program = Program(signature.parse("HAL_KERNEL void f() {}", None), defines)
        return compiles(compiler, program.source(compiler, can))

    can = CAPABILITIES
    assert [built(can), built(can), built(can, N="1"), built(can, N="2")] == [1, 0, 1, 1]
    assert built(replace(can, float64=not can.float64))
    compiler.prelude = "#define HAL_NEW 1\n"
    assert built(can)


def test_options_in_the_environment_are_part_of_the_identity(monkeypatch):
    before = hidden_options("hip")
    monkeypatch.setenv("HIPRTC_COMPILE_OPTIONS_APPEND", "-ffast-math")
    assert hidden_options("hip") != before


@pytest.mark.parametrize("line", ["#include <a.h>", "# include NAME", "#\\\ninclude<a.h>"])
def test_source_that_names_a_header_we_cannot_see_is_not_kept(compiler, folder, line):
    assert compiles(compiler, line)
    assert compiles(compiler, line)
    assert list(folder.glob("*.bin")) == []


def test_a_failed_compile_leaves_nothing_and_holds_no_lock(compiler, monkeypatch):
    def fail(source):
        raise CompileError("no")

    with monkeypatch.context() as patch:
        patch.setattr(compiler, "compile", fail)
        with pytest.raises(CompileError):
            cache.binary(compiler, "a")
    monkeypatch.setattr(time, "sleep", pytest.fail)
    assert compiles(compiler)


def test_an_entry_cut_or_changed_anywhere_is_replaced(compiler, entry):
    whole = entry.read_bytes()
    for place in range(len(whole)):
        for rest in b"", bytes([whole[place] ^ 1]) + whole[place + 1 :]:
            entry.write_bytes(whole[:place] + rest)
            assert [compiles(compiler), compiles(compiler)] == [True, False]


def test_an_entry_under_another_name_is_not_run(compiler, folder, entry):
    compiles(compiler, "b")
    (other,) = set(folder.glob("*.bin")) - {entry}
    other.replace(entry)
    assert compiles(compiler)


def test_an_entry_is_the_binary_and_is_never_unpickled(compiler, entry):
    assert entry.read_bytes()[32:] == b"compiler 1 made a"
    entry.write_bytes(pickle.dumps(b"another binary"))
    assert compiles(compiler)


@posix
@pytest.mark.parametrize("make", ["mkdir", "mkfifo"])
def test_something_else_in_an_entrys_place_is_passed_over(compiler, entry, make):
    for path in entry, entry.with_name(f"{entry.name[:2]}.lock"):
        path.unlink()
        getattr(os, make)(path)
    assert compiles(compiler)


def test_a_refresh_replaces_the_entry(compiler, entry, monkeypatch):
    monkeypatch.setattr(compiler, "compile", lambda _: Binary(b"new"))
    assert cache.binary(compiler, "a", refresh=True) == b"new"
    assert entry.read_bytes()[32:] == b"new"


def test_a_binary_that_the_driver_refuses_is_compiled_again(monkeypatch):
    x, binary = gh.empty(1, "int32"), cache.binary

    def stale(compiler, source, *, refresh=False):
        return binary(compiler, source if refresh else source.replace("gpuhal_set", "another"))

    monkeypatch.setattr(cache, "binary", stale)
    gh.Kernel("HAL_KERNEL void set(HAL_GLOBAL i32 *x) { *x = 3; }")(x, size=1)
    assert x.item() == 3


@posix
def test_all_of_it_is_private_whatever_the_umask(compiler, folder):
    before = os.umask(0)
    try:
        compiles(compiler)
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (folder.parent, folder, *folder.iterdir())]
    assert modes == [0o700, 0o700, 0o600, 0o600]
    assert storage.describe_cache() == {"folder": str(folder), "problem": None}


@posix
def test_what_others_can_write_is_not_trusted(compiler, folder, entry):
    entry.chmod(0o660)
    assert [compiles(compiler), compiles(compiler)] == [True, False]
    folder.chmod(0o777)
    assert [compiles(compiler), compiles(compiler)] == [True, True]
    assert "another user" in storage.describe_cache()["problem"]


@posix
def test_what_another_user_owns_is_not_trusted(compiler, folder, entry, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert compiles(compiler)
    monkeypatch.setattr(cache, "cache_folder", lambda _: folder)  # as if swapped after its check
    assert compiles(compiler)


def test_having_no_place_for_a_cache_only_costs_time(compiler, folder):
    folder.parent.write_text("a file is in the way")
    assert compiles(compiler)
    assert "Set GPUHAL_CACHE_DIR" in storage.describe_cache()["problem"]


def test_a_read_only_cache_still_serves(compiler, folder, entry, monkeypatch):
    """Permissions do not stop root, so the refusals are made here."""

    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    opened = os.open
    monkeypatch.setattr(os, "open", lambda p, f, m: (refuse if f & os.O_CREAT else opened)(p, f, m))
    for name in "utime", "unlink", "replace":
        monkeypatch.setattr(os, name, refuse)
    monkeypatch.setattr(cache, "MAX_BYTES", 1000)  # so that it tries to evict
    assert [compiles(compiler, source) for source in "abb"] == [False, True, True]
    assert "Read-only" in storage.describe_cache()["problem"]


def test_the_default_folder_is_never_relative(tmp_path, monkeypatch):
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "XDG_CACHE_HOME": "x"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUHAL_CACHE_DIR", "")
    assert storage.cache_folder("a") == tmp_path / ".cache/gpuhal/a"
    monkeypatch.setenv("GPUHAL_CACHE_DIR", "~/b")
    assert storage.cache_folder("a") == tmp_path / "b/a"


@posix
def test_a_full_disk_and_then_a_kill_in_mid_write(compiler, folder):
    """A limit on the size of files cuts a write short, first with an error and then by a signal."""
    code = """
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
print(cache.binary(Compiler(), "a"), [*cache.cache_folder("kernels").glob("*.bin")], flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
cache.binary(Compiler(), "a")
"""
    child = run_python(IN_A_CHILD + code)
    assert child.stdout == "compiled a\nb'compiler 1 made a' []\ncompiled a\n"
    assert child.returncode == -signal.SIGXFSZ
    (partial,) = folder.glob("*.bin")
    assert partial.stat().st_size == 40
    assert [compiles(compiler), compiles(compiler)] == [True, False]


@posix
def test_threads_that_want_one_kernel_compile_it_once(compiler):
    with ThreadPoolExecutor(8) as threads:
        got = list(threads.map(lambda n: cache.binary(compiler, str(n // 8)), range(160)))
    assert got == [f"compiler 1 made {n // 8}".encode() for n in range(160)]
    assert compiler.calls == 20


@posix
def test_a_compile_that_never_ends_holds_others_only_so_long(compiler, monkeypatch):
    started, ended = threading.Event(), threading.Event()

    class Suspended(CountingCompiler):
        def compile(self, source):
            started.set()
            ended.wait()
            return super().compile(source)

    monkeypatch.setattr(cache, "LOCK_SECONDS", 0.05)
    with ThreadPoolExecutor(1) as threads:
        try:
            threads.submit(cache.binary, Suspended(), "a")
            assert started.wait(60)
            assert compiles(compiler)
        finally:
            ended.set()


def test_the_size_is_bounded_after_every_write(compiler, folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1 << 20)
    for n in range(120):
        compiles(compiler, f"{n:30000}")
        assert sum(file.stat().st_size for file in folder.iterdir()) <= 1 << 20
    assert len(list(folder.glob("*.bin"))) > 16


def test_eviction_keeps_what_was_used_last(compiler, folder, entry):
    for source in "bc":
        compiles(compiler, source)
    for path in folder.glob("*.bin"):
        os.utime(path, (1, 1))
    compiles(compiler)
    storage.evict(folder, "*.bin", storage.LEAST_FILE_BYTES)
    assert list(folder.glob("*.bin")) == [entry]


@posix
@pytest.mark.stress
def test_processes_that_write_evict_and_damage_at_once_get_the_right_binaries(folder):
    code = """
import contextlib, random
cache.MAX_BYTES = 16 * 50_000
draw, folder = random.Random(sys.argv[1]), cache.cache_folder("kernels")
for step in range(1000):
    source = str(draw.randrange(100))
    assert cache.binary(Compiler(), source) == f"compiler 1 made {source}".encode()
    if step % 10 == 0:
        with contextlib.suppress(OSError):
            os.truncate(draw.choice(list(folder.iterdir())), draw.randrange(48))
"""
    with ThreadPoolExecutor(4) as threads:
        children = list(threads.map(lambda seed: run_python(IN_A_CHILD + code, seed), range(4)))
    assert [(child.returncode, child.stderr) for child in children] == [(0, "")] * 4


SET = """
import gpuhal as gh
from gpuhal.kernels import cache
written, write = [], cache.write_privately
cache.write_privately = lambda *given: (written.append(1), write(*given))
x = gh.empty(1, "int32")
gh.Kernel('''
#ifndef VALUE
#define VALUE 1
#endif
HAL_KERNEL void set(HAL_GLOBAL i32 *x) { *x = VALUE; }''')(x, size=1)
print(x.item(), len(written))
"""


@posix
@pytest.mark.stress
def test_processes_that_start_together_on_a_real_device_compile_once(folder, tmp_path):
    cold = {"POCL_CACHE_DIR": str(tmp_path / "pocl")}
    with ThreadPoolExecutor(3) as threads:
        children = list(threads.map(lambda _: run_python(SET, env=cold), range(3)))
    assert sorted(child.stdout for child in children) == ["1 0\n", "1 0\n", "1 1\n"]


@pytest.mark.stress
def test_pocls_own_options_never_reach_another_run(folder):
    device = gh.device("cpu")
    changed = run_python(SET, device=device, env={"POCL_EXTRA_BUILD_FLAGS": "-DVALUE=2"})
    assert changed.stdout == ("2 1\n" if "PoCL" in device.driver else "1 1\n")
    assert run_python(SET, device=device).stdout == "1 1\n"
