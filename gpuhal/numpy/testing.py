"""NumPy's assertions, which download any of our arrays that they are given.

>>> import gpuhal.numpy as np
>>> np.testing.assert_array_equal(np.arange(2), [0, 1])
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from numpy import testing

from gpuhal.arrays.array import Array

__all__ = [
    "assert_allclose",
    "assert_almost_equal",
    "assert_array_almost_equal",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_less",
    "assert_array_list_equal",
    "assert_array_max_ulp",
    "assert_equal",
    "assert_raises",
]


def _downloaded(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_downloaded, value))
    if type(value) is dict:
        return {key: _downloaded(item) for key, item in value.items()}
    return value.numpy() if isinstance(value, Array) else value


def _on_host(assertion: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(assertion, assigned=("__name__", "__qualname__"))
    def check(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        return assertion(*_downloaded(arguments), **_downloaded(keywords))

    check.__doc__ = f"`numpy.testing.{assertion.__name__}`, for arrays on a device too."
    return check


assert_allclose = _on_host(testing.assert_allclose)
assert_almost_equal = _on_host(testing.assert_almost_equal)
assert_array_almost_equal = _on_host(testing.assert_array_almost_equal)
assert_array_almost_equal_nulp = _on_host(testing.assert_array_almost_equal_nulp)
assert_array_equal = _on_host(testing.assert_array_equal)
assert_array_less = _on_host(testing.assert_array_less)
assert_array_max_ulp = _on_host(testing.assert_array_max_ulp)
assert_equal = _on_host(testing.assert_equal)
assert_raises = testing.assert_raises


def assert_array_list_equal(
    xlist: Sequence[Any], ylist: Sequence[Any], err_msg: str = "", verbose: bool = True
) -> None:
    """Assert that two sequences hold equal arrays, as CuPy's function does."""
    testing.assert_equal(len(xlist), len(ylist), f"the lengths differ. {err_msg}")
    for x, y in zip(xlist, ylist, strict=True):
        assert_array_equal(x, y, err_msg, verbose)
