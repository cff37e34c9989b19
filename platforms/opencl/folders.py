"""The folders in which PoCL and PyOpenCL keep files of their own.

PoCL writes each kernel out and loads it as a library. Where it cannot, as in a container whose home
is read-only, it lists no device or aborts. PyOpenCL fails there on making a kernel.
"""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

NO_FOLDER = (
    "PoCL has no folder in which to write and run kernels. Set POCL_CACHE_DIR to one that is "
    "writable, has free space, and is not mounted noexec."
)
_LEAST_FREE_BYTES = 16 << 20


def prepare() -> Path | None:
    """Steer both away from folders that are unfit. Call this before either is loaded.

    Return a folder on the file system that PoCL will use, or None if none is fit.
    """
    home = _cache_home()
    if not (home and _nearest_fit(home / "pytools")):
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    # With no home PoCL would take a folder in /tmp, where any user could plant code.
    own = os.environ.get("POCL_CACHE_DIR") or (home and home / "pocl" / "kcache")
    if own and (existing := _nearest_fit(Path(own))):
        return existing
    with suppress(OSError):  # there may be no temporary folder either
        if parent := _nearest_fit(Path(tempfile.gettempdir())):
            made = tempfile.mkdtemp(prefix="gpuhal-pocl-", dir=parent)
            atexit.register(_remove, made, os.getpid())
            os.environ["POCL_CACHE_DIR"] = made
            return Path(made)
    return None


def use_temporary() -> None:
    """Keep PoCL's files in the temporary folder, if that is fit. This is for a worker process."""
    if folder := _nearest_fit(Path(tempfile.gettempdir())):
        os.environ["POCL_CACHE_DIR"] = str(folder / "pocl")


def _cache_home() -> Path | None:
    if chosen := os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME"):
        return Path(chosen)
    return Path(home, ".cache") if (home := os.environ.get("HOME")) else None


def _nearest_fit(folder: Path) -> Path | None:
    """Return the folder or its nearest parent that exists, if kernels can be kept there."""
    with suppress(OSError, StopIteration):
        found = next(each for each in (folder, *folder.parents) if each.exists())
        runs_code = sys.platform != "linux" or not os.statvfs(found).f_flag & os.ST_NOEXEC
        writable = found.is_dir() and os.access(found, os.W_OK | os.X_OK)
        if runs_code and writable and shutil.disk_usage(found).free >= _LEAST_FREE_BYTES:
            return found
    return None


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
