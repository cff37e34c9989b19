"""Each function's values against NumPy's, computed in a wider dtype where they are inexact."""

from functools import cache

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names
from tests.support import DTYPES, assert_equal, random_bits, sample

pytestmark = pytest.mark.filterwarnings("ignore::gpuhal.EmulationWarning")

NAMES = sorted(ufunc_names().values())
REAL_ULPS = {
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log1p", "hypot"], 2),
    **dict.fromkeys(["cosh", "sinh", "tanh", "asinh", "acosh", "atanh", "atan", "atan2"], 3),
    **dict.fromkeys(["sin", "cos", "asin", "acos", "log2", "log10"], 3),
    **dict.fromkeys(["logaddexp", "logaddexp2"], 3),
    **dict.fromkeys(["tan", "cbrt", "pow", "float_power"], 4),
    **dict.fromkeys(["deg2rad", "rad2deg"], 2),
}
"""The most error of the inexact functions. That of logaddexp(2) is relative to at least 1."""
COMPLEX_ULPS = 8
"""The most error in either part, in units of the last place of the result's magnitude.

That of a power is so many for each unit of `abs(x2 * log(x1))`.
"""
POWERS = "pow", "float_power"
INEXACT_IF_COMPLEX = {"multiply", "square", "divide", "reciprocal", "abs", "sign", "sqrt"}
WIDER = {"float16": "float64", "float32": "float64", "float64": "longdouble"}
WIDER |= {"complex64": "complex128", "complex128": "clongdouble"}


def arity(name):
    return getattr(getattr(np, name), "nin", 1)


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        near = [0, 1, 2, 3, 7, info.bits - 1, info.bits, info.bits + 1, info.max - 1, info.max]
        return np.array(near + [-1, -2, -7, info.min, info.min + 1] * (dtype.kind == "i"), dtype)
    info = np.finfo(dtype)
    sizes = [0, 0.5, 1, 2, np.inf]
    if dtype.kind == "f":
        sizes += [1.5, 2.5, 3, 10, 1000, 1 - info.epsneg, 1 + info.eps, 2.0**info.nmant + 1]
        sizes += [info.smallest_subnormal, info.tiny, info.max, np.log(info.max) + 0.5]
    parts = np.array([*sizes, *(-float(size) for size in sizes), np.nan], info.dtype)
    return (
        parts if dtype.kind == "f" else np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()
    )


@cache
def operands(dtype, count):
    """Every combination of edge cases, then ordinary values at several scales, then any bits."""
    dtype = np.dtype(dtype)
    columns = []
    for seed, grid in enumerate(np.meshgrid(*[edges(dtype)] * count)):
        parts = [grid.ravel(), sample(500, dtype, seed)]
        if dtype.kind in "fc":
            parts += [sample(500, dtype, seed + 2) * scale for scale in (1e-3, 0.4, 30)]
            bits = random_bits(2000, dtype, seed + 4)
            parts.append(np.where(np.isnan(bits), 1, bits))  # signalling NaNs have no set result
        else:
            parts.append(sample(500, dtype, seed + 2) >> 8 * dtype.itemsize - 4)
        columns.append(np.concatenate(parts).astype(dtype))
    return columns


def arguments(name, dtype):
    given = list(operands(dtype, arity(name)))
    kind = np.dtype(dtype).kind
    if name == "pow" and kind == "i":
        given[1] = given[1] & np.iinfo(dtype).max
    if name == "reciprocal" and kind in "biu":  # NumPy casts 1.0 / 0 to an integer
        given[0] = np.where(given[0], given[0], True)
    if kind == "c" and name in (*POWERS, "exp2", "multiply", "square", "divide", "reciprocal"):
        # Products that overflow have no set result, and a power's error grows with its size.
        most = 2 if name in (*POWERS, "exp2") else 1e3
        with np.errstate(all="ignore"):
            tame = [(abs(x) <= most) & ((abs(x) > 0.1) | (x == 0)) for x in given]
        given = [np.where(keep, x, 1j) for keep, x in zip(tame, given, strict=True)]
    return given


def subnormal(x):
    if x.dtype.kind not in "fc" or x.dtype == np.float16:
        return False
    parts = abs(np.stack([x.real, x.imag]))
    return ((parts > 0) & (parts < np.finfo(x.dtype).tiny)).any(axis=0)


def defined(name, dtype):
    try:
        with np.errstate(all="ignore"):
            getattr(np, name)(*[np.ones(1, dtype)] * arity(name))
    except TypeError:
        return False
    return True


