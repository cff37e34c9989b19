"""NumPy's ufuncs and functions on our arrays. What is not here raises `TypeError`."""

import gpuhal.ops.elementwise.formulas  # noqa: F401  (it fills the table of ufuncs)
