"""Kernels in OpenCL C, unchanged. Each packs many features, and NumPy is the oracle."""

import pickle

import numpy as np
import pytest

import gpuhal as gh

VECTORS = """
typedef float4 real4;
typedef struct { int lo, hi; } Range;
#define SCALED(f) (2.0f * f)
#define NEGATIVE -1
constant float4 CORNERS[] = {(float4)(1, 2, 3, 4), (float4)(0.5f)};
static inline float weigh(constant float4 *table, int k) { return table[k].y; }

__kernel void unused(read_only image2d_t picture) {}

kernel void vectors(global const real4 *in, constant float4 *weights, global real4 *out,
                    global int4 *whole, global long *wide, float2 pair, int count) {
    const size_t i = get_global_id(0);
    real4 v = in[i], new = (real4)(v.zw, pair);
    global float4 *o = out + 8 * i;
    global int4 *w = whole + 8 * i;
    *o++ = new * CORNERS[0] + CORNERS[1].wzyx;
    new.s01 = v.hi.yx; new.hi.x += 1; new.odd *= (float2)(2);
    *o++ = new;
    *o++ = v > 0 ? v : (float4)(9, 8, 7, 6);
    *o++ = shuffle2(v, -v, (uint4)(7, 0, 13, 2));
    *o++ = (float4)(cross(v.xyz, (float3)(0, 0, 1)), dot(v, v));
    *o++ = clamp(v, -1.0f, 1.0f) + fabs(v) + select(v, (float4)0, isless(v, (float4)0));
    *o++ = (float4)(vload3(1, (global const float *)in), SCALED(3) + weigh(weights, 0));
    *o = ((float8)(v, -v)).even + weigh(CORNERS, 1);

    int4 n = convert_int4_rte(v * 2.5f);
    Range range = {3, 4};
    range.hi += range.lo;
    *w++ = n;
    *w++ = (v < 0) + (int4)(v.x < 0);
    *w++ = convert_int4(convert_uchar4_sat(n * 60) << (uchar)9);
    *w++ = (int4)(1 << count, -64 >> (count + 1), any(v < 0), all(v < 0));
    *w++ = (int4)(sizeof(float3), sizeof(long), range.hi, count-NEGATIVE);
    *w++ = as_int4(v) ^ as_int4(rotate(as_uint4(n), (uint4)(count)));
    *w++ = (int4)(abs(n.x) - 100 > 0, mul_hi(n.y, 1 << 30), clz(n.z), add_sat(INT_MAX, n.w));
    *w = (int4)(convert_int(convert_float_rtp(16777217)), convert_int_sat(NAN),
                add_sat((char)200, (char)-100), upsample((short)-1, (ushort)2));
    wide[i] = (1L << 40) + ((ulong)i << count);
}
"""

GROUPS = """
#include <stdint.h>
#include "bins.h"
typedef struct { uchar kind; float value; } Sample;
uchar kind_of(__global Sample *sample) { return sample->kind; }

__kernel __attribute__((reqd_work_group_size(8, 2, 1)))
void tally(__global const Sample *samples, volatile __global uint *counts, __global SUM *sums,
           __local uchar *flags, __local volatile float2 *pairs, __global const half *halves) {
    local int own[BINS];
    const uint me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    const size_t at = get_group_id(0) * 16 + me;
    if (me < BINS) own[me] = 0;
    flags[me] = kind_of(samples + at); // C only warns that these two discard `const`
    __global Sample *sample = &samples[at];
    pairs[me] = (float2)(sample->value, vload_half(at, halves));
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&own[flags[15 - me]]);
    #pragma unroll
    for (uint step = 8; step; step >>= 1) {
        if (me < step) pairs[me] += pairs[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me < BINS) atomic_add(counts + me, own[me]);
    float2 total;
    if (!me) pairs[1] = pairs[0], total = pairs[1], vstore2(total, get_group_id(0), sums);
}
"""

vectors = gh.Kernel(VECTORS, name="vectors")


