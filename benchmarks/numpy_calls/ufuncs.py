"""Ufuncs and their methods, reductions, and the other elementwise functions."""

import numpy as np

_UFUNCS = [
    each
    for name, each in sorted(vars(np).items())
    if isinstance(each, np.ufunc) and each.__name__ == name and not each.signature
]
_OPERANDS = {
    "arccosh": "ints",
    "conjugate": "z",
    "ldexp": "x, small",
    "left_shift": "ints, small",
    "logical_and": "flags, flags[::-1]",
    "logical_not": "flags",
    "right_shift": "ints, small",
}


def _call(ufunc: np.ufunc) -> str:
    takes_floats = any(each.startswith("d") for each in ufunc.types)
    usual = ("unit", "y") if takes_floats else ("ints", "indices")
    return f"np.{ufunc.__name__}({_OPERANDS.get(ufunc.__name__, ', '.join(usual[: ufunc.nin]))})"


CALLS = [
    *(_call(each) for each in _UFUNCS if each is not np.isnat),
    "np.matmul(m, row)",
    "np.vecdot(m, m)",
    "np.divide(x, y, out=np.zeros(n), where=flags)",
    "np.add(single, single, dtype='float64')",
    "np.multiply.outer(row, row)",
    "np.bitwise_xor.reduce(ints)",
    "np.subtract.reduce(x)",
    "np.subtract.reduce(m, 0)",
    "np.logaddexp.reduce(m, 1)",
    "np.maximum.accumulate(x)",
    "np.maximum.accumulate(m, 0)",
    "np.add.reduceat(x, np.arange(0, n, 10))",
    "np.maximum.reduceat(x, [0, n // 3])",
    "o = np.zeros(1000); np.add.at(o, ints, x); o",
    "o = np.zeros(1000, int); np.bitwise_or.at(o, ints, indices); o",
    *(f"np.{name}(x)" for name in ("sum", "mean", "var", "std", "min", "max", "argmin", "argmax")),
    *(f"np.{name}(x)" for name in ("ptp", "average", "cumsum", "diff", "ediff1d", "gradient")),
    *(f"np.{name}(x)" for name in ("trapezoid", "unwrap", "round", "fix", "sinc", "i0")),
    *(f"np.{name}(flags)" for name in ("all", "any", "count_nonzero")),
    *(f"np.{name}(tall, 1)" for name in ("sum", "prod", "cumprod", "nanprod", "nancumprod")),
    *(f"np.nan{name}(gaps)" for name in ("sum", "mean", "var", "std", "min", "max", "cumsum")),
    *(f"np.{name}(gaps)" for name in ("nanargmin", "nanargmax", "nan_to_num", "isposinf")),
    *(f"np.{name}(z)" for name in ("angle", "isreal", "iscomplex", "real_if_close")),
    "np.isneginf(gaps)",
    "np.cumulative_sum(m, axis=0)",
    "np.cumulative_prod(tall, axis=1)",
    "np.sum(x, where=flags)",
    "np.max(m, 0, initial=0, where=mask)",
    "np.var(m, 1, where=mask)",
    "np.average(x, weights=unit)",
    "np.gradient(m)",
    "np.clip(x, -1, 1)",
    "np.round(x, 2)",
    "np.isclose(x, y)",
    "np.allclose(x, x)",
    "np.array_equal(x, x)",
    "np.array_equiv(m, row)",
]
if hasattr(np, "matvec"):
    CALLS += ["np.matvec(m, row)", "np.vecmat(row, m)"]

NOT_TIMED = {
    "It does no work on arrays": "errstate geterr seterr ufunc",
    "It is another name for one that is timed": " ".join(
        ["amax", "amin", "around"]
        + [k for k, f in vars(np).items() if isinstance(f, np.ufunc) and f.__name__ != k]
    ),
}
