"""Gather, scatter and NumPy's advanced indexing, with every index checked."""

from gpuhal.ops.indexing import advanced
from gpuhal.ops.indexing.masks import nonzero
from gpuhal.ops.indexing.taking import repeat, take, take_along_axis
from gpuhal.registry import FUNCTIONS

FUNCTIONS.update(getitem=advanced.getitem, setitem=advanced.setitem, at=advanced.at)

__all__ = ["nonzero", "repeat", "take", "take_along_axis"]
