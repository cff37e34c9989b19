"""Time a Python loop of small statements over changing slices and scalars, once it is warm.

It uses only what release 0.3.0 has, so set PYTHONPATH to another checkout to time that one.
"""

import time
from statistics import median
from typing import Any

import numpy as np

import gpuhal as gh

_ROWS, _WIDTH, _ROUNDS = 200, 64, 7


def sweep(a: Any, b: Any) -> None:
    """Relax each row in turn."""
    for i in range(1, _ROWS - 1):
        weight = 0.5 / (i + 1)
        a[i, 1:-1] = weight * (a[i - 1, 1:-1] + a[i + 1, 1:-1] + b[i, :-2] + b[i, 2:])
        b[i] -= (a[i] - b[i - 1]) * weight


def main() -> None:
    """Print the median seconds of a sweep, having checked the results against NumPy's."""
    hosts = np.random.default_rng(0).random((2, _ROWS, _WIDTH), "float32")
    arrays, seconds = [gh.asarray(each) for each in hosts], []
    for _ in range(2 + _ROUNDS):
        start = time.perf_counter()
        sweep(*arrays)
        arrays[0].device.synchronize()
        seconds.append(time.perf_counter() - start)
        getattr(gh, "finish_compiling", list)()
        sweep(*hosts)
    np.testing.assert_array_equal([each.numpy() for each in arrays], hosts)
    print(median(seconds[2:]))


if __name__ == "__main__":
    main()
