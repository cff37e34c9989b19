"""Compiled kernels on disk, shared by a user's processes. Losing any of it only costs time.

An entry is named by the digest of all that went into it, and holds a digest of itself followed by
the driver's binary. It appears by an atomic rename, and a damaged one is compiled again.
"""

import hashlib
import os
import re
import stat
import sys
import time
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


def binary(compiler: Compiler, source: str, *, refresh: bool = False) -> bytes:
    """Return the compiled source, from the cache if it is there and not `refresh`."""
    key = hashlib.sha256(f"{compiler.identity}\0{source}".encode()).hexdigest()
    folder = cache_folder("kernels")
    if folder is None:
        return compiler.compile(source).image
    path = folder / f"{key}.bin"
    # The key cannot cover a header that the compiler finds by itself.
    complete = not _INCLUDE.search(source)
    reuse = complete and not refresh
    if reuse and (image := _read(path)):
        return image
    with _exclusive(folder / f"{key[:2]}.lock"):
        if reuse and (image := _read(path)):
            return image
        image = compiler.compile(source).image
        if complete:
            write_privately(path, _seal(path, image) + image)
            evict(folder, f"{key[0]}*.bin", MAX_BYTES // _SHARDS)
    return image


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
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # a read-only folder, or a file system with no locks
                file = stack.enter_context(open(path, "ab", opener=_opener))
                deadline = time.monotonic() + LOCK_SECONDS
                while time.monotonic() < deadline:
                    with suppress(BlockingIOError):
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        # Closing would not do, as a forked child shares the lock.
                        stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
                        break
                    time.sleep(0.01)
        yield