def test_vectors_and_scalars_follow_opencls_rules(device):
    v = np.array([[1, -3, 0.5, 2], [-1, -2, -0.25, -4]], "float32")
    out, whole, wide = gh.empty((2, 8, 4), "f4"), gh.empty((2, 8, 4), "i4"), gh.empty(2, "i8")
    pair = np.array((5, 6), [("s0", "f4"), ("s1", "f4")])  # as PyOpenCL spells a float2
    pickle.loads(pickle.dumps(vectors))(v, [0, 10, 0, 0], out, whole, wide, pair, 33, size=2)

    for (x, y, z, w), row, floats, ints in zip(v, v, out.numpy(), whole.numpy(), strict=True):
        assert floats.tolist() == [
            [z + 0.5, 2 * w + 0.5, 15.5, 24.5],
            [w, 2 * z, 6, 12],
            [*np.where(row > 0, row, [9, 8, 7, 6])],
            [-w, x, -y, z],
            [y, -x, 0, row @ row],
            [*(row.clip(-1, 1) + abs(row) + row.clip(0))],
            [*v.flat[3:6], 16],
            [x + 0.5, z + 0.5, 0.5 - x, 0.5 - z],
        ]
        n = np.rint(row * 2.5).astype("int32")
        turned = n.view("uint32") << 1 | n.view("uint32") >> 31
        expected = [
            [*n],
            [*(int(x < 0) - (row < 0))],
            [*((n * 60).clip(0, 255) * 2 % 256)],
            [2, -16, any(row < 0), all(row < 0)],
            [16, 8, 7, 34],
            [*(row.view("int32") ^ turned.view("int32"))],
            [1, n[1] >> 2, 32 - (int(n[2]) % 2**32).bit_length(), 2**31 - 1 + min(int(n[3]), 0)],
            [16777218, 0, -128, -65534],
        ]
        # Mesa 22 folds saturating built-ins of constants wrongly, in anyone's kernel.
        rows = 7 if device.driver.startswith("rusticl 22.") else 8
        assert ints.tolist()[:rows] == expected[:rows]
    assert wide.numpy().tolist() == [2**40, 2**40 + 2**33]


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    folder, headers = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("headers")
    (folder / "tally.cl").write_text(GROUPS)
    (headers / "bins.h").write_text(
        '#pragma once\n#if 0\n#include "absent.h"\n#endif\n#define BINS 4'
    )
    return gh.Kernel.from_file(
        folder / "tally.cl", defines={"SUM": "float"}, include_dirs=[headers]
    )


def tally_arguments(flags=16):
    samples = np.zeros(32, np.dtype([("kind", "u1"), ("value", "f4")], align=True))
    samples["kind"], samples["value"] = np.arange(32) ** 2 % 7 % 4, np.arange(32)
    local = gh.LocalMemory(flags), gh.LocalMemory(16 * 8)
    halves = gh.asarray(np.arange(32, dtype="float16") / 4)
    return samples, [
        gh.asarray(samples.view("u1")),
        gh.zeros(4, "u4"),
        gh.empty(4, "f4"),
        *local,
        halves,
    ]


@pytest.mark.parametrize("flags", [16, 21])
def test_groups_share_local_memory_that_the_launch_sizes(device, tally, flags):
    samples, arguments = tally_arguments(flags)
    replay = gh.plan(lambda: tally(*arguments, size=(16, 2)))
    for _ in range(3):  # the later ones run from a schedule, and as a batch or a graph
        tally(*arguments, size=(16, 2))
        replay()
    with gh.checked():
        tally(*arguments, size=(16, 2))
    assert arguments[1].numpy().tolist() == [*7 * np.bincount(samples["kind"], minlength=4)]
    assert arguments[2].numpy().tolist() == [120, 30, 376, 94]


@pytest.mark.parametrize(
    ("place", "value", "error", "message"),
    [
        (0, np.zeros(32, "u1,f4")[:3], ValueError, "15 bytes, which is no whole number of Sample"),
        (2, np.zeros(4, "f4"), TypeError, "sums"),
        (3, 16, TypeError, r"flags is local memory, so it takes gh.LocalMemory"),
        (5, gh.LocalMemory(8), TypeError, "halves is no pointer to local memory"),
        (4, gh.LocalMemory(1 << 40), ValueError, "bytes of local memory"),
    ],
)
def test_arguments_are_checked(device, tally, place, value, error, message):
    _, arguments = tally_arguments()
    arguments[place] = value
    with pytest.raises(error, match=message):
        tally(*arguments, size=(16, 2))


def test_the_block_is_checked(device, tally):
    _, arguments = tally_arguments()
    with pytest.raises(ValueError, match=r"reqd_work_group_size is \(8, 2, 1\)"):
        tally(*arguments, grid=2, block=16)
    with pytest.raises(ValueError, match="does not divide"):
        tally(*arguments, size=(12, 2))


def test_a_pointer_to_vectors_takes_whole_and_aligned_ones(device):
    rest = [0] * 4, gh.empty(32, "f4"), gh.empty(32, "i4"), gh.empty(1, "i8"), (5, 6), 0
    for array, error, message in [
        (gh.zeros(5, "f4")[1:], ValueError, "a float4 must lie at a multiple of 16"),
        (gh.zeros(6, "f4"), ValueError, "no whole number of float4"),
        (gh.zeros(4, "i4"), TypeError, "expected float32"),
    ]:
        with pytest.raises(error, match=message):
            vectors(array, *rest, size=1)


