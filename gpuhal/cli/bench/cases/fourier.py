"""Fourier transforms, on our own kernels and as a user gets them."""

from collections.abc import Callable
from itertools import count
from math import isqrt

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Operands, on_own_kernels
from gpuhal.cli.bench.inputs import Input, Shape


def _prime_from(least: int) -> int:
    return next(n for n in count(least) if all(n % k for k in range(2, isqrt(n) + 1)))


def _noise(generator: gh.random.Generator, shape: Shape) -> gh.Array:
    """Its spectrum's values are near 1, as the tolerance expects."""
    parts: gh.Array = generator.normal((*shape, 2)) * shape[-1] ** -0.5
    return parts.view("complex64").reshape(shape)


def _cases(what: str, op: str, shape: Callable[[int], Shape]) -> list[Case]:
    def inputs(n: int) -> Operands:
        return {"x": Input(_noise, shape(n), "complex64")}

    def ours(x: gh.Array) -> object:
        return getattr(gh.fft, op)(x)

    return [
        Case(f"fft, {what}", op, inputs, on_own_kernels(ours), tolerance=1e-3),
        Case(
            f"fft, {what}, libraries on", op, inputs, ours, ("aside", "libraries"), tolerance=1e-3
        ),
    ]


# At a CPU's large size these are 2^20, 1024 by 1024, 4096 rows, and 1,048,583.
FFT = [
    *_cases("one line", "fft", lambda n: (n // 16,)),
    *_cases("square", "fftn", lambda n: (isqrt(n // 16),) * 2),
    *_cases("rows of 1000", "fft", lambda n: (n // 4096, 1000)),
    *_cases("a prime length", "fft", lambda n: (_prime_from(n // 16),)),
]
