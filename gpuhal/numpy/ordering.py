"""NumPy's functions that order values, or find them."""

from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.sorting import sets

argsort = from_method("argsort")
nonzero = from_method("nonzero")
unique_all = as_numpy(sets.unique_all, "unique_all")
unique_counts = as_numpy(sets.unique_counts, "unique_counts")
unique_inverse = as_numpy(sets.unique_inverse, "unique_inverse")
unique_values = as_numpy(sets.unique_values, "unique_values")
