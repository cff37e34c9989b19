"""NumPy's ufuncs and functions on our arrays. What is not here raises `TypeError`."""