def by_numpy(name, given):
    keeps = name in ("floor", "ceil", "trunc", "round") and given[0].dtype.kind in "biu"
    function = (
        (lambda x: 1 / x)
        if (name, given[0].dtype.kind) == ("reciprocal", "c")
        else getattr(np, name)
    )
    want = given[0] if keeps else function(*given)
    if name == "nextafter":  # NumPy's float16 does not step from one zero to the other
        want = np.where(given[0] == given[1], given[1], want).astype(want.dtype)
    if want.dtype.kind not in "fc":
        return want, want
    if name in REAL_ULPS or (given[0].dtype.kind == "c" and name in INEXACT_IF_COMPLEX):
        own = np.result_type(given[0], want)
        wide = [x.astype(own).astype(WIDER[own.name]) for x in given]
        return want, by_the_standard(name, wide[0], function(*wide))
    return want, want


def by_the_standard(name, x, exact):
    """Mend the few complex results where NumPy is inaccurate or departs from the standard."""
    if x.dtype.kind != "c":
        return exact
    if name == "expm1":
        return np.where(abs(x.real) < 1, exact, np.exp(x) - 1) + complex(0.0, -0.0)
    if name == "log1p":
        near = abs(x) < 0.5
        exact.real[near] = np.log1p(x.real * (2 + x.real) + x.imag**2)[near] / 2
    if name == "sign":
        exact[np.isnan(x)] = complex(np.nan, np.nan)
    return exact


def assert_close(name, got, given, on_host=False):
    with np.errstate(all="ignore"):
        want, exact = by_numpy(name, given)
        assert (got.shape, got.dtype) == (want.shape, want.dtype), name
        if want.dtype.kind not in "fc":
            np.testing.assert_array_equal(got, want, name)
            return
        is_complex = given[0].dtype.kind == "c"
        ulps = 0 if exact is want else COMPLEX_ULPS if is_complex else REAL_ULPS[name]
        if on_host and ulps:
            ulps = 4  # NumPy's own bound
        if is_complex and name in POWERS:
            ulps *= np.fmax(1, abs(given[1] * np.log(np.where(given[0], given[0], 1))))
        info = np.finfo(want.dtype)
        size = np.fmax(*(np.where(np.isfinite(p), abs(p), 0) for p in (exact.real, exact.imag)))
        size = np.clip(size, 1 if name.startswith("logaddexp") else info.tiny, info.max)
        unit = np.ldexp(exact.real.dtype.type(info.eps), np.frexp(size)[1] - 1)
        for found, part in (got.real, exact.real), (got.imag, exact.imag):
            rounded = part.astype(found.dtype)
            right = (found == rounded) | (abs(found - part) <= ulps * unit)
            right |= np.isnan(found) & np.isnan(part)
            if is_complex:  # beside a NaN, or from an operand that is not finite, signs are free
                free = ~np.isfinite(given[0]) & (np.isnan(exact) | (part == 0))
                right |= free & (abs(found) == abs(part))
            else:
                free = False
            if name not in ("maximum", "minimum", "fmax", "fmin", *POWERS * is_complex):
                right &= (part != 0) | (found != 0) | free | (np.signbit(found) == np.signbit(part))
            if not gh.device().capabilities.subnormals:
                steps = [np.fmod(*given)] if name in ("floor_divide", "remainder") else []
                right |= sum(map(subnormal, [*given, *steps, want, exact.astype(want.dtype)])) > 0
            wrong = np.flatnonzero(~right)[:5]
            assert not wrong.size, (name, [x[wrong] for x in given], got[wrong], exact[wrong])


def check(names, dtype):
    """One kernel computes all the functions, on a few distinct operands."""
    given = [arguments(name, dtype) for name in names]
    uploaded = {id(x): gh.asarray(x) for each in given for x in each}

    @gh.fuse
    def compute(*inputs):
        return [FUNCTIONS[name](*each) for name, each in zip(names, inputs, strict=True)]

    results = compute(*[[uploaded[id(x)] for x in each] for each in given])
    for name, each, got in zip(names, given, results, strict=True):
        assert_close(name, got.numpy(), each)


def batches(dtype):
    """The functions with code for this dtype. Integers reach the floats' code by a mere cast."""
    names = [name for name in NAMES if defined(name, dtype)]
    if np.dtype(dtype).kind in "biu":
        names = [name for name in names if name not in REAL_ULPS or name in ("pow", "sin")]
    marks = () if dtype in ("int8", "float64", "complex64") else pytest.mark.wide
    for start in range(0, len(names), 20):
        batch = names[start : start + 20]
        yield pytest.param(dtype, batch, marks=marks, id=f"{dtype}-{batch[0]}-{batch[-1]}")


def telling_dtype(name):
    if name.startswith("logical"):
        return "bool"
    if name.startswith("bitwise") or name in ("floor_divide", "remainder", "gcd", "lcm", "ldexp"):
        return "int32"
    return "complex64" if name in ("real", "imag", "conj") else "float32"


