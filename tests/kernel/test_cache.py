import os

import pytest

from gpuhal.hal import Binary
from gpuhal.kernel import cache

pytestmark = pytest.mark.host_only


class CountingCompiler:
    identity = "compiler 1"
    calls = 0

    def compile(self, source):
        self.calls += 1
        return Binary(f"{self.identity} made {source}".encode())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUHAL_CACHE_DIR", str(tmp_path))
    return tmp_path / "kernels"


@pytest.fixture
def compiler(folder):
    return CountingCompiler()


def test_only_a_new_source_or_compiler_compiles(compiler):
    assert [cache.binary(compiler, source)[-1:] for source in "aab"] == [b"a", b"a", b"b"]
    compiler.identity = "compiler 2"
    assert cache.binary(compiler, "a") == b"compiler 2 made a"
    assert compiler.calls == 3


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"x"])
def test_a_damaged_entry_is_replaced(compiler, folder, damage):
    want = cache.binary(compiler, "a")
    (entry,) = folder.glob("*.bin")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.binary(compiler, "a") == cache.binary(compiler, "a") == want
    assert compiler.calls == 2


def test_a_folder_that_others_can_write_is_not_trusted(compiler, folder):
    cache.binary(compiler, "a")
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    cache.binary(compiler, "a")
    assert compiler.calls == 2


def test_having_no_place_for_a_cache_only_costs_time(compiler, folder):
    folder.write_text("a file is in the way")
    assert cache.binary(compiler, "a") == b"compiler 1 made a"


def test_eviction_keeps_what_was_used_last(compiler, folder):
    for source in "abc":
        cache.binary(compiler, source)
    for entry in folder.glob("*.bin"):
        os.utime(entry, (1, 1))
    cache.binary(compiler, "a")
    cache.evict(folder, entry.stat().st_size)
    assert [entry.read_bytes()[-1:] for entry in folder.glob("*.bin")] == [b"a"]
