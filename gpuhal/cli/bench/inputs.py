"""Descriptions of operands. The device makes their values, the same on every platform."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime import dtypes

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    """An operand: `make(generator, shape)` in a dtype, of which the op may see only a view."""

    make: Callable[[gh.random.Generator, Shape], gh.Array]
    shape: Shape
    dtype: str = "float32"
    view: Callable[[Any], Any] | None = None
    """Each library applies this to its own copy, so it may use only slices and `.T`."""

    @property
    def nbytes(self) -> int:
        """The bytes that the op sees."""
        stand_in = np.broadcast_to(np.zeros((), dtypes.parsed(self.dtype)), self.shape)
        return int(self.seen(stand_in).nbytes)

    def seen(self, array: Any) -> Any:
        """Return what the op sees of any library's array."""
        return self.view(array) if self.view else array

    def generate(self, seed: int) -> gh.Array:
        """Return the whole array on the current device."""
        return self.make(gh.random.Generator(seed), self.shape).astype(self.dtype, copy=False)


def normal(*shape: int, dtype: str = "float32", view: Callable[[Any], Any] | None = None) -> Input:
    """Describe standard normal numbers."""
    return Input(lambda g, shape: g.normal(shape), shape, dtype, view)


def positive(*shape: int) -> Input:
    """Describe numbers between a half and two."""
    return Input(lambda g, shape: g.uniform(shape, 0.5, 2), shape)


def whole(*shape: int, dtype: str = "float32") -> Input:
    """Describe small whole numbers. Their sums are exact in any order, so one lost term shows."""
    return Input(lambda g, shape: g.integers(shape, -8, 9, dtype="int32"), shape, dtype)


def zeros(*shape: int, dtype: str = "float32") -> Input:
    """Describe an output."""
    return Input(lambda _, shape: gh.zeros(shape, dtype), shape, dtype)


def mask(*shape: int) -> Input:
    """Describe fair coin tosses."""
    return Input(lambda g, shape: g.integers(shape, 0, 2, dtype="int32"), shape, "bool")


def _zipf(generator: gh.random.Generator, shape: Shape, bound: int) -> gh.Array:
    """The key of rank k has a share near 1 / (k ln bound), and the common keys lie apart."""
    ranks = ops.exp(generator.uniform(shape, 0, math.log(bound))).astype("int64")
    return ops.gather(np.random.default_rng(0).permutation(bound + 1) % bound, ranks)


def _strided(generator: gh.random.Generator, shape: Shape, bound: int) -> gh.Array:
    keys = np.arange(0, bound, min(bound, 1024))
    return ops.gather(keys, generator.integers(shape, 0, len(keys)))


PATTERNS: dict[str, Callable[[gh.random.Generator, Shape, int], gh.Array]] = {
    "uniform": lambda g, shape, bound: g.integers(shape, 0, bound),
    "Zipf": _zipf,
    "all-equal": lambda _, shape, bound: gh.full(shape, bound // 2),
    "two-key": lambda g, shape, bound: ops.gather([0, bound - 1], g.integers(shape, 0, 2)),
    "1024-apart": _strided,
    "rising": lambda _, shape, bound: gh.asarray(np.arange(*shape) * bound // shape[0]),
    "falling": lambda _, shape, bound: gh.asarray(np.arange(*shape)[::-1] * bound // shape[0]),
}


def indices(count: int, bound: int, pattern: str = "uniform") -> Input:
    """Describe indices below a bound."""
    return Input(lambda g, shape: PATTERNS[pattern](g, shape, bound), (count,), "int64")