def test_the_preprocessor_knows_whether_the_device_has_float64(device):
    kernel = gh.Kernel("""
    #ifdef cl_khr_fp64
    typedef double real;
    #else
    typedef float real;
    #endif
    kernel void width(global int *x) {
        x[get_global_id(0)] = sizeof(real) + get_global_size(0);
    }""")
    kernel(x := gh.zeros(260, "i4"), size=259)
    assert x.numpy().tolist() == [259 + (8 if device.capabilities.float64 else 4)] * 259 + [0]


def test_the_dialect_has_the_same_vectors(device):
    kernel = gh.Kernel("""
    #define SWAPPED(v) (v).yxwz
    HAL_KERNEL void turn(HAL_GLOBAL float4 *x, HAL_GLOBAL const float2 *z, i64 n) {
        HAL_FOR(i, n) x[i] = SWAPPED(x[i]) + (float4)(z[i], 0, 1) + make_float4(1, 0, 0, 0);
    }""")
    x = gh.asarray([[1, 2, 3, 4]], "float32")
    kernel(x, gh.asarray([10 + 20j], "complex64"), 1, size=1)
    assert x.numpy().tolist() == [[13, 21, 4, 4]]


def test_a_compilers_message_has_the_authors_line(device):
    kernel = gh.Kernel(
        "#define A \\\n 1\n\nkernel void f(global int *x) {\n*x = A;\n*x = nonesuch; }"
    )
    with pytest.raises(gh.CompileError, match=r"kernel[:(]6\b.*nonesuch"):
        kernel(gh.empty(1, "i4"), size=1)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("\nkernel void f(image2d_t a) {}", gh.UnsupportedError, "kernel:2: .*pass an array"),
        ("\n#error no N\nkernel void f() {}", ValueError, "kernel:2: #error no N"),
        ("#include <sizes.h>\nkernel void f() {}", ValueError, "kernel:1: .*include_dirs="),
        ("#pragma pack(1)\nkernel void f() {}", ValueError, "kernel:1: .*packed"),
        ("kernel void f() {} kernel void g() {}", ValueError, "kernels f, g; give name="),
    ],
)
def test_refusals_name_the_line_and_a_way_out(source, error, message):
    with pytest.raises(error, match=message):
        gh.Kernel(source)


@pytest.mark.host_only
def test_code_that_counts_on_lockstep_is_warned_of():
    with pytest.warns(gh.KernelWarning, match="kernel:4: .*lockstep"):
        gh.Kernel("""kernel void f(local volatile int *s) {
            int t = get_local_id(0);
            s[t] += s[t + 2];
            s[t] += s[t + 1];
        }""")


@pytest.mark.host_only
def test_local_memory_is_a_count_of_bytes():
    assert gh.LocalMemory(np.int64(8)) == gh.LocalMemory(8)
    with pytest.raises(ValueError, match="negative"):
        gh.LocalMemory(-1)
    with pytest.raises(TypeError, match="must be an int"):
        gh.LocalMemory(1.5)


def test_xor_assigns_in_code_and_in_a_macro():
    text = "#define FLIP(x) x^=1\nkernel void flip(global int *a) { a[0] ^= 6; FLIP(a[1]); }"
    kernel = gh.Kernel(text)
    kernel(a := gh.asarray([5, 5], "int32"), size=1)
    assert a.numpy().tolist() == [5 ^ 6, 5 ^ 1]


POWERS = """
kernel void powers(global float *out, float x, int odd) {
    out[0] = pown(x, odd);
    out[1] = rootn(x, odd);
    out[2] = ldexp(x, 200);
    vstore2(pown((float2)(x, 2 * x), (int2)(odd, 3)), 0, out + 3);
}
"""


def test_an_integer_exponent_keeps_all_its_bits():
    kernel = gh.Kernel(POWERS)
    kernel(out := gh.zeros(5, "float32"), -1.0, 2**24 + 1, size=1)
    np.testing.assert_allclose(out.numpy(), [-1, -1, -np.inf, -1, -8], rtol=1e-6)


def test_ldexp_takes_one_exponent_for_a_vector():
    text = "kernel void scale(global float *x) { vstore2(ldexp(vload2(0, x), 2), 0, x); }"
    gh.Kernel(text)(x := gh.asarray([-1, -2], "float32"), size=1)
    assert x.numpy().tolist() == [-4, -8]
