"""Sorting, searching and set functions, all on one stable sort."""

from gpuhal.ops.sorting.searches import isin, searchsorted
from gpuhal.ops.sorting.sets import unique_all, unique_counts, unique_inverse, unique_values
from gpuhal.ops.sorting.sorts import argsort, sort

__all__ = [
    "argsort",
    "isin",
    "searchsorted",
    "sort",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]
