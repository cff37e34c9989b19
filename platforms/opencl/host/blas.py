"""Matrix products by the BLAS that NumPy was built with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuhal.hal import Library

_NAMES = {"openblas": "OpenBLAS", "mkl": "MKL", "accelerate": "Accelerate", "blis": "BLIS"}


def library_of(package: Any, part: str) -> Library:
    """Return the `"blas"` or the `"lapack"` of NumPy or of SciPy."""
    built = package.show_config("dicts")["Build Dependencies"].get(part, {})
    if not built.get("found"):
        name = package.__name__
        return Library(part.upper(), f"This {name} was built without it. Install {name} from PyPI.")
    names = (name for word, name in _NAMES.items() if word in built["name"])
    return Library(next(names, part.upper()))


def find(name: str, dtype: np.dtype[Any]) -> Library:
    return library_of(np, "blas")


def product(y: NDArray[Any], a: NDArray[Any], b: NDArray[Any]) -> None:
    np.matmul(a, b, out=y)
