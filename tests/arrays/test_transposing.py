import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import Guarded, assert_same_bits, random_bits


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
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
