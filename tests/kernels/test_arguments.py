import numpy as np
import pytest

import gpuhal as gh
from tests.support import DTYPES, assert_equal, assert_same_bits, sample

AXPY = gh.Kernel("""
HAL_KERNEL void axpy(HAL_GLOBAL T *y, HAL_GLOBAL const T *x, T a, i64 n) {
    HAL_FOR(i, n) { y[i] += a * x[i]; }
}""")
IDS = gh.Kernel("""
HAL_KERNEL void ids(HAL_GLOBAL i32 *out, i32 width, i32 height) {
    i64 x = hal_global_id(0), y = hal_global_id(1);
    if (x < width && y < height) out[y * width + x] = (i32)(100 * y + x);
}""")


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_the_type_follows_the_arrays_and_offsets_are_hidden(dtype):
    want, x = sample(700, dtype), sample(700, dtype, 1)
    y = gh.asarray(want)
    AXPY(y[3:600], gh.asarray(x)[1:], 2, 597, size=597)
    want[3:600] += 2 * x[1:598]
    assert_same_bits(y, want)


def test_scalars_of_every_type_arrive_whatever_their_order(device):
    names = [
        name
        for name in DTYPES
        if device.capabilities.float64 or name not in ("float64", "complex128")
    ]
    names = names[::2] + names[1::2]
    parameters = ", ".join(f"HAL_GLOBAL T{k} *out{k}, T{k} x{k}" for k in range(len(names)))
    body = " ".join(f"out{k}[0] = x{k};" for k in range(len(names)))
    kernel = gh.Kernel(f"HAL_KERNEL void store({parameters}) {{ {body} }}")
    pairs = [(gh.empty((), name), sample((), name)[()]) for name in names]
    kernel(*(item for pair in pairs for item in pair), grid=1, block=1)
    for out, value in pairs:
        assert_same_bits(out, value)


def test_tables_defines_and_strided_arrays():
    kernel = gh.Kernel(
        """HAL_KERNEL void weigh(HAL_GLOBAL Real *out, HAL_GLOBAL HAL_STRIDED const Real *x,
                                 const Real weights[TAPS], int step) {
            HAL_FOR(i, TAPS) out[i] = x[i * step] * weights[i] * GAIN;
        }""",
        defines={"TAPS": 3, "Real": np.float32, "GAIN": np.float32(-0.5)},
    )
    out, x = gh.empty(3, "float32"), gh.arange(6, dtype="float32")
    kernel(out, x[::-2], [2, 4, 6], -2, size=3)
    assert out.numpy().tolist() == [-5, -6, -3]
    with pytest.raises(ValueError, match="weights: expected 3 values"):
        kernel(out, x, [2, 4], 1, size=3)


def test_an_input_that_overlaps_an_output_is_read_first():
    y = gh.ones(500, "float32")
    AXPY(y[1:], y[:-1], 1, 499, size=499)
    assert y.numpy().tolist() == [1] + [2] * 499


def test_size_gives_a_kernel_with_no_loop_enough_threads():
    out = gh.empty(1000, "int32")
    IDS(out, 1000, 1, size=1000)
    assert_equal(out, np.arange(1000, dtype="int32"))


def test_a_grid_of_two_axes():
    out = gh.empty((5, 7), "int32")
    IDS(out, 7, 5, grid=(2, 3), block=(4, 2))
    assert_equal(out, np.int32(100 * np.arange(5)[:, None] + np.arange(7)))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({0: np.zeros(4, "float32")}, TypeError, r"axpy: y is written, so it must be a gh\.Array"),
        ({1: np.zeros(4)}, TypeError, "axpy: x: expected float32, got an array of float64"),
        ({1: [1j]}, TypeError, "axpy: x: cannot use 1j as float32"),
        ({2: 1e39}, ValueError, r"axpy: a: 1e\+39 is out of range for float32"),
        ({2: "2"}, TypeError, "axpy: a: expected a scalar, got str"),
        ({3: 4.0}, TypeError, r"axpy: n: cannot use 4\.0 as int64"),
        ({3: 2**63}, ValueError, "axpy: n: .* out of range for int64"),
        ({4: 0}, TypeError, r"expected 4 arguments \(y, x, a, n\), got 5"),
    ],
)
def test_bad_arguments_are_named(change, error, words):
    y = gh.ones(4, "float32")
    with pytest.raises(error, match=words):
        AXPY(*(dict(enumerate([y, y, 2.0, 4])) | change).values(), size=4)
    assert y.numpy().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("launch", "error", "words"),
    [
        ({}, TypeError, "either size="),
        ({"size": 4, "grid": 1, "block": 1}, TypeError, "either size="),
        ({"grid": 1}, TypeError, "grid= with block="),
        ({"size": -1}, ValueError, "negative"),
        ({"size": 4.0}, TypeError, "size must be an int"),
        ({"grid": 1, "block": 0}, ValueError, "block=0"),
        ({"grid": 1, "block": 5000}, ValueError, "block=5000 is outside"),
        ({"grid": 2**40, "block": 1}, ValueError, "above this device's limits"),
        ({"grid": (1, 2), "block": 1}, ValueError, "one axis"),
    ],
)
def test_bad_launch_sizes_are_refused(launch, error, words):
    y = gh.empty(4, "float32")
    with pytest.raises(error, match=words):
        AXPY(y, [1, 2, 3, 4], 2.0, 4, **launch)


def test_plain_arithmetic_on_float16_is_an_error_everywhere():
    y = gh.empty(4, "float16")
    with pytest.raises(gh.CompileError, match="T = f16"):
        AXPY(y, y, 2.0, 4, size=4)


def test_messages_carry_the_authors_line_numbers():
    source = "/* two\nlines */\nHAL_KERNEL void f(\n  HAL_GLOBAL f32 *x\n) {\n  x[0] = oops;\n}"
    with pytest.raises(gh.CompileError, match=r"kernel[:(]6\b.*oops"):
        gh.Kernel(source)(gh.empty(1, "float32"), size=1)


def test_size_gives_enough_threads_even_if_the_source_has_a_loop_elsewhere():
    kernel = gh.Kernel("""
    HAL_FUNCTION void unused(HAL_GLOBAL i32 *x, i64 n) { HAL_FOR(i, n) x[i] = 0; }
    HAL_KERNEL void one(HAL_GLOBAL i32 *x, i64 n) {
        if (hal_global_id(0) < n) x[hal_global_id(0)] = 1;
    }
    """)
    out = gh.zeros(1000, "int32")
    kernel(out, 1000, size=1000)
    assert out.numpy().sum() == 1000


def test_written_arrays_may_not_overlap_in_part():
    kernel = gh.Kernel("HAL_KERNEL void f(HAL_GLOBAL T *y, HAL_GLOBAL T *x) { y[0] = x[0]; }")
    x = gh.empty(4, "float32")
    with pytest.raises(ValueError, match="declare it const"):
        kernel(x[1:], x[:-1], size=1)
