import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, assert_same_bits, sample

GROUPS = gh.Kernel("""
HAL_KERNEL void groups(HAL_GLOBAL T *out, HAL_GLOBAL const T *x) {
    HAL_GROUP_SCRATCH(T, scratch);
    const T mine = x[hal_global_id(0)];
    HAL_GLOBAL T *row = out + 4 * hal_global_id(0);
    T total;
    row[0] = hal_group_scan(T, mine, &total, scratch);
    row[1] = total;
    row[2] = hal_group_min(T, mine, scratch);
    row[3] = hal_group_max(T, mine, scratch);
}""")
ATOMICS = gh.Kernel("""
HAL_KERNEL void atomics(HAL_GLOBAL T *out, HAL_GLOBAL const T *x, i64 n) {
    HAL_FOR(i, n) {
        hal_atomic_add(T, out, x[i]);
        hal_atomic_min(T, out + 1, x[i]);
        hal_atomic_max(T, out + 2, x[i]);
    }
}""")
MATH = gh.Kernel("""
HAL_KERNEL void math(HAL_GLOBAL T *out, HAL_GLOBAL const T *x, i64 n) {
    HAL_FOR(i, n) {
        out[i] = hal_exp(T, x[i]);
        out[n + i] = hal_expm1(T, x[i]);
        out[2 * n + i] = hal_tanh(T, x[i]);
        out[3 * n + i] = hal_log(T, x[i]);
    }
}""")
ULPS = {
    "float32": {np.exp: 1.1, np.expm1: 1.7, np.tanh: 2.6, np.log: 1.1},
    "float64": {np.exp: 1.1, np.expm1: 1.8, np.tanh: 2.6, np.log: 1.1},
}


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_group_operations_take_any_group_size(device, dtype):
    for block in {min(n, device.capabilities.max_group_size) for n in (1, 17, 32, 64, 100, 256)}:
        x = np.random.default_rng(block).integers(-1000, 1000, (2, block)).astype(dtype)
        out = gh.empty((2, block, 4), dtype)
        GROUPS(out, x, grid=2, block=block)
        wholes = [
            np.broadcast_to(f(x, 1, keepdims=True), x.shape) for f in (np.sum, np.min, np.max)
        ]
        assert_equal(out, np.stack([x.cumsum(1) - x, *wholes], -1))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32", "int64", "uint64", "float64"])
def test_atomics_lose_nothing_or_are_refused(device, dtype):
    x = np.random.default_rng(0).integers(-500 * (dtype[0] != "u"), 1000, 600).astype(dtype)
    out, can = gh.asarray([0, 400, 400], dtype), device.capabilities
    if x.itemsize == 4 or (can.atomic64 and (can.float64 or dtype != "float64")):
        ATOMICS(out, x, x.size, size=x.size)
        assert_equal(out, np.array([x.sum(), x.min(), x.max()], dtype))
    else:
        with pytest.raises((gh.CompileError, gh.UnsupportedError)):
            ATOMICS(out, x, x.size, size=x.size)


