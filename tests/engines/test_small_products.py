"""Many products of small matrices, which have a kernel for their sizes."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import background
from tests.ops.test_products import check
from tests.support import Guarded, assert_same_bits, launches, sample

pytestmark = pytest.mark.usefixtures("own_kernels")
wide = pytest.mark.wide


@pytest.mark.parametrize(
    ("dtype", "left", "right", "view"),
    [
        ("float32", (1300, 3, 3), (1300, 3, 3), None),
        ("float32", (9, 1, 4, 4), (61, 4, 4), None),
        ("float32", (4001, 3), (3, 3), None),
        ("float32", (2, 5), (5, 4001), lambda x: x[::-1, ::-1]),
        pytest.param("float32", (2100, 4, 4), (2100, 4, 1), None, marks=wide),
        pytest.param("float16", (1300, 3, 3), (1300, 3, 3), lambda x: x.mT, marks=wide),
        pytest.param("complex64", (1300, 3, 3), (1300, 3, 3), None, marks=wide),
        pytest.param("int8", (1300, 3, 3), (1300, 3, 3), None, marks=wide),
        pytest.param("bool", (1300, 3, 3), (1300, 3, 3), None, marks=wide),
    ],
)
def test_they_take_one_launch_with_the_bits_of_the_general_kernel(dtype, left, right, view):
    hosts = sample(left, dtype), sample(right, dtype, 1)
    a, b, x, y = map(view or (lambda x: x), [*hosts, *map(gh.asarray, hosts)])
    out = Guarded(np.zeros_like(a @ b))
    with launches() as noted:
        gh.matmul(x, y, out=out.array)
    assert [step.detail for step in noted] == ["multiply_small"]
    check("matmul", out.array, a, b)
    out.check()
    with background.using("general"):
        assert_same_bits(x @ y, out.array.numpy())
