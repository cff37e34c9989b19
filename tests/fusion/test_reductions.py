"""A reduction of a pending expression has the bits of reducing its stored values."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_same_bits, launches, sample

pytestmark = pytest.mark.usefixtures("at_once")


def fused_launches(function, *hosts):
    """Return the result of a function and its launches, having compared it with fusion off."""
    arrays = [gh.asarray(each) for each in hosts]
    with gh.fusion("off"):
        want = function(*arrays).numpy()
    with launches() as noted:
        got = function(*arrays).numpy()
    assert_same_bits(got, want)
    return got, [step.kernel.name for step in noted]


@pytest.mark.parametrize(
    ("first", "second", "axis"),
    [
        ((131, 132), (132,), 1),  # long lines
        ((131, 133), (131, 1), 1),  # one value for each line, and lines that are not whole packs
        ((131, 132), (131, 1), 1),
        ((301, 20), (20,), 0),  # a team whose rows are one row of an operand
        ((1003, 3), (1003, 1), 0),
        ((37, 1100), (1100,), 0),  # wide tiles
        ((16_400, 3), (3,), 1),  # many short rows
        ((130, 1, 3), (131, 3), 2),  # the same, in pairs
        ((20, 1, 40), (21, 40), 2),
        ((9, 50, 7), (50, 1), 1),
        ((5, 6), (), None),
        pytest.param((300_001,), (300_001,), None, marks=pytest.mark.large),  # in parts
        pytest.param((100_003, 5), (5,), 0, marks=pytest.mark.large),
    ],
    ids=str,
)
def test_a_sum_of_squared_distances_makes_no_temporary(first, second, axis):
    a, b = sample(first, "float32"), sample(second, "float32", seed=1)
    got, kernels = fused_launches(lambda x, y: gh.sum((x - y) ** 2 * 0.5, axis=axis), a, b)
    assert set(kernels) == {"reduce"}
    np.testing.assert_allclose(got, ((a - b) ** 2 * 0.5).sum(axis, float), 3e-7)


@pytest.mark.parametrize("axis", [0, 1])
def test_operands_may_be_views_of_mixed_dtypes(axis):
    a, b = sample((132, 131), "int8"), sample((131, 265), "float16")
    got, kernels = fused_launches(lambda x, y: gh.max(x.T * y[::-1, 1::2], axis=axis), a, b)
    assert set(kernels) == {"reduce"}
    assert_same_bits(got, (a.T * b[::-1, 1::2]).max(axis))


@pytest.mark.parametrize("name", ["mean", "std", "prod", "argmin"])
def test_other_folds(name):
    a, b = sample((70, 24), "float32"), sample(24, "float32", seed=1)
    got, kernels = fused_launches(lambda x, y: getattr(gh, name)(x / 8 + y, axis=0), a, b)
    assert set(kernels) == {"reduce"}
    np.testing.assert_allclose(got, getattr(np, name)(a / 8 + b, axis=0), 2e-5, 1e-7)


@pytest.mark.large
def test_a_position_survives_the_merging_of_parts():
    a = sample(1_000_003, "float32")
    got, kernels = fused_launches(lambda x: gh.argmax(x * 2), a)
    assert (got, set(kernels)) == (a.argmax(), {"reduce"})


def test_an_exact_fold_reads_operands_with_gaps_in_any_order():
    a = sample((40, 50), "float32")
    got, kernels = fused_launches(lambda x: gh.count_nonzero(x[1:, 1:] > x[:-1, :-1]), a)
    assert (got, set(kernels)) == (np.count_nonzero(a[1:, 1:] > a[:-1, :-1]), {"reduce"})


def test_a_sum_of_floats_stores_them_where_its_order_needs_that():
    a = sample((40, 50), "float32")
    got, kernels = fused_launches(lambda x: gh.sum(abs(x[1:, 1:] - x[:-1, :-1])), a)
    assert [name for name in kernels if name != "reduce"] in (["fused_rows"], ["fused_strided"])
    np.testing.assert_allclose(got, abs(a[1:, 1:] - a[:-1, :-1]).sum(dtype=float), 3e-7)


def test_the_result_may_overwrite_an_operand():
    a = sample((6, 6), "int32")
    x = gh.asarray(a)
    gh.max(x * 3, axis=1, out=x[0])
    a[0] = (a * 3).max(1)
    assert_same_bits(x, a)


def test_a_row_sum_compared_with_a_limit():
    a = sample((131, 132), "float32")
    got, kernels = fused_launches(lambda x: gh.sum(x * x, axis=1) > 130, a)
    assert len(kernels) == 2
    assert_same_bits(got, (a * a).sum(1, float) > 130)


@pytest.mark.large
def test_a_long_row_sum_compared_with_a_limit_is_shared_among_groups(device):
    a = sample((1, 300_001), "float32")
    x = gh.asarray(a)
    with launches() as noted:
        got = (gh.sum(x * x, axis=1) > 130).numpy()
    assert noted[0].kernel.name == "reduce"
    assert sum(step.nbytes for step in noted) < 1.2 * a.nbytes
    assert np.prod(noted[0].grid) >= min(device.capabilities.compute_units, 4)
    assert_same_bits(got, (a * a).sum(1, float) > 130)
