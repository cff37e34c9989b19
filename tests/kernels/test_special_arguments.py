"""Scalars that are on the device, absent arrays, and structs."""

import pickle

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, launches

SCALE = gh.Kernel("""
HAL_KERNEL void scale(T by, HAL_GLOBAL T *y, HAL_GLOBAL const T *bias, i32 n) {
    HAL_FOR(i, n) y[i] = y[i] * by + (bias ? bias[i] : 0);
}""")
STRUCTS = """
#define TAPS 2
typedef float real;
struct Range { i8 low, high; };
typedef struct { u8 flag; real a; const int b; struct Range ranges[TAPS]; i64 table[2][2]; } Params;
typedef struct { T gain; c64 z; } settings_t;
HAL_KERNEL void unpack(HAL_GLOBAL T *out, Params p, struct Range r, const settings_t s, Range q) {
    out[0] = p.a * p.b;
    out[1] = p.flag + p.ranges[1].low + p.table[1][0];
    out[2] = r.high * s.gain + s.z.im + q.low;
}"""
RANGE = np.dtype([("low", "i1"), ("high", "i1")])
FIELDS = [("flag", "u1"), ("a", "f4"), ("b", "i4"), ("ranges", RANGE, 2), ("table", "i8", (2, 2))]
UNPACK = gh.Kernel(STRUCTS)


def floats(*values):
    return gh.asarray(values, "float32")


def test_a_scalar_may_be_on_the_device_and_a_pointer_absent():
    y = floats(1, 2, 3)
    SCALE(y.max(), y, None, 3, size=3)
    SCALE(y[0], y, floats(1, 1, 1), 3, size=3)  # it is read before any thread writes
    SCALE(2, y, None, 3, size=3)
    assert y.numpy().tolist() == [20, 38, 56]


def test_a_plan_reads_the_scalar_anew_in_each_replay():
    def normalise(y):
        SCALE(1 / y.max(), y, None, gh.sum(y > 0), size=3)

    plan = gh.plan(normalise, floats(0, 0, 0))
    for given, wanted in ((1, 2, 4), [0.25, 0.5, 1]), ((8, 2, -4), [1, 0.25, -4]):
        plan(y := floats(*given))
        assert y.numpy().tolist() == wanted


def test_a_scalar_of_another_dtype_is_converted_by_the_one_launch():
    y, by, count = floats(1, 2, 3), gh.asarray(3, "uint8"), gh.asarray(2, "int64")
    with launches() as seen:
        SCALE(by, y, None, count, size=3)
    assert (y.numpy().tolist(), len(seen)) == ([3, 6, 3], 1)


@pytest.mark.parametrize("count", [2**32 + 1, -(2**31) - 1])
def test_a_scalar_on_the_device_that_does_not_fit_is_raised_by_the_next_wait(count):
    y, by = floats(1, 2, 3), gh.asarray(3, "uint8")
    for _ in range(2):  # the second call runs from a schedule
        SCALE(by, y, None, gh.asarray(count, "int64"), size=3)
        with pytest.raises(ValueError, match=f"scale: n: {count} is out of range for int32"):
            y.numpy()
    assert y.numpy().tolist() == [1, 2, 3]


def test_arrays_that_are_no_such_scalars_are_refused():
    y = floats(1, 2, 3)
    with pytest.raises(TypeError, match=r"by: expected a scalar, got an array of shape \(1,\)"):
        SCALE(y[:1], y, None, 3, size=3)
    with pytest.raises(TypeError, match="n: cannot use an array of float32 as int32"):
        SCALE(1, y, None, y[0], size=3)
    with pytest.raises(TypeError, match="n: expected a scalar, got NoneType"):
        SCALE(1, y, None, None, size=3)


def optional(body):
    return gh.Kernel(f"""
    HAL_FUNCTION f32 first(HAL_GLOBAL const f32 *p) {{ return *p; }}
    HAL_FUNCTION f32 or_five(HAL_GLOBAL const f32 *p) {{ return p != NULL ? *p : 5; }}
    HAL_KERNEL void f(HAL_GLOBAL f32 *y, HAL_GLOBAL f32 *x, i32 has_x) {{ {body} }}""")


@pytest.mark.parametrize(
    "body",
    [
        "*y = *x;",
        "HAL_FOR(i, 1) if (i < 1) y[i] = 2 * x[i];",
        "*y = first(x);",
        "hal_atomic_add(f32, x, 1);",
    ],
)
def test_none_is_refused_for_a_pointer_that_is_never_tested(body):
    with pytest.raises(TypeError, match=r"f: x is None, and the kernel uses it with no test"):
        optional(body)(floats(0), None, 0, size=1)


