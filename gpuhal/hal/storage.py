"""Where disposable files, such as compiled kernels, are kept between processes."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path | None:
    """Return the cache's subfolder `name`, or None if there is no safe place for it.

    The cache is `GPUHAL_CACHE_DIR`, else `gpuhal` in the user's cache folder. What it holds gets
    executed, so a folder that another user owns or can write to is not used.
    """
    try:
        base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        root = os.environ.get("GPUHAL_CACHE_DIR") or Path(base or Path.home() / ".cache", "gpuhal")
        folder = Path(root, name)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):  # RuntimeError: the user has no home
        return None
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        return None
    return folder
