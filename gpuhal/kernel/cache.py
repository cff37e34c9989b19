"""Compiled kernels on disk, shared by a user's processes. Losing any of it only costs time.

An entry is named by the digest of all that went into it, and holds a digest of itself followed by
the driver's binary. It appears by an atomic rename, and a damaged one is compiled again.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpuhal.hal import Compiler, cache_folder

MAX_BYTES = 512 << 20
_DIGEST_BYTES = 32


def binary(compiler: Compiler, source: str, *, refresh: bool = False) -> bytes:
    """Return the compiled source, from the cache if it is there and not `refresh`."""
    key = hashlib.sha256(f"{compiler.identity}\0{source}".encode()).hexdigest()
    folder = cache_folder("kernels")
    if folder is None:
        return compiler.compile(source).image
    path = folder / f"{key}.bin"
    if not refresh and (image := _read(path)):
        return image
    with _exclusive(folder / f"{key[:2]}.lock"):
        if not refresh and (image := _read(path)):
            return image
        image = compiler.compile(source).image
        with suppress(OSError):  # a full or read-only disk
            _write(path, image)
            if key.startswith("0"):  # a look at every entry, for one write in 16
                evict(folder, MAX_BYTES)
    return image


def _seal(path: Path, image: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + image).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # eviction takes the least recently used
    image = entry[_DIGEST_BYTES:]
    return image if entry[:_DIGEST_BYTES] == _seal(path, image) else None


def _write(path: Path, image: bytes) -> None:
    partial = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.bin")
    try:
        partial.write_bytes(_seal(path, image) + image)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def evict(folder: Path, keep: int) -> None:
    """Remove the least recently used entries beyond `keep` bytes."""
    entries = []
    for path in folder.glob("*.bin"):
        with suppress(OSError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        keep -= size
        if keep < 0:
            path.unlink(missing_ok=True)


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    """Let one process at a time build a kernel: PoCL fails when two build the same one at once."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                file = stack.enter_context(path.open("ab"))
                fcntl.flock(file, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child shares the lock
        yield
