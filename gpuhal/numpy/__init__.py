"""NumPy's namespace on `gh.Array`, for programs that were written for NumPy or CuPy.

>>> import gpuhal.numpy as np
>>> np.cumsum(np.arange(4)).tolist()
[0, 1, 3, 6]

Arguments, defaults and the dtypes of results are NumPy's, and results stay on the device. The names
are declared in `__init__.pyi`, and each is imported when it is first used.
"""

from gpuhal.lazy import Namespace as _Namespace
from gpuhal.lazy import fetch as _fetch


def _advice(name: str) -> str:
    return "" if name.startswith("_") else str(_fetch(f"{__name__}.unsupported", "advice")(name))


_namespace = _Namespace(__name__, _advice)
__getattr__, __dir__, __all__ = _namespace.load, _namespace.names, sorted(_namespace.exported)
