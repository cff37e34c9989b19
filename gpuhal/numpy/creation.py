"""NumPy's functions that make arrays."""

from gpuhal.arrays import creation
from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.shaping import data_types, patterns, ranges

copy = from_method("copy")
arange = as_numpy(ranges.arange, "arange")
asarray = as_numpy(creation.asarray, "asarray")
astype = as_numpy(data_types.astype, "astype")
empty = as_numpy(creation.empty, "empty")
full = as_numpy(creation.full, "full")
meshgrid = as_numpy(patterns.meshgrid, "meshgrid")
ones = as_numpy(creation.ones, "ones")
tril = as_numpy(patterns.tril, "tril")
triu = as_numpy(patterns.triu, "triu")
zeros = as_numpy(creation.zeros, "zeros")
asanyarray = asarray
