"""Compiled kernels on disk, shared by a user's processes. Losing any of it only costs time.

An entry is named by the digest of all that went into it, and holds a digest of itself followed by
the driver's binary. It appears by an atomic rename, and a damaged one is compiled again.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpuhal.hal import Compiler
from gpuhal.hal.storage import cache_folder, evict, is_private, write_privately

MAX_BYTES = 512 << 20
LOCK_SECONDS = 60.0
"""How long to wait for another process's compile. That process may have been suspended."""

_SHARDS = 16  # by a name's first digit, so that a write need not look at every entry
_DIGEST_BYTES = 32
_INCLUDE = re.compile(r"#[\s\\]*include\b")


def find(compiler: Compiler, source: str) -> bytes | None:
    """Return the compiled source if it is in the cache."""
    path = _entry(compiler, source)
    return _read(path) if path else None


def keep(compiler: Compiler, source: str, image: bytes) -> None:
    """Put the compiled source in the cache, if there is one."""
    # The name cannot cover a header that the compiler finds by itself.
    if (path := _entry(compiler, source)) and not _INCLUDE.search(source):
        write_privately(path, _seal(path, image) + image)
        evict(path.parent, f"{path.name[0]}*.bin", MAX_BYTES // _SHARDS)


def binary(compiler: Compiler, source: str, *, refresh: bool = False) -> bytes:
    """Compile the source and keep the binary, unless the cache has it by now and not `refresh`."""
    path = _entry(compiler, source)
    if path is None:
        return compiler.compile(source).image
    with _exclusive(path.with_name(f"{path.name[:2]}.lock")):
        if refresh or not (image := _read(path)):
            image = compiler.compile(source).image
            keep(compiler, source, image)
    return image


def _entry(compiler: Compiler, source: str) -> Path | None:
    digest = hashlib.sha256(f"{compiler.identity}\0{source}".encode()).hexdigest()
    folder = cache_folder("kernels")
    return folder / f"{digest}.bin" if folder else None


def _seal(path: Path, image: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + image).digest()


def _opener(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0), 0o600)  # a pipe would block


def _read(path: Path) -> bytes | None:
    try:
        with open(path, "rb", opener=_opener) as file:
            # Asked of the open file, as the folder may have been swapped since it was checked.
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and is_private(status)):
                return None
            entry = file.read(min(status.st_size, MAX_BYTES))
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # eviction takes the least recently used
    image = entry[_DIGEST_BYTES:]
    return image if entry[:_DIGEST_BYTES] == _seal(path, image) else None


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    """Let one process at a time build a kernel: PoCL fails when two build the same one at once."""
    from filelock import FileLock  # slow to import, and a warm cache does not need it

    with ExitStack() as stack:
        with suppress(OSError):  # the time is up, or the folder is read-only
            stack.enter_context(FileLock(path, LOCK_SECONDS, mode=0o600))
        yield
