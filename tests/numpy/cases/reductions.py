CASES = [
    "np.sum(x)",
    "np.sum(cube, axis=(0, 2), keepdims=True)",
    "o = np.zeros(5); np.sum(grid, 0, None, o); o",
]