@pytest.mark.parametrize("count", [300, pytest.param(1_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize(("dtype", "wider"), [("float32", "float64"), ("float64", "longdouble")])
def test_our_math_is_within_its_stated_error(device, count, dtype, wider):
    random, info, can = np.random.default_rng(0), np.finfo(dtype), device.capabilities
    assert np.finfo(wider).eps < info.eps / 1000, "the oracle needs more precision"
    ends = np.array([info.max, info.tiny, info.smallest_subnormal], wider)
    most, _, least = logs = np.log(ends)
    edges = [0, -0.0, 1, np.inf, -np.inf, np.nan, *ends, *logs - 0.01, *logs + 0.01, least - 1]
    spread = np.exp(random.uniform(least, most - 1, count)) * random.choice([-1, 1], count)
    level = random.uniform(least - 7, most + 2, count)
    x = np.concatenate([edges, spread, level, random.normal(0, 1, count)]).astype(dtype)
    out = gh.empty((4, x.size), dtype)
    if dtype == "float64" and not can.float64:
        with pytest.raises(gh.UnsupportedError):
            MATH(out, x, x.size, size=x.size)
        return
    MATH(out, x, x.size, size=x.size)
    for (function, limit), got in zip(ULPS[dtype].items(), out.numpy(), strict=True):
        with np.errstate(all="ignore"):
            exact = function(x.astype(wider))
            rounded = exact.astype(dtype)
            errors = np.abs(got - exact) / np.spacing(np.minimum(np.abs(rounded), info.max * 0.99))
        checked = can.subnormals | ~((np.abs(x) < 3 * info.tiny) | (np.abs(exact) < 3 * info.tiny))
        finite = np.isfinite(rounded)
        assert_equal(got[checked & ~finite], rounded[checked & ~finite])
        assert errors[checked & finite].max() <= limit, function.__name__
        assert_equal(np.signbit(got[:2]), np.signbit(rounded[:2]))


def test_floats_are_ieee_and_never_contracted(device):
    kernel = gh.Kernel("""
    HAL_KERNEL void ieee(HAL_GLOBAL f32 *out, HAL_GLOBAL const f32 *x, i64 n) {
        HAL_FOR(i, n) {
            const f32 a = x[3 * i], b = x[3 * i + 1], c = x[3 * i + 2];
            out[4 * i] = a * b + c;
            out[4 * i + 1] = hal_fma(f32, a, b, c);
            out[4 * i + 2] = a / b;
            out[4 * i + 3] = hal_sqrt(f32, hal_abs(f32, a));
        }
    }""")
    x = sample((200, 3), "float32")
    if device.capabilities.subnormals:
        x[0] = 1e-40, 0.5, 0
    out = gh.empty((200, 4), "float32")
    kernel(out, x, 200, size=200)
    (a, b, c), got = x.T, out.numpy().T
    assert_same_bits(got[0], a * b + c)
    assert_same_bits(got[1], np.float32(np.float64(a) * b + c))
    allowed = 0 if device.capabilities.exact_division else 3  # OpenCL's own bound
    np.testing.assert_array_max_ulp(got[2:], np.stack([a / b, np.sqrt(np.abs(a))]), allowed)


@pytest.mark.parametrize("count", [300, pytest.param(3_000_000, marks=pytest.mark.large)])
def test_roots_and_the_quotients_of_our_math_are_exact(device, count):
    kernel = gh.Kernel("""
    HAL_KERNEL void exact(HAL_GLOBAL f32 *out, HAL_GLOBAL const f32 *x, i64 n) {
        HAL_FOR(i, n) {
            out[i] = hal_sqrt(f32, x[i]);
            out[n + i] = hal_tame_div(f32, x[n + i], x[2 * n + i]);
        }
    }""")
    random, can = np.random.default_rng(0), device.capabilities
    x = np.exp2(random.uniform(-60, 60, (3, count))) * random.choice([-1, 1], (3, count))
    x[0] = np.exp2(random.uniform(-149 if can.subnormals else -126, 127.9, count))
    x[0, :8] = 0, -0.0, np.inf, -np.inf, np.nan, -1, -1e-35, np.finfo("float32").max
    x[1:, :2] = [0, 1e-40 if can.subnormals else 1], [3, 1]
    x, out = x.astype("float32"), gh.empty((2, count), "float32")
    kernel(out, x, count, size=count)
    with np.errstate(invalid="ignore"):
        got, want = out.numpy(), np.stack([np.sqrt(x[0]), x[1] / x[2]])
    assert_equal(got[0, :7], want[0, :7])
    assert np.signbit(got[0, :2]).tolist() == [False, True]
    np.testing.assert_array_max_ulp(got[0, 7:], want[0, 7:], 0 if can.exact_division else 3)
    np.testing.assert_array_max_ulp(got[1], want[1], 0 if can.exact_division else 3)


def test_guards_tell_the_devices_capabilities(device):
    lines = [
        f"#ifdef {name}\nout[{k}] = {name};\n#endif"
        for k, name in enumerate(
            ["HAL_CPU", "HAL_HAS_FP64", "HAL_HAS_ATOMIC64", "HAL_SUBGROUP_SIZE"]
        )
    ]
    out, can = gh.zeros(4, "int32"), device.capabilities
    source = "\n".join(["HAL_KERNEL void guards(HAL_GLOBAL i32 *out) {", *lines, "}"])
    gh.Kernel(source)(out, grid=1, block=1)
    assert out.numpy().tolist() == [can.cpu_shape, can.float64, can.atomic64, can.subgroup_size]
