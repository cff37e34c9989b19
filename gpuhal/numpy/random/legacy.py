"""`RandomState`, whose methods are also the functions of `gpuhal.numpy.random`."""

from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.numpy.random import picking
from gpuhal.numpy.random.distributions import Distributions
from gpuhal.numpy.random.streams import Philox
from gpuhal.runtime import pickles


class RandomState(Distributions):
    """NumPy's `RandomState`, drawing on the device. Its numbers are not NumPy's.

    >>> from gpuhal.numpy.random import RandomState
    >>> RandomState(0).rand(2, 3).shape
    (2, 3)
    """

    def __init__(self, seed: Any = None) -> None:
        self._bits = seed if isinstance(seed, Philox) else Philox(seed)

    def seed(self, seed: Any = None) -> None:
        """Start again from a seed. The numbers are the same on every platform, and not NumPy's."""
        self._bits = Philox(seed)

    def get_state(self, legacy: bool = True) -> dict[str, Any]:
        """Return what `set_state` takes. As in NumPy for all but MT19937, it is always a dict."""
        return self._bits.state

    def set_state(self, state: dict[str, Any]) -> None:
        """Go back to where `get_state` was called."""
        self._bits.state = state

    def rand(self, *shape: int, dtype: Any = float) -> Array:
        """Draw uniformly from [0, 1), in a shape that is given as separate arguments."""
        return self.random(shape, dtype)

    def randn(self, *shape: int, dtype: Any = float) -> Array:
        """Draw standard normals, in a shape that is given as separate arguments."""
        return self.standard_normal(shape, dtype)

    def random_sample(self, size: Any = None, dtype: Any = float) -> Array:
        """Draw uniformly from [0, 1)."""
        return self.random(size, dtype)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Array:
        """Draw equally likely integers from `low` up to `high`, or from 0 up to `low`."""
        return picking.integers(self._stream, "randint", low, high, size, dtype, False)

    def random_integers(self, low: Any, high: Any = None, size: Any = None) -> Array:
        """Draw integers from `low` to `high` inclusive, or from 1 to `low`."""
        low, high = (1, low) if high is None else (low, high)
        return picking.integers(self._stream, "random_integers", low, high, size, int, True)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Array:
        """Draw from a vector, or from the range of an integer."""
        if np.ndim(a) > 1:
            raise ValueError(f"choice: a must be a vector or an integer, got shape {np.shape(a)}")
        return picking.choice(self._stream, a, size, replace, p, 0)

    def permutation(self, x: Any) -> Array:
        """Return a copy with the first axis shuffled, or the shuffled range of an integer."""
        return picking.permutation(self._stream, x, 0)

    def shuffle(self, x: Any) -> None:
        """Shuffle a list, or the first axis of an array, in place."""
        picking.shuffle(self._stream, x, 0)

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("numpy.RandomState", bit_generator=self._bits)

    def __repr__(self) -> str:
        return "RandomState(Philox)"


@pickles.reads("numpy.RandomState", 1)
def _restored(state: pickles.State) -> RandomState:
    return RandomState(state["bit_generator"])
