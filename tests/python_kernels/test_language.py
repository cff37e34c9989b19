"""What a Python kernel may say, and that it means what ordinary Python does."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import gpuhal as gh
from tests.python_kernels.oracle import agreed
from tests.support import assert_equal, assert_same_bits, launches, sample

F32 = np.float32


@gh.kernel
def smooth(out, x, weight):
    h, w = x.shape
    for i, j in gh.parallel(range(1, h - 1), range(1, w - 1)):
        out[i, j] = weight * (x[i - 1, j] + x[i + 1][j] + x[i, j - 1] + x[i, j + 1])


def test_a_stencil_has_the_bits_of_the_ops_and_checks_nothing():
    x = gh.asarray(sample((37, 19), F32))
    out = gh.zeros_like(x)
    smooth(out, x, 0.1)
    want = 0.1 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])
    assert_same_bits(out, np.pad(want.numpy(), 1))
    source = smooth.source(out, x, 0.1)
    assert "out[i, j] = weight" in source
    assert not any(word in source for word in ("hal_report", "hal_checked_index", "f64"))


@pytest.mark.parametrize("shape", [(0, 4), (2, 2), (3, 3), (300, 3)])
def test_loops_of_few_iterations(shape):
    agreed(smooth, np.zeros(shape, F32), sample(shape, F32), 0.5)


def test_three_axes_of_any_strides_and_a_rank_of_four():
    @gh.kernel
    def total(out, x):
        for index in gh.parallel(out.shape):
            for value in x[index]:
                out[index] += value

    host = sample((5, 4, 7, 6), "int32")
    out = gh.zeros((6, 2, 5), "int32")
    total(gh.permute_dims(out, (2, 1, 0)), gh.asarray(host)[::-1, ::2, 1:, ::3])
    assert_equal(out, host[::-1, ::2, 1:, ::3].sum(-1, "int32").T)


def test_loops_breaks_and_short_circuits():
    @gh.kernel
    def walk(out, x):
        for i in gh.parallel(len(x)):
            n, steps, a, b = x[i], 0, 0, 1
            if n == 0:
                continue
            while n != 1:
                n = n // 2 if n % 2 == 0 else 3 * n + 1
                steps += 1
                if steps > 30:
                    break
            for k in range(steps, 0, -3):
                if k % 2:
                    continue
                a, b = b, a + b
            for first in range(1, 9):
                if i + first < len(x) and x[i + first] % 5 == 0:
                    break
            while True:
                last = b
                b //= 2
                if not b or 2 <= b < 4:
                    break
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = steps, a, first, last
            out[i, 4] = (i % 3 and x[i]) or -1
            for k in reversed(range(i - 5, 4)):
                out[i, 5] = 10 * out[i, 5] + k + (k in (1, x[i] - 3)) + (k not in (1, 3))

    got = agreed(walk, np.zeros((40, 6), "int64"), np.arange(40, dtype="int32"))
    assert got[6].tolist() == [8, 1, 4, 1, -1, 432]


def _sign_and_size(x, floor=0.25):
    if x < -floor:
        return -1, -x
    for k in range(3):
        if x > F32(2 - k):
            return k + 1, x
    return 0, floor


def _put(row, k, *, value):
    row[k] = value


STEPS = ((0, 1), (1, 0), (-1, 2))


def test_helpers_tuples_and_local_arrays():
    @gh.kernel
    def f(out, x):
        for i in gh.parallel(len(x)):
            sign, size = _sign_and_size(x[i])
            window = np.zeros((2, 3), x.dtype)
            for k, (a, b) in enumerate(STEPS):
                window[k % 2, b] += x[i - 1] * a + STEPS[k][1]
            pair = np.array([size, window[1, 0]])
            first, second = pair
            _put(out[i], 0, value=sign * first + second)
            _put(out[i], -1, value=max(window[0, 1], window[0, -1], 1.5) + min(*STEPS[i % 3]))

    agreed(f, np.zeros((30, 2), F32), 2 * sample(30, F32))


def test_math_keeps_float32_and_has_the_bits_of_the_ops():
    @gh.kernel
    def f(out, x):
        for i in gh.parallel(x.size):
            out[0, i] = math.exp(x[i]) * math.pi + abs(x[i]) ** 0.5
            out[1, i] = np.tanh(x[i]) + gh.ops.relu(x[i]) + math.sqrt(x[i])
            out[2, i] = math.floor(x[i] * 3) + round(x[i]) + math.isnan(math.log(x[i]))

    host = sample(33, F32)
    got, x = agreed(f, np.zeros((3, 33), F32), host, rtol=1e-5), gh.asarray(host)
    assert_equal(got[0], (gh.exp(x) * math.pi + abs(x) ** 0.5).numpy())
    assert_equal(got[1], (gh.tanh(x) + gh.ops.relu(x) + gh.sqrt(x)).numpy())
    assert "f64" not in f.source(gh.asarray(got), x)


def test_complex_numbers():
    @gh.kernel
    def f(out, z, x):
        for i in gh.parallel(len(z)):
            w = 0j
            for _ in range(3):
                w = w * w + z[i] / 2
            out[i] = w.conjugate() * complex(x[i], 1) + cmath.exp(1j * x[i]) + abs(w) + w.imag

    agreed(f, np.zeros(9, "complex64"), sample(9, "complex64"), sample(9, F32), rtol=1e-5)


@gh.kernel
def divide(out, a, b):
    for i in gh.parallel(len(a)):
        out[i, 0], out[i, 1] = divmod(a[i], b[i])
        out[i, 2] = a[i] * b[i] - (a[i] < 300) + (a[i] >> 1)


@pytest.mark.parametrize("dtype", ["int8", pytest.param("int64", marks=pytest.mark.wide)])
def test_numpys_integers_floor_wrap_and_give_zero_over_zero(dtype):
    least = np.iinfo(dtype).min
    a, b = np.array([[-7, 7, -5, 3, least, 100], [2, -2, 3, 0, -1, 100]], dtype)
    got = agreed(divide, np.zeros((6, 3), dtype), a, b)
    assert got[:, :2].tolist() == [[-4, 1], [-4, -1], [-2, 1], [0, 0], [least, 0], [1, 0]]


def test_pythons_integers_floor_as_constants_and_as_arguments():
    @gh.kernel
    def f(out, a, b, c):
        for _ in gh.parallel(1):
            out[0], out[1], out[2] = -7 // 2, 7 // -2, -5 % 3
            out[3], out[4], out[5] = -a // b, a // -b, -c % 3
            out[6] = (a > b) + (a > c) + True

    assert agreed(f, np.zeros(7, "int64"), 7, 2, 5).tolist() == [-4, -4, 1, -4, -4, 1, 3]


def test_a_total_takes_the_dtype_of_what_is_added_to_it():
    @gh.kernel
    def row_sums(out, x):
        for i in gh.parallel(len(x)):
            total = 0
            for value in x[i]:
                total += value
            out[i] = total

    x = np.float16([[2048, 1, 1], [0.5, 1, 1]])
    assert agreed(row_sums, np.zeros(2, F32), x).tolist() == [2048, 2.5]


@dataclass
class Box:
    origin: tuple
    scale: float


class Limits(NamedTuple):
    low: int
    high: int


def test_arguments_of_every_kind(either_way):
    @gh.kernel
    def f(out, box, limits, peak, table, shape=abs, bias=None, *, mode="plain"):
        for i in gh.parallel(range(limits.low, limits.high)):
            out[i] = shape(box.origin[1] - table[i]) * box.scale / peak
            if bias is not None or mode != "plain":
                out[i] += bias[i]

    out = gh.zeros(4, F32)
    f(out, Box((0.0, 1.0), 6.0), Limits(1, 3), gh.asarray(F32(2)), table=F32([9, 3, 5, 9]))
    assert out.numpy().tolist() == [0, 6, 12, 0]


def test_several_loops_run_one_after_the_other():
    @gh.kernel
    def normalise(x, total):
        n = len(x)
        for i in gh.parallel(n):
            total[()] += x[i]
        for i in gh.parallel(n):
            x[i] = x[i] * 1000 // total

    x = np.arange(100, dtype="int32")
    assert_equal(agreed(normalise, x, np.zeros((), "int32")), x * 1000 // 4950)


def test_a_loop_may_take_its_length_from_the_device():
    @gh.kernel
    def mark(out, count):
        for i in gh.parallel(count[0]):
            out[i] = 1

    assert agreed(mark, np.zeros(5, "int32"), np.int32([3])).tolist() == [1, 1, 1, 0, 0]


def test_captured_values_are_never_stale_and_stop_compiling():
    step, table, settings = 1, np.zeros(2, "int32"), Box((), 1)

    def scaled(value):
        return value * settings.scale

    @gh.kernel
    def f(out):
        for i in gh.parallel(2):
            out[i] = scaled(table[i]) + step

    out = gh.zeros(2, "int32")
    with launches() as seen:
        for step in range(5):
            table[1], settings.scale = step, 10 * step
            f(out)
            assert out.numpy().tolist() == [step, 10 * step * step + step]
    assert len({each.kernel for each in seen}) == 2


def test_attributes_of_a_captured_class_and_a_callable_dataclass_are_never_stale():
    class Settings:
        offset = 0

    @dataclass(eq=False)
    class Scaler:
        scale: int

        def __call__(self):
            pass

    @gh.kernel
    def f(out, scaler):
        for i in gh.parallel(1):
            out[i] = out.dtype.type(scaler.scale * out.dtype.itemsize + Settings.offset)

    out, scaler = gh.zeros(1, "int32"), Scaler(0)
    for value in 2, 3:
        scaler.scale = Settings.offset = value
        f(out, scaler)
        assert out.item() == 5 * value


def test_a_captured_size_that_changes_is_compiled_again():
    @gh.kernel
    def f(out):
        for i in gh.parallel(1):
            out[i] = len(np.zeros(size, F32))

    out = gh.zeros(1, "int32")
    for size in 2, 3:
        with gh.emulation("force"):
            f(out)
        assert (out.item(), f"[{size}];" in f.source(out)) == (size, True)