@pytest.mark.parametrize("name", NAMES)
def test_each_function_in_a_kernel_of_its_own(name, either_way):
    given = arguments(name, telling_dtype(name))
    got = FUNCTIONS[name](*map(gh.asarray, given)).numpy()
    assert_close(name, got, given, gh.support(name, given[0].dtype).status == "emulated")


@pytest.mark.parametrize(("dtype", "names"), [each for dtype in DTYPES for each in batches(dtype)])
def test_every_function_in_other_dtypes(names, dtype, device):
    if dtype in ("float64", "complex128") and not device.capabilities.float64:
        pytest.skip("NumPy computes these")
    if dtype == "complex64" and "llvmpipe" in device.name:
        pytest.skip("Mesa takes minutes to compile so many complex functions")
    check(names, dtype)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_that_are_nearly_whole_quarter_turns(name):
    """The first is the nearest of all float64s. The second is the nearest below 2^20."""
    random = np.random.default_rng(0)
    quarters = np.floor(2 ** random.uniform(0, 60, 500)).astype(np.longdouble)
    near = (quarters * np.arccos(np.longdouble(0))).astype("float64")
    x = np.r_[6381956970095103 * 2.0**797, 45.553093477052, near, 1.1 * 2.0 ** np.arange(1023)]
    got = FUNCTIONS[name](gh.asarray(x)).numpy()
    if gh.device().capabilities.float64:
        assert_close(name, got, [x])
    else:  # emulation gives NumPy's answer, and glibc's cosine of the first is 8 ulps out
        np.testing.assert_array_equal(got, getattr(np, name)(x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cube_gives_back_its_root(dtype):
    roots = np.arange(-255, 256, dtype=dtype) / 8
    assert_equal(FUNCTIONS["cbrt"](gh.asarray(roots * roots * roots)), roots)


def test_float32_rounds_quotients_down_as_python_does():
    check(["floor_divide", "remainder"], "float32")


@pytest.mark.parametrize(
    "dtype",
    [
        *("int16", "int32", "int64"),
        *(pytest.param(d, marks=pytest.mark.wide) for d in ("int8", "uint16", "uint32", "uint64")),
    ],
)
def test_integer_quotients_are_exact_beside_each_multiple(dtype):
    """A CPU divides by way of floats, which would err first where the quotient changes."""
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    under = sample(3000, dtype) >> random.integers(0, limits.bits, 3000).astype(dtype)
    over = sample(3000, dtype, 1)
    over[:500], over[500:1000] = limits.max, limits.min
    with np.errstate(all="ignore"):
        multiples = over // under * under
        over, under = (
            np.stack([over, multiples - 1, multiples, multiples + 1]),
            np.tile(under, (4, 1)),
        )
        assert_equal(gh.floor_divide(over, under), over // under)


@pytest.mark.parametrize("dtype", ["int32", pytest.param("int64", marks=pytest.mark.wide)])
def test_integer_quotients_by_one_number_are_exact(dtype):
    limits = np.iinfo(dtype)
    ends = [limits.min + k for k in range(8)] + [limits.max - k for k in range(8)]
    host = np.array([*range(-15, 16), *ends], dtype)
    for divisor in 7, -7:
        assert_equal(gh.asarray(host) // divisor, host // divisor)


def test_logarithms_and_powers_are_exact_where_they_can_be():
    whole = np.arange(-126, 128, dtype="float32")
    powers = np.ldexp(np.float32(1), whole.astype("int32"))  # NumPy's exp2 is not exact everywhere
    assert_equal(gh.log2(powers), whole)
    assert_equal(gh.pow(np.full_like(whole, 2), whole), powers)
    assert_equal(gh.log10(np.float32(10 ** np.arange(11))), np.arange(11, dtype="float32"))


def test_a_float64_power_is_accurate_however_large():
    bases = 1 + sample(5000, "float64") / 5
    given = [bases, sample(5000, "float64", 1).clip(-2, 2) * 350 / np.log(bases)]
    assert_close("pow", gh.pow(*given).numpy(), given)
    assert_equal(gh.pow(np.full(23, 10.0), np.arange(23.0)), np.float64([10**k for k in range(23)]))


def test_float32_angles_are_reduced_near_every_multiple_of_a_right_angle():
    multiples = np.pi / 2 * np.concatenate([np.arange(30000), 1.01 ** np.arange(1000, 8800)])
    angles = np.float32([*multiples, 16367173 * 2.0**72])  # the nearest to one of all float32
    for name in "sin", "cos", "tan":
        assert_close(name, FUNCTIONS[name](angles).numpy(), [angles])
