"""Running a kernel on the device, and again as ordinary Python."""

import copy
import linecache
import math

import numpy as np

import gpuhal as gh
from tests.support import assert_equal


def results(kernel, *arguments):
    """Call a kernel on device copies of the NumPy arrays, and return those afterwards."""
    given = [gh.asarray(x) if isinstance(x, np.ndarray) else copy.copy(x) for x in arguments]
    kernel(*given)
    return [each.numpy() for each in given if isinstance(each, gh.Array)]


def agreed(kernel, *arguments, rtol=0):
    """Return the first array after a call, having checked all against ordinary Python's."""
    got = results(kernel, *arguments)
    with gh.emulation("force"):
        want = results(kernel, *arguments)
    for pair in zip(got, want, strict=True):
        if rtol:
            np.testing.assert_allclose(*pair, rtol=rtol, atol=rtol, strict=True)
        else:
            assert_equal(*pair)
    return got[0]


def from_text(text):
    """Return the function `f` of some source as a kernel. A notebook keeps its cells this way."""
    name, names = f"<cell {hash(text)}>", {"gh": gh, "np": np, "math": math}
    linecache.cache[name] = len(text), None, (text + "\n").splitlines(keepends=True), name
    exec(compile(text, name, "exec"), names)
    return gh.kernel(names["f"])
