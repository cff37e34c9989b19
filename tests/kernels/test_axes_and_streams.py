"""The dialect's loops over several axes, and its random streams."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal

VISIT = """
HAL_KERNEL void visit(HAL_GLOBAL i32 *x, HAL_GLOBAL i32 *y, i64 d, i64 h, i64 w) {
    HAL_FOR_3D(i, j, k, d, h, w) {
        if (k == 1) continue;
        x[(i * h + j) * w + k] += (i32)(10000 * i + 100 * j + k + 1);
    }
    HAL_FOR_2D(row, column, d, h) HAL_FOR_2D(a, b, 2, w) y[row * h + column] += (i32)(a + b);
}"""


@pytest.mark.parametrize("size", [None, 1, 10**4])
@pytest.mark.parametrize("shape", [(3, 5, 37), (1, 1, 1), (40, 2, 1), (2, 3, 0)])
def test_each_iteration_runs_once_whatever_the_launch(shape, size):
    x, y = gh.zeros(shape, "int32"), gh.zeros(shape[:2], "int32")
    gh.Kernel(VISIT)(x, y, *shape, size=size or x.size)
    i, j, k = np.indices(shape, "int32")
    assert_equal(x, (10000 * i + 100 * j + k + 1) * (k != 1))
    assert_equal(y, np.full(shape[:2], shape[2] ** 2, "int32"))


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (x[j]) break;", "`break` leaves"),
        ("i++;", "`i` is changed"),
        ("x[0] += 1;", "all threads"),
    ],
)
def test_their_hazards_are_found(body, message):
    with pytest.warns(gh.KernelWarning, match=message):
        gh.Kernel(f"HAL_KERNEL void f(HAL_GLOBAL i32 *x) {{ HAL_FOR_2D(i, j, 4, 4) {{ {body} }} }}")


DRAW = """
HAL_KERNEL void draw(HAL_GLOBAL T *x, HAL_GLOBAL u64 *bits, HAL_GLOBAL const u64 *streams) {
    HAL_FOR(i, 3) {
        hal_random first = hal_random_stream(streams, i), second = first, third = first;
        for (i32 k = 0; k < 7; ++k) {
            x[7 * i + k] = hal_random_uniform(T, &first);
            x[21 + 7 * i + k] = hal_random_normal(T, &second);
            bits[7 * i + k] = hal_random_bits(u64, &third);
        }
    }
}"""


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stream_has_the_generators_numbers(device, dtype):
    if dtype == "float64" and not device.capabilities.float64:
        pytest.skip("the device has no float64")
    start = 2**64 - 257
    generator = gh.random.Generator.from_state(key=2**63 + 9, counter=start)
    x, bits = gh.zeros((2, 3, 7), dtype), gh.zeros((3, 7), "uint64")
    gh.Kernel(DRAW)(x, bits, generator.streams(3), size=3)
    assert generator.counter == start + 3 * 256

    def at(i):
        return gh.random.Generator.from_state(key=generator.key, counter=start + 256 * i)

    got, got_bits = x.numpy(), bits.numpy()
    with gh.emulation("force"):
        for i in range(3):
            assert_equal(at(i).uniform(7, dtype=dtype), got[0, i])
            assert_equal(at(i).bits(7, dtype="uint64"), got_bits[i])
            want = at(i).normal(7, dtype=dtype).numpy()
            np.testing.assert_allclose(got[1, i], want, atol=20 * np.finfo(dtype).eps)
