"""What the elementwise functions have in common: dtypes, scalars, layouts, `out=` and errors."""

import operator
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_names
from gpuhal.kernels import background
from tests.support import (
    DTYPES,
    assert_equal,
    assert_same_bits,
    broadcastable,
    launches,
    layouts,
    random_bits,
    sample,
    shapes,
)

pytestmark = pytest.mark.filterwarnings("ignore::gpuhal.EmulationWarning")

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def launched(call):
    with launches() as noted, gh.fusion("off"):
        call()
    return [step.kernel for step in noted]


def outcome(function, *operands):
    try:
        return function(*operands).dtype
    except TypeError:
        return TypeError


@pytest.mark.parametrize(
    "name", sorted({*ufunc_names().values()} - {"floor", "ceil", "trunc", "round"})
)
def test_result_dtypes_are_numpys(name):
    """Empty arrays compile nothing."""
    ufunc = getattr(np, name)
    pairs = [(np.empty(0, dtype), gh.empty(0, dtype)) for dtype in DTYPES]
    numbers = [(number, number) for number in (True, 1, 1.0, 1j)]
    cases = list(product(pairs, repeat=getattr(ufunc, "nin", 1)))
    if len(cases[0]) == 2:
        cases += [*product(pairs, numbers), *product(numbers, pairs)]
    for case in cases:
        host, on_device = zip(*case, strict=True)
        assert outcome(FUNCTIONS[name], *on_device) == outcome(ufunc, *host), host


@settings(max_examples=20)
@given(st.data(), shapes(max_rank=3))
def test_any_layouts_broadcast(data, shape):
    _, a, _, device_a = data.draw(layouts(shape)).place("float32", 1, sample)
    _, b, _, device_b = data.draw(layouts(data.draw(broadcastable(shape)))).place(
        "float32", 2, sample
    )
    base, target, device_base, out = data.draw(layouts(shape)).place("float32", 3)
    assert gh.subtract(device_a, device_b, out=out) is out
    target[...] = a - b
    assert_same_bits(device_base, base)


def test_int64_and_uint64_compare_exactly(either_way):
    signed = np.int64([-1, 2**63 - 1, 2**53 + 1, 5, -(2**63)])
    unsigned = np.uint64([2**64 - 1, 2**63, 2**53, 5, 2**63])

    @gh.fuse
    def compare_all(a, b):
        return [compare(*pair) for compare in COMPARISONS for pair in ((a, b), (b, a))]

    exact = compare_all.__wrapped__(signed.astype(object), unsigned.astype(object))
    for got, want in zip(compare_all(signed, unsigned), exact, strict=True):
        assert_equal(got, want)


@pytest.mark.parametrize("number", [256, -1, 10**30, -(10**30)])
def test_an_integer_compares_with_any_python_int(number):
    host = np.uint8([0, 7, 255])
    x = gh.asarray(host)
    for compare in COMPARISONS:
        assert_equal(compare(x, number), compare(host.astype(object), number))
    assert_equal(gh.less(number, x), number < host.astype(object))


def test_a_float_compares_with_a_number_beyond_its_range():
    x = gh.asarray([1, np.inf, np.nan], "float32")
    for number, want in (
        (2.0, [True, False, False]),
        (1e300, [True, False, False]),
        (-(10**400), [False] * 3),
    ):
        assert_equal(x < number, want)


def test_a_new_scalar_is_used_and_checked_on_each_call():
    host = sample(10, "float32")
    x = gh.asarray(host)
    for number in 0.1, 0.2, -0.0, 3, np.inf, 1e-50:
        assert_same_bits(x * number, host * number)
    with pytest.raises(OverflowError, match=r"multiply: x2: 1e\+39 is out of range for float32"):
        x * 1e39


@pytest.mark.parametrize("exponent", [2, 0.5, 0, 1, 3, -1, -2, np.float32(-0.5)])
def test_a_scalar_exponent_gives_the_bits_of_an_array_of_it(exponent, either_way):
    host = np.float32([*sample(500, "float32"), 0, -0.0, np.inf, -np.inf])
    got = gh.pow(host, exponent).numpy()
    assert_equal(got, gh.pow(host, np.full_like(host, exponent)).numpy())
    with np.errstate(all="ignore"):  # NumPy has no shortcuts for an array of exponents
        want = np.power(host.astype("float64"), np.full(host.shape, float(exponent))).astype("f4")
    assert_same_bits(got[-4:], want[-4:])
    np.testing.assert_array_max_ulp(got[~np.isnan(want)], want[~np.isnan(want)], 2)


@pytest.mark.parametrize("exponent", [2, 1, 3, -1, -2])
def test_a_scalar_exponent_of_complex_numbers_gives_those_bits_too(exponent):
    edges = [0, complex(-0.0, -0.0), 1j, complex(np.inf, 1), complex(1, np.nan)]
    host = np.complex64([*edges, *sample(100, "complex64")])
    got = gh.fuse(lambda z: z**exponent)(host).numpy()  # which waits for the exponent's own kernel
    assert_equal(got.view("f4"), gh.pow(host, np.full_like(host, exponent)).numpy().view("f4"))
    with np.errstate(all="ignore"):
        want = np.power(host.astype("complex128"), np.full(host.shape, exponent))
    assert_equal(got[:3], want[:3].astype("complex64"))
    np.testing.assert_allclose(got[len(edges) :], want[len(edges) :], 5e-7)


