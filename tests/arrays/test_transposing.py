import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import Guarded, assert_same_bits, random_bits, sample


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize(
    ("shape", "use"),
    [
        ((128, 192), lambda x: x.T),
        ((131, 201), lambda x: x[::-1, 3:].T),
        ((3, 17, 5, 70), lambda x: x.transpose(2, 3, 0, 1)),
        ((4, 65, 67), lambda x: x.transpose(0, 2, 1)[::-1]),
    ],
)
def test_a_large_transposed_copy_keeps_every_bit_and_stays_in_bounds(shape, use, dtype):
    host = random_bits(shape, dtype)
    out = Guarded(np.zeros_like(use(host), order="C"))
    assert_same_bits(ops.snapshot(use(gh.asarray(host)), out=out.array), use(host))
    out.check()


@pytest.mark.large
def test_large_transposed_operands_with_any_output():
    a, b = (sample((520, 520), "int32", seed) for seed in range(2))
    x, y = gh.asarray(a), gh.asarray(b)
    out = Guarded(np.zeros_like(a))
    assert_same_bits(gh.subtract(y, x.T, out=out.array), b - a.T)
    out.check()
    assert_same_bits(x.T - y.T, a.T - b.T)
    assert_same_bits(y > x.T, b > a.T)
    assert_same_bits(gh.subtract(x.T, y, out=y), a.T - b)
    x -= x.T
    assert_same_bits(x, a - a.T)


@pytest.mark.large
def test_a_transposed_operand_takes_no_spare_memory(device):
    a = sample((520, 520), "int32")
    x, y, above = gh.asarray(a), gh.asarray(a), gh.empty(a.shape, bool)
    device.memory.reset_peak()
    before = device.memory.peak
    gh.subtract(x.T, x.T, out=y)
    y -= x.T
    gh.greater(y, x.T, out=above)
    assert device.memory.peak == before
    assert_same_bits(above, -a.T > a.T)


@pytest.mark.large
def test_a_transposed_operand_may_also_be_a_later_output():
    a = sample((520, 520), "int32")
    x, out = gh.asarray(a).T, gh.empty(a.shape, "int32")
    gh.fuse(lambda x: (x + 1, x * 2))(x, out=(out, x))
    assert_same_bits(out, a.T + 1)
    assert_same_bits(x, a.T * 2)
