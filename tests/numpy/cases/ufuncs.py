import numpy

from tests.numpy.table import Case

UFUNCS = {
    name: each
    for name, each in sorted(vars(numpy).items())
    if isinstance(each, numpy.ufunc) and not each.signature and name != "isnat"
}
BINARY = [name for name, f in UFUNCS.items() if (f.nin, f.nout, f.__name__) == (2, 1, name)]


def call(name):
    if name in ("floor", "ceil", "trunc", "reciprocal"):  # for integers, NumPy's versions differ
        return f"np.{name}(x * 1.0)"
    if UFUNCS[name].nin == 1:
        return f"np.{name}(x)"
    return f"np.{name}(x, 3)"


def operand(name):
    """Return an array of four rows that the function can fold."""
    if name.startswith(("less", "greater", "equal", "not_equal", "logical")):
        return "mask"
    integral = "dd->d" not in UFUNCS[name].types
    return "(abs(grid) + 1)" if integral else "(abs(m) + 0.5)"


def methods(name):
    f, a = f"np.{name}", operand(name)
    yield f"{f}.outer({a}[0], {a}[:2])"
    yield f"a = {a}.copy(); {f}.at(a, ([0, 3, 0, -4], [1, 2, 1, 1]), {a}[:, 0]); a"
    # With AVX-512, NumPy's `reduceat` of these two is wrong beyond two elements.
    starts = [0, 2, 1, 3] if name in ("power", "pow", "arctan2", "atan2") else [0, 3, 1]
    if name != "ldexp":
        yield f"{f}.reduce({a}), {f}.accumulate({a}, 1), {f}.reduceat({a}, {starts}, 1)"


CASES = [
    *map(call, UFUNCS),
    *(Case(code, ulps=64) for name in BINARY for code in methods(name)),
    "np.add([1, 2], (3.5, 4)), np.exp(range(3)), np.equal(v, None)",
    "np.add.nin, np.divmod.nout, np.modf.nargs, np.multiply.identity, np.maximum.identity",
    "np.abs.__name__, repr(np.add), np.matmul.signature, isinstance(np.sin, np.ufunc)",
    "o = np.zeros((2, 7)); np.add(v, ints, o) is o, np.negative(o[0], out=(o[1],)), o",
    "o = np.ones(7); np.divide(v, ints, out=o, where=ints != 0); o",
    "np.where(mask, np.sqrt(abs(m), out=None, where=mask), 0)",
    "np.add(x, 1, dtype=complex)",
    "np.add(v, 1.5, dtype=int, casting='unsafe'), np.sqrt(ints, dtype='float32')",
    "o = np.zeros(7, 'int8'); np.multiply(v, 9, o, casting='unsafe', where=flags); o",
    "o = np.zeros(7, int); np.multiply(v, 9, out=o, casting='unsafe'); o",
    "np.add(x, x, casting='no'), np.add(v, 1.0, casting='safe', subok=False)",
    "np.add(x, 1.5, dtype=int, casting='same_kind' if x.ndim else 'unsafe')",
    "np.add(x, v[0], casting='equiv')",
    "np.add(ints, ints, signature='dd->d'), np.add(ints, 1, signature=(None, None, 'f'))",
    "y = np.add(m, 1, order='F'); y, y.strides, np.exp(m.T, order='A').strides",
    "np.exp(m.T, order='C').strides",
    "q = np.zeros(7); np.divmod(v, 0.3, q), np.divmod(v, w, out=(v, w)), np.modf(m, out=(None, m))",
    "e = np.ones(7, 'int32'); np.frexp(v * 9, v, e, where=flags), np.ldexp(v, ints - 3)",
    "np.divmod.outer(v, w), np.add.outer(ints, 2, dtype=float)",
    "np.bitwise_or.reduce(x, None), np.gcd.reduce(x, -1, keepdims=True)",
    "np.subtract.reduce(x)",
    "np.maximum.accumulate(x, -1)",
    "np.add.reduceat(x, [0, 1, 0])",
    "np.hypot.reduce(cube, (0, 2)), np.logaddexp.reduce(cube, ()), np.divide.reduce(ints + 1)",
    "np.subtract.reduce(m, 1, initial=3, where=mask), np.bitwise_and.reduce(grid, where=mask)",
    "np.add.reduce(m, None, 'float32', initial=1, where=mask), np.fmax.reduce(gaps, initial=0)",
    "o = np.zeros(5); np.subtract.reduce(m, out=o) is o, np.add.reduceat(v, range(5), out=o)",
    "np.minimum.accumulate(grid, dtype=float), np.maximum.accumulate(m, out=m) is m, m",
    "np.add.reduceat(flags, ints), np.add.reduceat(v, []), np.add.reduceat(ints, [2], dtype=float)",
    "np.negative.at(v, [0, 1, 0, 0]); np.sqrt.at(w, flags); v, w",
    "np.divide.at(ints, [0, 2, 2], 2); ints",
    "np.bitwise_xor.at(grid, ([1, 1], slice(1, 3)), 5); grid",
    "np.matmul(m, m.T), np.matmul(grid, grid.T, dtype=float)",
    "np.matmul(square, m, order='F').strides",
    "o = np.zeros((4, 5)); np.matmul(square, m, o) is o, np.matmul(grid[:, :4], grid, o.copy())",
    "np.vecdot(z, z), np.vecdot(m, m, axis=0, keepdims=True)",
    "with np.errstate(divide='ignore', invalid='warn'): y = v / 0\ny, np.geterr()",
    "old = np.seterr(all='ignore'); np.seterr(**old)",
    *(
        f"a = np.asarray([10, 3, 5, 127], 'int8')[:{n}]; o = np.zeros({shape}, {kind}); "
        f"np.{name}.{call}, out=o); o"
        for name, n, kind in (("power", 2, "float"), ("lcm", 4, "int"), ("hypot", 4, "float"))
        for call, shape in (("reduce(a", ()), ("accumulate(a", n), ("reduceat(a, [0]", 1))
    ),
    "np.subtract.reduce(np.asarray([1, 2], 'uint8'), out=np.zeros((), int))",
    "np.subtract.reduce(flags, out=np.zeros((), int))",
    "np.equal.reduce(flags, out=np.zeros((), int)), np.logical_xor.reduce(v, out=np.zeros(()))",
    "np.maximum.reduce(ints.astype('int8'), out=np.zeros((), int), initial=1000)",
    "np.maximum.reduce(ints.astype('uint64'), out=np.zeros((), int))",
    "np.add(v, 1, out=w, where=None), np.add.outer(v[:4], v[:5], out=m, where=None)",
    "np.copyto(v, 7, where=None); v",
]
if hasattr(numpy, "matvec"):
    CASES += ["np.matvec(cube, m[:2, :4]), np.vecmat(z[:4], m)"]
