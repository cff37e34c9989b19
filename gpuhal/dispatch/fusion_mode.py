"""Whether elementwise ops are deferred, and so fused."""

import os
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Literal, get_args

from gpuhal.runtime.activity import setting

Mode = Literal["auto", "off"]


def _checked(mode: str, what: str) -> bool:
    if mode not in get_args(Mode):
        raise ValueError(f"{what} must be one of {get_args(Mode)}, got {mode!r}")
    return mode == "auto"


_FUSES = ContextVar(
    "gpuhal.fusion",
    default=_checked(os.environ.get("GPUHAL_FUSION") or "auto", "GPUHAL_FUSION"),  # noqa: B039
)
fuses = _FUSES.get


def fusion(mode: Mode) -> AbstractContextManager[None]:
    """Turn automatic fusion `"off"` or back to `"auto"`, in a `with` block, for a thread or task.

    With `"off"`, each elementwise op is launched at its call. The results have the same bits either
    way. `GPUHAL_FUSION` sets the default, and `gh.fuse` fuses whatever the mode.

    >>> x = gh.ones(4, "float32")
    >>> with gh.fusion("off"), gh.profile() as measured:
    ...     y = x * 2 + 1
    >>> [span.op for span in measured.spans if span.kind == "kernel"]
    ['multiply', 'add']
    """
    return setting(_FUSES, _checked(mode, "fusion: mode"))