@pytest.mark.parametrize("body", ["*y = or_five(x);", "*y = 5; if (has_x) x[0] = 1;"])
def test_a_pointer_may_be_tested_by_a_helper_or_through_a_flag(body):
    optional(body)(y := floats(0), None, 0, size=1)
    assert y.item() == 5


def struct_arguments(dtype=FIELDS):
    params = np.array((1, 2.0, 3, [(0, 0), (-20, 0)], [[0, 0], [300, 0]]), dtype)
    settings = np.array([(0.5, 7j)], "f4, c8")
    return [params[()], np.array((0, 8), RANGE), settings, np.array((100, 0), RANGE)[()]]


@pytest.mark.parametrize(
    "dtype",
    [np.dtype(FIELDS), np.dtype(FIELDS, align=True), np.dtype(FIELDS).newbyteorder()],
    ids=["packed", "aligned", "swapped"],
)
def test_a_struct_arrives_whatever_the_padding_on_the_host(dtype):
    out = gh.empty(3, "float32")
    UNPACK(out, *struct_arguments(dtype), size=1)
    assert out.numpy().tolist() == [6, 281, 111]


def test_a_struct_is_a_constant_of_a_plan_and_survives_pickling():
    kernel, out = pickle.loads(pickle.dumps(UNPACK)), gh.empty(3, "float32")
    gh.plan(lambda y: kernel(y, *struct_arguments(), size=1), out)(out)
    assert out.numpy().tolist() == [6, 281, 111]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (2.0, "p: expected a NumPy structured scalar of .*got float"),
        (np.zeros(2, FIELDS), r"with shape \(2,\)"),
        (np.zeros((), FIELDS[::-1]), "members flag, a, b, ranges, table, in that order; got table"),
        (np.zeros((), FIELDS[:4]), "in that order; got flag, a, b, ranges$"),
        (np.zeros((), [FIELDS[0], ("a", "f8"), *FIELDS[2:]]), "p.a: expected float32, got float64"),
        (np.zeros((), [*FIELDS[:4], ("table", "i8", 4)]), r"p.table: expected .*\(2, 2\)"),
        (np.zeros((), [*FIELDS[:3], ("ranges", "i1,u1", 2), FIELDS[4]]), "p.ranges.high: expected"),
    ],
    ids=range(7),
)
def test_fields_that_are_not_the_members_are_named(value, words):
    with pytest.raises(TypeError, match=words):
        UNPACK(gh.empty(3, "float32"), value, *struct_arguments()[1:], size=1)


@pytest.mark.parametrize(
    ("members", "parameter", "words"),
    [
        ("HAL_GLOBAL f32 *x;", "Params p", r"`HAL_GLOBAL f32 \* x` is not a scalar"),
        ("long n;", "Params p", "`long n` is not a scalar"),
        ("i32 bits : 3;", "Params p", "`i32 bits : 3` is not a scalar"),
        ("f32 x[9999];", "Params p", "limit of 4096 values"),
        ("\n#if HAL_CPU\n f32 x;\n#endif\n", "Params p", "an #if decides its members"),
        ("f32 x;", "Params p[2]", "a table holds scalars"),
    ],
)
def test_structs_that_cannot_be_passed_are_refused(members, parameter, words):
    source = f"typedef struct {{ {members} }} Params; HAL_KERNEL void f({parameter}) {{}}"
    with pytest.raises(ValueError, match=words):
        gh.Kernel(source)(np.zeros((), [("x", "f4")]), size=1)


def test_a_host_fallback_gets_the_same_arguments(monkeypatch):
    monkeypatch.setattr("gpuhal.dispatch.registry.register", lambda op: op)
    seen = []

    def on_host(out, p, by, extra):
        seen.extend([type(by), extra])
        out[0] = p["a"] * by

    source = """typedef struct { f32 a; } Params;
    HAL_KERNEL void f(HAL_GLOBAL f32 *out, Params p, f32 by, HAL_GLOBAL f32 *extra) {
        *out = p.a * by;
        if (extra) *extra = 1;
    }"""
    op, out = gh.register_op("with_struct", gh.Kernel(source), on_host), floats(0)
    with gh.emulation("force"):
        op(out, np.array((2,), [("a", "f4")]), gh.asarray(3, "int32"), None, size=1)
    assert_equal(out, np.float32([6]))
    assert seen == [np.float32, None]
