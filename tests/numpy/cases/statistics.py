"""Sorting, searching, sets, quantiles, histograms, convolutions and covariances."""

from tests.numpy.table import Case

METHODS = (
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
    *("lower", "higher", "midpoint", "nearest"),
)
RULES = "auto", "doane", "fd", "rice", "scott", "sqrt", "sturges"
LONG = "a = np.arange(3000) * 7919 % 1009; "

CASES = [
    "np.sort(x)",
    "np.sort(x, axis=None), np.sort([3, 1, 2], kind='stable'), np.sort(m, 0, stable=True)",
    "np.argsort(x, kind='stable'), np.argsort(m, axis=0, stable=True), np.argsort(m, None)",
    "np.sort_complex(x)",
    "np.lexsort((x, x.real > 0))",
    "np.lexsort(grid % 2), np.lexsort((m, grid % 2), axis=0), np.lexsort(([2, 1, 0], [5, 5, 7]))",
    "np.partition(x, 1)[..., 1]",
    "np.partition(m, (0, -1), axis=0)[::3], np.partition(m, 7, axis=None)[7]",
    "np.take_along_axis(x, np.argpartition(x, 1), -1)[..., 1]",
    "np.argpartition(m, 2, axis=0)[2], np.argpartition(m, [3], axis=None)[3]",
    LONG + "b = np.partition(a, (2000, 70)); b[70], b[2000], np.sort(b[:70]), np.sort(b[2000:])",
    LONG + "b = a.reshape(-1, 2); np.take_along_axis(b, np.argpartition(b, -9, 0), 0)[-9]",
    "np.nonzero(x)",
    "np.flatnonzero(x), np.argwhere(x), np.argwhere([[0, 1], [2, 0]]), np.flatnonzero([0, 3])",
    "np.searchsorted(np.sort(v), x)",
    "np.searchsorted(ints, [0, 3], side='right', sorter=np.argsort(ints))",
    "np.digitize(x, [-1, 0, 1, 3]), np.digitize(x, np.asarray([3, 1, 1, -1]), right=True)",
    "np.digitize(ints, [0, 3, 5], right=True), np.digitize(3, [5, 3]), np.digitize(v, [])",
    "np.unique(x)",
    "np.unique(x, return_index=True, return_inverse=True, return_counts=True)",
    "np.unique(x, return_counts=True), np.unique(x, equal_nan=False)",
    "np.unique(x, True, True, True, axis=0)",
    "np.unique(np.tile(grid % 2, (2, 9)), True, True, True, 0), np.unique(cube > 0, axis=-1)",
    "np.unique(np.tile(m, (2, 30)), axis=0), np.unique(np.tile(gaps, (2, 1)), True, axis=0)",
    "tuple(np.unique_all(ints)), tuple(np.unique_counts(grid)), tuple(np.unique_inverse(grid))",
    "np.sort(np.unique_values(x))",
    "np.isin(x, [1, 3, 2.5]), np.isin(x, x, invert=True), np.isin(3, x)",
    "np.isin(ints, [3, 9], assume_unique=False, kind='table'), np.isin(v, v[:2], kind='sort')",
    "a = np.arange(70000) - 99; np.isin(a, a[:900] * 7), np.isin(a, [4, 6.5], invert=True)",
    "a = np.arange(70000) << 47; np.isin(a, np.arange(20) + (1 << 62)), np.isin(a, a[::7])",
    "np.union1d(x, [1, 3]), np.setdiff1d(x, [1, 3]), np.setxor1d(x, [1, 3])",
    "np.intersect1d(x, [1, 3, 1]), np.intersect1d(x, ints, return_indices=True)",
    "np.setdiff1d(v, v[2:4], assume_unique=True), np.setxor1d(v[:5], v[3:], assume_unique=True)",
    "np.intersect1d(v[:5], v[3:], assume_unique=True), np.intersect1d(v[:5], v[3:], True, True)",
    "np.median(x)",
    "np.median(x, axis=-1, keepdims=True)",
    "np.median([3, 2, 1, float('nan')]), np.median(gaps, 0), np.median(cube, (2, 0))",
    "np.median(m, 1, out=np.zeros(4), overwrite_input=True), np.median([1e308, 1.7e308, 1.5e308])",
    "np.nanmedian(x)",
    "np.nanmedian(x, axis=0, keepdims=True)",
    "np.nanmedian(gaps * gaps[0], 0), np.nanmedian(gaps, 1, out=np.zeros(4), overwrite_input=True)",
    "np.quantile(x, 0.3)",
    "np.quantile(x, [[0, 0.5], [0.9, 1]], axis=0, keepdims=True)",
    "np.quantile(ints, 1), np.quantile(v, np.asarray([0.2, 0.4])), np.quantile(m, [], axis=0)",
    "np.quantile(cube, [0.2, 0.7], (0, 2), out=np.zeros((2, 3)), overwrite_input=True)",
    "np.percentile(x, [25, 75]), np.percentile(x, 40)",
    "np.percentile(v, 30, 0, np.zeros(1), overwrite_input=True, method='lower', keepdims=True)",
    "np.nanquantile(x, 0.3)",
    "np.nanquantile(gaps, 0.3, 1, np.zeros((4, 1)), overwrite_input=True, keepdims=True)",
    "np.nanpercentile(gaps, [10, 80], axis=0, method='higher', keepdims=True)",
    "np.nanpercentile(gaps * gaps[0], 10, 0, out=np.zeros(5), overwrite_input=True)",
    *(
        f"q = np.arange(41) / 40; np.quantile(grid, q, method={name!r}), "
        f"np.quantile(m, q, 1, method={name!r}), np.nanquantile(gaps, q, 1, method={name!r})"
        for name in METHODS
    ),
    "np.quantile(v, [0, 0.3, 1], weights=ints, method='inverted_cdf')",
    "np.percentile(gaps, [20, 70], 1, weights=w[:5], method='inverted_cdf')",
    "np.nanquantile(gaps, [0.2, 0.7], 1, weights=abs(m), method='inverted_cdf')",
    "np.nanpercentile(gaps, 50, weights=abs(m), method='inverted_cdf')",
    "np.bincount(x)",
    "np.bincount(ints, weights=w, minlength=9), np.bincount(ints * 1000)",
    "np.bincount(ints[:0], minlength=2), np.bincount([1, 1])",
    Case("np.histogram(x)", refused=("complex",)),
    Case(
        "np.histogram(x, [-1, 0, 0, 2.5, 200]), np.histogram(x, 4, (-1, 3))", refused=("complex",)
    ),
    "np.histogram(v, 3, density=True, weights=w), np.histogram(v, np.sort(w), weights=ints)",
    "np.histogram(m, 5000)[0], np.histogram(v, range=(0, 1), weights=z)",
    "np.histogram(np.asarray([2**60 + 1, 2**59, 2**61 + 1]), 3)",
    *(
        LONG + f"np.histogram(a**2, {rule!r}), np.histogram_bin_edges(m, {rule!r}, (-1, 1))"
        for rule in RULES
    ),
    "np.histogram_bin_edges(v, bins=4, range=(0, 1), weights=w)",
    "np.histogram_bin_edges(v[:0], 'fd')",
    "np.histogram2d(v, w), np.histogram2d(v, w, bins=[0, 1, 2]), np.histogram2d(v, ints, (2, 90))",
    "np.histogram2d(v, w, 3, range=[[-1, 1], [0, 2]], density=True, weights=w)",
    "np.histogramdd(square), np.histogramdd(v, 3), np.histogramdd([1.0, 2.0], 2)",
    "np.histogramdd((v, w), bins=(2, [0, 1, 2]), range=[(-1, 1), None], density=True, weights=w)",
    "np.convolve(x, [1, 2, 3]), np.convolve(x, x)",
    "np.convolve(np.asarray([1, 2, 3])[::-1], [1, 10])",
    # NumPy's complex dot product turns infinities into NaN as its BLAS happens to.
    "np.correlate(x, x), np.correlate(x, w[:2], 'full'), np.correlate(v, z[:2], 'full')",
    *(
        f"[np.{name}(z[:i], z[::-1][:j], mode={mode!r}) for i in (1, 4, 5) for j in (2, 3, 5, 6)]"
        for name in ("convolve", "correlate")
        for mode in ("full", "same", "valid")
    ),
    "np.interp(x, np.sort(v), w)",
    "np.interp(v, [-0.5, 0, 1], z[:3], left=2j, right=-1), np.interp(ints, [3], [4], 0, 9)",
    "np.interp(m * 9, w, v, period=1.5), np.interp(ints, [0, 3, 3, 6], [1, 2, 5, 7])",
    "i = float('inf'); np.interp(np.arange(9) / 2, [0, 1, 2, 3, 4], [1, i, i, -i, 0])",
    "np.interp([0, 1, float('nan')], [-float('inf'), 0.5, float('inf')], [1, 1, 3])",
    "np.cov(x, ddof=-1)",
    "np.cov(v, y=w, bias=True), np.cov(m, m[:, :2], rowvar=False, ddof=2)",
    "np.cov(m, fweights=ints[:5]), np.cov(m, aweights=w[:5]), np.cov(m, dtype='float32')",
    "np.cov(z, v, fweights=ints, aweights=w), np.cov(m[:1], rowvar=False, ddof=0)",
    "np.corrcoef(x) if x.size > 1 else None",
    "np.corrcoef(v, y=z), np.corrcoef(m, rowvar=False, dtype='float32')",
    *(
        f"np.{name}([1, 2, np.inf], [0.1, 0.5], method='averaged_inverted_cdf')"
        for name in ("quantile", "nanquantile")
    ),
    *(
        f"np.{name}([np.inf, 1], 0.1, method={method!r})"
        for name in ("quantile", "nanquantile")
        for method in METHODS
    ),
]