def test_an_inverse_square_is_rounded_once_and_has_the_whole_range(either_way):
    host = np.float32([10, 3, -7, 2.0**70, 2.0**100, 3 * 2.0**-65, 2.0**-64])
    with np.errstate(over="ignore"):
        assert_same_bits(gh.pow(host, -2), (1 / host.astype("float64") ** 2).astype("float32"))


def test_an_integer_to_a_negative_power_is_an_error(device, either_way):
    x = gh.asarray([2, 3], "int32")
    for exponent in -1, np.int32(-1), [1, -1]:
        with pytest.raises(ValueError, match=r"pow: x2 .* negative power"):
            x**exponent
    got = x ** gh.asarray([3, -4], "int32")
    with pytest.raises(ValueError, match="pow: x2 holds -4"):
        device.synchronize()
    assert_equal(got, np.int32([8, 0]))


def test_in_place_operators_cast_with_no_temporary(device, either_way):
    host, other = sample((3, 20), "float16"), sample((3, 20), "float32", 1)
    x, y = gh.asarray(host), gh.asarray(other)
    used = device.memory.used
    device.memory.reset_peak()
    x += y
    assert device.memory.peak <= used
    host += other
    assert_same_bits(x, host)


def test_small_arrays_share_one_kernel_whatever_their_layout():
    x, y = gh.ones((4, 6), "int8"), gh.ones((4, 6), "float32")
    pairs = (x, y), (x.T, y.T), (x[0, :1], y[0, :1]), (x[::2, ::-1], y[0]), (x[:, :1], y)
    with background.using("general"):
        kernels = [launched(lambda pair=pair: gh.add(*pair)) for pair in pairs]
    assert kernels == [kernels[0][:1]] * len(pairs)


def test_a_large_array_is_cast_as_it_is_read():
    a, b = sample(5000, "bool"), sample(5000, "float32")
    x, y = gh.asarray(a), gh.asarray(b)
    assert len(launched(lambda: x * y)) == 1
    assert_same_bits(x * y, a * b)


def test_the_activations_share_the_namespaces_kernels():
    x = gh.ones(10, "float32")
    for name, *bounds in ("exp",), ("tanh",), ("sqrt",), ("clip", 0, 1):
        ours, theirs = getattr(gh, name), getattr(ops, name)
        assert launched(lambda: ours(x, *bounds)) == launched(lambda: theirs(x, *bounds))  # noqa: B023


def test_where_keeps_every_bit_and_takes_any_condition(either_way):
    a, b = random_bits(500, "float16"), random_bits(500, "float16", 1)
    condition = sample(500, "int8") // 100
    assert_same_bits(gh.where(gh.asarray(condition), a, b), np.where(condition, a, b))


def test_clip_broadcasts_and_passes_nan_on(either_way):
    x, low = np.float32([-3, 0.5, np.nan, 9]), np.float32([[0], [np.nan]])
    assert_equal(gh.clip(x, low, 2), np.clip(x, low, 2))
    assert_equal(gh.clip(x, max=np.zeros_like(x)), np.minimum(x, 0))
    assert_equal(gh.clip(x, np.zeros_like(x)), np.maximum(x, 0))
    assert_equal(gh.clip(x), x)


def test_clip_takes_an_integer_bound_that_nothing_reaches():
    assert_equal(gh.clip(np.uint8([0, 9, 255]), -5, 1000), np.uint8([0, 9, 255]))


def test_support_knows_what_integers_compute_in(device):
    native = device.capabilities.float64
    assert gh.support("sin", "int32").status == ("native" if native else "emulated")
    assert gh.support("sin", "int16").status == "native"
    assert gh.support("bitwise_and", "float32").status == "unsupported"


def _add_half(x):
    x += 0.5


def _grow(x):
    x += gh.empty((2, 3), x.dtype)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x & 1.5, TypeError, "bitwise_and: x1 is int8 and x2 is a Python float"),
        (lambda x: gh.floor([1j]), TypeError, "floor: x is complex128"),
        (lambda x: gh.add(x, "a"), TypeError, "add: x2: string"),
        (lambda x: gh.add(x, None), TypeError, "add: x2: expected an array"),
        (lambda x: x + 300, ValueError, "add: x2: 300 is out of range for int8"),
        (lambda x: x + np.int8([1, 2]), ValueError, r"add: .* x1 \(3,\), x2 \(2,\)"),
        (lambda x: gh.sin(x, out=x), TypeError, "sin: out must be float16, got int8"),
        (lambda x: gh.add(x, x, out=x[:2]), ValueError, r"add: out must have shape \(3,\)"),
        (lambda x: gh.where([True] * 2, x, x), ValueError, r"where: .* condition \(2,\)"),
        (lambda x: gh.clip(x, 1j, 2), TypeError, "clip: x with min and max is complex128"),
        (_add_half, TypeError, "add: out: cannot cast float64 to int8"),
        (_grow, ValueError, r"add: the result has shape \(2, 3\)"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(gh.empty(3, "int8"))
