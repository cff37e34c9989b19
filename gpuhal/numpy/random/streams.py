"""Seeding, and the state of a stream of random numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.ops.random.generator import Generator
from gpuhal.runtime import pickles


class Philox:
    """The bit generator: the Philox4x32-10 stream of `gh.random.Generator`, seeded as in NumPy.

    A seed is None, an integer that is not negative, a sequence of those, or a `SeedSequence`.

    >>> from gpuhal.numpy.random import Philox
    >>> Philox(7).state["state"]["key"] == gh.random.Generator(7).key
    True
    """

    def __init__(self, seed: Any = None) -> None:
        if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
            raise TypeError(
                f"seed: NumPy's {type(seed).__name__} cannot draw on a device; pass an integer"
            )
        if isinstance(seed, Array):
            seed = seed.tolist()
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
            if not isinstance(seed, np.random.SeedSequence):
                seed = np.random.SeedSequence(seed)
            seed = seed.generate_state(2, np.uint64).tolist()
        self._stream = Stream(int(seed) if isinstance(seed, int) else seed)

    @property
    def state(self) -> dict[str, Any]:
        """The key and the counter. Assign it to go back to that point."""
        position = {"key": self._stream.key, "counter": self._stream.counter}
        return {"bit_generator": _ALGORITHM, "state": position}

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        if not isinstance(state, dict) or state.get("bit_generator") != _ALGORITHM:
            raise ValueError(f"state must be that of a gpuhal generator, which is {_ALGORITHM}")
        self._stream = Stream.from_state(**state["state"])

    def spawn(self, n_children: int) -> list[Philox]:
        """Return independent bit generators that this one seeds."""
        children = self._stream.spawn(n_children)
        return [_restored({"key": each.key, "counter": each.counter}) for each in children]

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("numpy.Philox", **self.state["state"])


class Stream(Generator):
    """Our stream, whose float64 normals are not cut off at 5.7 deviations as TensorFlow's are."""

    __slots__ = ()

    _LEAST_UNIT = 2.0**-53


_ALGORITHM = "Philox4x32-10"


@pickles.reads("numpy.Philox", 1)
def _restored(state: pickles.State) -> Philox:
    made = Philox.__new__(Philox)
    made._stream = Stream.from_state(key=state["key"], counter=state["counter"])
    return made


Philox4x3210 = Philox  # CuPy's name
