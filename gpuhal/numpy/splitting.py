"""NumPy's functions that cut an array into views."""

from itertools import pairwise
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    x = on_common_device("split", ary, indices_or_sections)
    along = layout.checked_axis(axis, x.ndim, "split: axis")
    if isinstance(indices_or_sections, float) and indices_or_sections.is_integer():
        indices_or_sections = int(indices_or_sections)
    cuts = operands.integers(indices_or_sections, "split: indices_or_sections")
    if not np.iterable(indices_or_sections):
        (count,) = cuts
        if count <= 0:
            raise ValueError(f"split: the number of sections must be positive, got {count}")
        each, longer = divmod(x.shape[along], count)
        cuts = [k * each + min(k, longer) for k in range(1, count)]
    before = (slice(None),) * along
    return [x[*before, start:stop] for start, stop in pairwise([None, *cuts, None])]


@as_numpy
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"split: axis {axis} does not divide into {len(parts)} equal sections")
    return parts


@as_numpy
def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, int(np.ndim(ary) > 1))


@as_numpy
def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    if np.ndim(ary) < 2:
        raise ValueError(f"vsplit: the array needs two or more axes, and has shape {np.shape(ary)}")
    return split(ary, indices_or_sections, 0)


@as_numpy
def dsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 2)


@as_numpy
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Array:
    """It waits for the device."""
    x, ends = on_common_device("trim_zeros", filt), trim.lower()
    operands.choice(ends, ("fb", "bf", "f", "b"), "trim_zeros: trim")
    every = range(x.ndim)
    key = [slice(None)] * x.ndim
    nonzero = x.astype(bool, copy=False)
    for along in layout.axes_or_all(axis, x.ndim, "trim_zeros: axis"):
        used = nonzero.any([a for a in every if a != along]) if x.ndim > 1 else nonzero
        key[along] = slice(0)
        if used.any():
            front, back = gh.stack([used.argmax(), used[::-1].argmax()]).tolist()
            key[along] = slice(front * ("f" in ends), used.size - back * ("b" in ends))
    return x[*key, ...]
