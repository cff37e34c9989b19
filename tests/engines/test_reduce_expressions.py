"""Reducing an expression of several arrays, with no array of its values."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.engines.reduce.engine import Fold, reduce_expression
from gpuhal.expressions.nodes import Computation
from gpuhal.expressions.rows import Row
from gpuhal.ops.elementwise import headers
from gpuhal.runtime.dtypes import FLOAT32, INT16, INT64
from tests.support import assert_equal, sample

SUBTRACT = Row("subtract", np.subtract, "hal_sub(T, x1, x2)")
MULTIPLY = Row("multiply", np.multiply, "hal_mul(T, x1, x2)")
EXP = Row("exp", np.exp, "hal_exp(T, x)", headers=headers.EXPONENTIAL)


def squared_distance(a, b):
    difference = SUBTRACT(a, b)
    return MULTIPLY(difference, difference)


def weight(a, b, c):
    return MULTIPLY(EXP(a), SUBTRACT(b, c))


SQUARED_DISTANCE = Computation.trace("distance", squared_distance, [FLOAT32] * 2, [FLOAT32])
WEIGHT = Computation.trace("weight", weight, [FLOAT32, INT16, FLOAT32], [FLOAT32])


def reduced(element, operands, fold, axes, shape, dtype=FLOAT32):
    y = gh.empty(shape, dtype)
    reduce_expression(y._view, element, [gh.asarray(x)._view for x in operands], fold, axes)
    return y.numpy()


@pytest.mark.parametrize(
    ("first", "second", "axes"),
    [
        ((131, 132), (131, 132), (1,)),
        ((131, 132), (132,), (0,)),
        ((131, 1), (131, 132), (1,)),
        ((16_400, 3), (3,), (1,)),
        ((40, 1, 7), (50, 7), (2,)),
        pytest.param((400, 1), (500,), (0, 1), marks=pytest.mark.large),
        ((), (5, 6), (1,)),
        # This has more axes than the kernel takes.
        pytest.param((2, 1) * 9, (1, 2) * 9, (0,), marks=pytest.mark.large),
    ],
    ids=str,
)
def test_a_sum_of_squared_distances_with_broadcasting(first, second, axes):
    a, b = sample(first, "float32"), sample(second, "float32", seed=1)
    want = ((a - b) ** 2).sum(axes, float)
    got = reduced(SQUARED_DISTANCE, [a, b], Fold("SUM"), axes, want.shape)
    np.testing.assert_allclose(got, want, 3e-7)


def test_the_position_of_the_nearest_point():
    points, centres = sample((30, 1), "float32"), sample(9, "float32", seed=1)
    got = reduced(SQUARED_DISTANCE, [points, centres], Fold("POSITION"), (1,), 30, INT64)
    assert_equal(got, ((points - centres) ** 2).argmin(1))


def test_three_operands_of_mixed_dtypes_and_a_function_with_headers():
    a, b, c = sample((9, 24), "float32"), sample((9, 24), "int16"), sample((9, 1), "float32")
    got = reduced(WEIGHT, [a, b, c], Fold("EXTREME", greatest=True), (1,), 9)
    np.testing.assert_allclose(got, (np.exp(a) * (b - c)).max(1), 1e-6)
