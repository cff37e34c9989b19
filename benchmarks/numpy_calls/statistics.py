"""Sorting, searching, sets, selection, histograms, products and polynomials."""

from benchmarks.numpy_calls import Call

CALLS = [
    "np.sort(x)",
    "np.outer(row, row)",
    Call("np.partition(x, n // 3)", check="np.sort(result[: n // 3]), result[n // 3]"),
]
