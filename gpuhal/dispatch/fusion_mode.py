"""Whether elementwise ops are deferred, and so fused."""

from contextlib import AbstractContextManager

from gpuhal.dispatch.switches import Mode, is_auto, switch
from gpuhal.runtime.activity import setting

_FUSES = switch("gpuhal.fusion", "GPUHAL_FUSION")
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
    return setting(_FUSES, is_auto(mode, "fusion: mode"))
