"""The dialect's shuffles and votes, which only a source that names them is given."""

import re
from functools import cache

from gpuhal.kernels import source
from gpuhal.runtime.dtypes import TABLE, needs_float64

SIZE = 32
"""The threads in a warp, on every device."""

OPERATIONS = frozenset(
    f"hal_warp_{name}"
    for name in ("shuffle", "shuffle_up", "shuffle_down", "shuffle_xor", "any", "all", "ballot")
)
_NAMES = re.compile(r"\b(hal_warp|HAL_WARP)_\w")


def are_used(code: str) -> bool:
    """Say whether some C needs `header`, and groups of whole warps."""
    return bool(_NAMES.search(code))


@cache
def header() -> str:
    """Return the C that defines them for every dtype."""
    lines = [source.beside(__file__, "warps.h")]
    for name, traits in TABLE.items():
        line = f"HAL_DEFINE_WARP_READ({name})"
        lines.append(f"HAL_IF_FP64({line})" if needs_float64(traits.like) else line)
    return "\n".join([*lines, ""])
