"""Where disposable files, such as compiled kernels, are kept between processes."""

import os
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path

LEAST_FILE_BYTES = 16 << 10
"""What `evict` counts a smaller file as, which bounds the number of files too."""


def cache_folder(name: str) -> Path | None:
    """Return the cache's subfolder `name`, or None if there is no safe place for it.

    The cache is `GPUHAL_CACHE_DIR`, else `gpuhal` in the user's cache folder. What it holds gets
    executed, so a folder that another user owns or can write to is not used.
    """
    try:
        return _safe_folder(name)
    except (OSError, RuntimeError):  # RuntimeError: the user has no home
        return None


def describe_cache() -> dict[str, str | None]:
    """Return the `folder` of compiled kernels, and the `problem`, if new ones cannot be kept."""
    folder = problem = None
    try:
        folder = _safe_folder("kernels")
        _write(folder / "trial", b"trial")
        (folder / "trial").unlink(missing_ok=True)
    except (OSError, RuntimeError) as error:
        problem = (
            f"Compiled kernels cannot be kept ({error}), so each process compiles its own. "
            "Set GPUHAL_CACHE_DIR to a folder with free space that only you can write to."
        )
    return {"folder": str(folder) if folder else None, "problem": problem}


def _safe_folder(name: str) -> Path:
    if chosen := os.environ.get("GPUHAL_CACHE_DIR"):
        root = Path(chosen).expanduser()
    else:
        from platformdirs import user_cache_path

        root = user_cache_path("gpuhal", appauthor=False, opinion=False)
        if not root.is_absolute():  # older versions accept a relative XDG_CACHE_HOME
            root = Path.home() / ".cache" / "gpuhal"
    folder = root / name
    for each in root, folder:
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_private(folder.stat()):
        raise PermissionError(f"another user owns {folder}, or can write to it")
    return folder


def is_private(status: os.stat_result) -> bool:
    """Say whether this user owns a file or folder, and no other can change it."""
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def write_privately(path: Path, content: bytes) -> None:
    """Make a file appear whole, for this user alone, or on a full or read-only disk not at all."""
    with suppress(OSError):
        _write(path, content)


def _write(path: Path, content: bytes) -> None:
    # Named like the file itself, so that `evict` also removes what a killed process leaves.
    partial = path.with_stem(f"{path.stem}.{os.urandom(8).hex()}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def evict(folder: Path, pattern: str, keep: int) -> None:
    """Of the files that match, remove the least recently changed beyond `keep` bytes."""
    files, names = [], []
    with suppress(OSError):
        names = matching(os.listdir(folder), pattern)  # noqa: PTH208  (several times quicker)
    for name in names:
        with suppress(OSError):
            status = (folder / name).lstat()
            files.append((status.st_mtime_ns, name, status.st_size))
    for _, name, size in sorted(files, reverse=True):
        keep -= max(size, LEAST_FILE_BYTES)
        if keep < 0:
            with suppress(OSError):
                (folder / name).unlink()
