"""C as people write it compiles on every platform, and means the same there."""

import math
import re

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels.user import names

HABITS = """
typedef unsigned int uint;
typedef unsigned long long u64;
const int TAPS = 3;
const f32 HALF = 0.5f;
static const float WEIGHTS[TAPS] = {1, 2, 4};
const f32 LIMITS[2][2] = {{-INFINITY, FLT_MAX}, {NAN, M_PI_F}};
__constant i32 FROM_OPENCL[] = {5, 6};
__constant__ i32 FROM_CUDA[] = {7, 8};
HAL_FUNCTION inline f32 first(f32 x) { return sqrtf(x); }
static inline HAL_FUNCTION f32 second(f32 x) { return powf(x, 2); }
static inline uint unmarked(uchar a, ushort b, ulong c, uint32_t d) { return a + b + c + d; }
HAL_FUNCTION f32 at(HAL_CONSTANT_POINTER const f32 *table, i32 k) { return table[k]; }
HAL_KERNEL void habits(HAL_GLOBAL f32 *out, uint one) {
    f32 copy[TAPS];
    for (int k = 0; k < TAPS; ++k) copy[k] = WEIGHTS[k] * HALF;
    unsigned long long hash = (one + 4) * 0x9e3779b97f4a7c15ULL;
    *out++ = copy[one] + at(WEIGHTS, one + 1);
    *out++ = LIMITS[one][one];
    *out++ = LIMITS[0][one - 1];
    *out++ = FROM_OPENCL[one] * FROM_CUDA[one];
    *out++ = first(16 * one) + second(3 * one);
    *out++ = unmarked(255 + one, 1, 2, hal_add(uint, one, 3));
    *out++ = hash >> 56;
    *out++ = (one + 4) * 0x9e3779b97f4a7c15ULL >> 56;
    *out++ = abs(-(i32)one) - 5;
    *out++ = abs(-HALF * one);
    *out++ = isnan(LIMITS[one][0]) ? (f32)M_PI : 0;
}"""

OWN_NAMES = """
#ifndef M_PI
#define M_PI 3
#endif
typedef struct { f32 x, y; } float2;
typedef f32 uint;
const f32 M_E = 2;
HAL_FUNCTION f32 sqrtf(f32 x) { return x + 100; }
HAL_FUNCTION f32 sqrt(f32 x) { return -hal_sqrt(f32, x); }
HAL_FUNCTION f32 clamp(f32 x) { return x > 1 ? 1 : x; }
HAL_FUNCTION f32 step(float2 p) { return p.x - p.y; }
#if HAL_OPENCL
HAL_FUNCTION f32 fabsf(f32 x) { return fabs(x); }
#endif
HAL_KERNEL void own(HAL_GLOBAL f32 *out, f32 step) {
    const f32 M_SQRT2 = 1;
    const uint half_of = 0.5f;
    float2 p = {step, 1};
    *out++ = M_PI + 10 * M_E + 100 * M_SQRT2;
    *out++ = sqrtf(step) + sqrt(step);
    *out++ = clamp(step) + half_of + fabsf(-p.x);
}"""

FLOAT_FUNCTIONS = {
    **{
        f"{name}f(x)": getattr(math, name)(0.75)
        for name in ["acos", "asinh", "cbrt", "ceil", "erf", "exp", "exp2", "log1p", "sin", "tanh"]
    },
    "rsqrtf(x)": 0.75**-0.5,
    "atan2f(x, 2)": math.atan2(0.75, 2),
    "fmaxf(x, 1)": 1,
    "fmodf(2, x)": 0.5,
    "fmaf(x, 2, 1)": 2.5,
}


def run(source, count, *scalars):
    out = gh.empty(count, "float32")
    gh.Kernel(source)(out, *scalars, size=1)
    return out.numpy()


@pytest.mark.threads  # Oclgrind crashes if a second thread builds a constant at file scope
def test_habits_from_c_cuda_and_opencl():
    pi, top = np.float32(np.pi), 5 * 0x9E3779B97F4A7C15 % 2**64 >> 56
    assert run(HABITS, 11, 1).tolist() == [5, pi, -np.inf, 48, 13, 7, top, top, -4, 0.5, pi]


@pytest.mark.threads  # Oclgrind crashes if a second thread builds a constant at file scope
def test_a_sources_own_names_win():
    assert run(OWN_NAMES, 3, 4.0).tolist() == [123, 102, 5.5]


def test_the_float_functions_and_the_constants_have_cs_values():
    wanted = FLOAT_FUNCTIONS | {
        "M_LOG2E_F": math.log2(math.e),
        "M_LOG10E_F": math.log10(math.e),
        "M_LN2_F + M_LN10_F": math.log(20),
        "M_1_PI_F + M_2_PI_F + M_2_SQRTPI_F": 3 / math.pi + 2 / math.sqrt(math.pi),
        "FLT_EPSILON": np.finfo("float32").eps,
        "FLT_MIN": np.finfo("float32").tiny,
        "INT_MIN": -(2**31),
        "UINT64_MAX": 2.0**64,
        "INT64_MIN": -(2.0**63),
    }
    body = "".join(f"*out++ = {each};" for each in wanted)
    got = run(f"HAL_KERNEL void f(HAL_GLOBAL f32 *out, f32 x) {{ {body} }}", len(wanted), 0.75)
    np.testing.assert_allclose(got, list(wanted.values()), rtol=2e-6)


def with_every_name():
    """Return a kernel that uses each name that a source may take for granted."""
    given = {"y": "x", "z": "x", "sine": "&x", "cosine": "&x"}
    special = {"frexpf": "x, &k", "modff": "x, &x", "ldexpf": "x, k", "scalbnf": "x, k"}
    calls = []
    for name, definition in names.FLOAT_FUNCTIONS.items():
        parameters = definition[1 : definition.index(")")].split(", ")
        arguments = special.get(name, ", ".join(given.get(each, each) for each in parameters))
        calls.append(f"{'' if name == 'sincosf' else '*out++ = '}{name}({arguments});")
    uses = [f"*out++ = {name} != 0;" for name in names.CONSTANTS if "DBL" not in name]
    body = "\n".join([*calls, *uses])
    return f"HAL_KERNEL void f(HAL_GLOBAL f32 *out, f32 x, i32 k) {{\n{body}\n}}"


@pytest.mark.large
def test_every_name_compiles(device):
    if device.platform != "opencl":
        pytest.skip("ci/compile tries them on the vendor's compiler")
    source = with_every_name()
    assert run(source, source.count("*out++"), 0.5, 1)[0] == pytest.approx(math.acos(0.5))


def test_a_typo_on_the_signatures_line_has_its_own_column(device):
    source = "HAL_KERNEL void f(HAL_GLOBAL f32 *x, f32 a) { *x = oops; }"
    with pytest.raises(gh.CompileError, match="oops") as raised:
        run(source, 1, 1.0)
    columns = re.findall(r"kernel:1:(\d+)", str(raised.value))
    if not columns:
        pytest.skip("this compiler names no columns")
    assert int(columns[0]) == source.index("oops") + 1


@pytest.mark.host_only
def test_a_parameters_type_may_not_be_given_another_meaning():
    with pytest.raises(ValueError, match="defines uint, the type of a parameter, and so does"):
        gh.Kernel("typedef f32 uint; HAL_KERNEL void f(uint n) {}")
