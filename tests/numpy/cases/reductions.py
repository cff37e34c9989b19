import numpy

from tests.numpy.table import Case

TOTALS = "sum", "prod", "nansum", "nanprod"
EXTREMES = "min", "max", "amin", "amax", "nanmin", "nanmax"
SPREADS = "var", "std", "nanvar", "nanstd"
MEANS = "mean", "nanmean"
POSITIONS = "argmin", "argmax", "nanargmin", "nanargmax"
RUNNING = "cumsum", "cumprod", "nancumsum", "nancumprod"
OVER_AXES = *TOTALS, *EXTREMES, *SPREADS, *MEANS, "all", "any", "ptp", "count_nonzero", "average"


def each(names, *templates):
    return [template.replace("np.f(", f"np.{name}(") for name in names for template in templates]


CASES = [
    *each(
        OVER_AXES, "np.f(x)", "np.f(cube, axis=(0, 2), keepdims=True)", "np.f([[1, 2], [0, 5]], 1)"
    ),
    *each(("sum", "max", "any", "nansum", "nanmin", "nanmean", "argmax", "cumsum"), "np.f(x, -1)"),
    "o = np.zeros(5); np.sum(grid, 0, None, o); o",
    *each(
        (*TOTALS, *EXTREMES, *SPREADS, *MEANS, "ptp"), "o = np.zeros(4); np.f(gaps, 1, out=o); o"
    ),
    *each((*TOTALS, *SPREADS, *MEANS, *RUNNING), "np.f(gaps, 0, dtype='float32')"),
    *each((*TOTALS, *EXTREMES), "np.f(x, initial=2)", "np.f(gaps, 1, initial=0.5, where=mask)"),
    *each(TOTALS, "np.f(x, where=x != 1)", "np.f(grid, 0, where=mask[0], initial=2.5)"),
    "np.max(x, 0, initial=1, keepdims=True)",
    "np.min(m, initial=v[0], where=False)",
    "o = np.zeros(5); np.sum(grid, 0, None, o, False, 3, mask); o",
    "m.sum(1, initial=1, where=mask), m.prod(where=mask), m.min(0, initial=0), m.max(initial=9)",
    *each(("all", "any"), "np.f(x, where=x != 0)", "np.f(grid > 0, 1, where=mask, keepdims=True)"),
    *each(("all", "any"), "o = np.zeros(5, bool); np.f(mask, 0, o); o"),
    *each((*MEANS, *SPREADS), "np.f(x, where=x != 1)", "np.f(gaps, 0, where=mask, keepdims=True)"),
    *each((*MEANS, *SPREADS), "np.f(m, 1, 'float32', where=mask[0])"),
    *each(SPREADS, "np.f(gaps, 0, ddof=1)", "np.f(m, 1, correction=2)"),
    *each(SPREADS, "np.f(m, 0, ddof=2, where=mask)", "np.f(m, 1, mean=m[:, :1])"),
    "np.var(x, mean=np.mean(x, keepdims=True))",
    "m.mean(where=mask), m.var(0, where=mask), m.std(1, mean=m.mean(1, keepdims=True))",
    "m.all(where=mask), (m > 1).any(0, where=mask)",
    *each(
        POSITIONS, "np.f(x)", "np.f(m, 1, keepdims=True)", "o = np.zeros(5, int); np.f(m, 0, o); o"
    ),
    *each(RUNNING, "np.f(x)", "o = np.zeros((4, 5)); np.f(gaps, 1, out=o); o"),
    "np.average(x, weights=abs(x) + 1)",
    "np.average(cube, (2, 0), m[:, :2] ** 2, returned=True, keepdims=True)",
    "np.average(grid, 1, [1, 2, 3, 4, 5]), np.average(grid, 0, returned=True)",
    "np.diff(x)",
    "np.diff(m, 2, 0, prepend=0, append=m[:1])",
    "np.ediff1d(x)",
    "np.ediff1d(m, to_end=[1, 2], to_begin=v[0])",
    "np.gradient(x)",
    "np.gradient(gaps, [0, 2, 4, 6], [0, 1, 2, 3, 5])",
    "np.gradient(m, 0.5, edge_order=2), np.gradient(cube, 2, 3, axis=(0, -1))",
    "np.gradient(grid, [0, 1, 3, 7], 2.0), np.gradient(v, np.cumsum(w), edge_order=2)",
    "np.trapezoid(x)",
    "np.trapezoid(m, v[:4], axis=0), np.trapezoid(m, dx=0.25), np.trapezoid(m, grid)",
    Case("np.unwrap(x * 3)", changed=True),
    "np.unwrap(m * 4, 4, 0), np.unwrap(grid, period=4), np.unwrap(grid, period=5)",
    "np.ptp(np.asarray([-100, 100], 'int8'), out=np.zeros((), int))",
    *each(("ptp", "median"), "np.f(np.asarray([1e8, 1], 'float32'), out=np.zeros(()))"),
    *each(
        EXTREMES,
        "np.f(ints[2:5], out=np.zeros(()), initial=2.5), np.f(-ints, out=v[0, ...], initial=0.5)",
    ),
    "ints.max(out=np.zeros(()), initial=7.5)",
]
if hasattr(numpy, "cumulative_sum"):
    CASES += each(
        ("cumulative_sum", "cumulative_prod"),
        "np.f(x, axis=0)",
        "np.f(ints, dtype=float, include_initial=True)",
        "o = np.zeros(7); np.f(ints, out=o); o",
    )
