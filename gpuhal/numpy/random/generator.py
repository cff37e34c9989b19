"""`default_rng` and its `Generator`."""

from __future__ import annotations

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.random import picking
from gpuhal.numpy.random.distributions import Distributions
from gpuhal.numpy.random.parameters import distribution, refuse
from gpuhal.numpy.random.streams import Philox
from gpuhal.numpy.results import stored
from gpuhal.runtime import layout, pickles


class Generator(Distributions):
    """NumPy's `Generator`, drawing on the device. Its numbers are not NumPy's.

    >>> from gpuhal.numpy.random import Generator, Philox
    >>> Generator(Philox(0)).integers(5, 6, size=2).tolist()
    [5, 5]
    """

    def __init__(self, bit_generator: Philox) -> None:
        if not isinstance(bit_generator, Philox):
            raise TypeError(
                f"Generator: the bit generator must be gpuhal's Philox, got {bit_generator!r}; "
                "use default_rng(seed)"
            )
        self._bits = bit_generator

    @property
    def bit_generator(self) -> Philox:
        """What holds its state."""
        return self._bits

    def spawn(self, n_children: int) -> list[Generator]:
        """Return independent generators that this one seeds."""
        return [Generator(bits) for bits in self._bits.spawn(n_children)]

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Array:
        """Draw equally likely integers from `low` to `high`, or from 0 to `low`."""
        return picking.integers(self._stream, "integers", low, high, size, dtype, endpoint)

    @distribution()
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Draw uniformly from `low` up to `high`."""
        refuse(high < low, "uniform: low must be at most high")
        return super().uniform(low, high, size)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Draw from an array or a range. The order is random, even where `shuffle` waives that."""
        return picking.choice(self._stream, a, size, replace, p, axis)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        """Return a shuffled copy of an array, or of the range of an integer."""
        return picking.permutation(self._stream, x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle an array or a list in place."""
        picking.shuffle(self._stream, x, axis)

    def permuted(self, x: Any, *, axis: int | None = None, out: Array | None = None) -> Array:
        """Shuffle each line along an axis by itself, or else all the elements."""
        array = on_common_device("permuted", x, out)
        lines = array.reshape(-1) if axis is None else array
        along = layout.checked_axis(axis or 0, lines.ndim, "permuted: axis")
        with array.device:
            places = picking.order(self._stream, lines.shape, along)
        shuffled = gh.take_along_axis(lines, places, axis=along)
        return stored("permuted", shuffled.reshape(array.shape), out)

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("numpy.Generator", bit_generator=self._bits)

    def __repr__(self) -> str:
        return "Generator(Philox)"


@pickles.reads("numpy.Generator", 1)
def _restored(state: pickles.State) -> Generator:
    return Generator(state["bit_generator"])


def default_rng(seed: Any = None) -> Generator:
    """Return a generator for a seed. Its numbers are the same on every platform, and not NumPy's.

    >>> from gpuhal.numpy.random import default_rng
    >>> default_rng(7).random(2).tolist() == default_rng(7).random(2).tolist()
    True
    """
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, Distributions):
        return Generator(seed._bits)
    return Generator(seed if isinstance(seed, Philox) else Philox(seed))
