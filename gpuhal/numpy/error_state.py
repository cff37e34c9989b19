"""NumPy's handling of floating-point errors, which no device detects.

On the device an error gives its IEEE result in silence. These functions set NumPy's own state,
which governs calls on host scalars, and warn of a setting that a program could come to rely on.
"""

import warnings
from typing import Any

import numpy as np

from gpuhal.dispatch.registry import levels_to_user


def _warn_if_relied_on(op: str, settings: dict[str, Any]) -> None:
    for error, action in settings.items():
        if action in ("raise", "call", "print", "log"):
            warnings.warn(
                f"{op}: {error}={action!r} has no effect on arrays, since a device detects no "
                "floating-point errors; check the result with np.isfinite",
                RuntimeWarning,
                stacklevel=levels_to_user(),
            )
            return


class errstate(np.errstate):  # noqa: N801
    """`numpy.errstate`, which warns if it is asked for more than to ignore errors or warn of them.

    >>> import gpuhal.numpy as np
    >>> with np.errstate(divide="ignore"):
    ...     (1 / np.zeros(1)).tolist()
    [inf]
    """

    __slots__ = ()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        _warn_if_relied_on("errstate", settings)


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """Set NumPy's state and return the old one. It warns as `errstate` does.

    >>> import gpuhal.numpy as np
    >>> old = np.seterr(over="ignore")
    >>> np.seterr(**old)["over"]
    'ignore'
    """
    settings = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    _warn_if_relied_on("seterr", settings)
    return np.seterr(**settings)


def geterr() -> Any:
    """Return NumPy's state, which holds for host scalars only.

    >>> import gpuhal.numpy as np
    >>> sorted(np.geterr())
    ['divide', 'invalid', 'over', 'under']
    """
    return np.geterr()
