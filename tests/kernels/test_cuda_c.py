"""Kernels in CUDA C, unchanged. Each packs many features, and NumPy is the oracle."""

import pickle

import numpy as np
import pytest

import gpuhal as gh
from tests.support import require_groups_of

PLAIN = """
#include <cuda_runtime.h>
#include <vector>
namespace geometry {
enum Mode { KEEP, NEGATE };
struct Scale { float gain; int offset; };
constexpr int TILE = 4;
__constant__ float WEIGHTS[TILE] = {1, 2, 3, 4};
__device__ __forceinline__ float total(const float *p, int n) {
    float sum = 0;
    for (const float *end = p + n; p < end; ++p) sum += *p;
    return sum;
}
__device__ float *row(float *base, int k) { return base + k * 8; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
}
using namespace geometry;

extern "C" __global__ void __launch_bounds__(64)
mixed(const float3 *__restrict__ points, float *out, unsigned long *bits, bool *flags, Scale scale,
      Mode mode, size_t count) {
    __shared__ float local[TILE];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float own[2] = {1.5f, float(i)}, *mine = own, *o;
    o = row(out, i);
    local[threadIdx.x] = points[i].y;
    __syncthreads();
    o[0] = total(local, TILE);
    o[1] = total(mine, 2) + geometry::total(WEIGHTS, TILE);
    o[2] = total(reinterpret_cast<const float *>(points) + 3 * i, 3);
    o[3] = dot(points[i], make_float3(1, 0, 2));
    o[4] = (mode == NEGATE ? -scale.gain : scale.gain) + scale.offset;
    o[5] = max(i, 2u) + min(0.5f, 2.0) + sqrtf(16) + abs(-i) + pow(2.0f, i % 2);
    o[6] = __float2int_rn(i + 0.5f) + __popc(i) + __saturatef(i - 1.5f);
    o[7] = sizeof(float3) + sizeof(long);
    unsigned by = count - i;
    bits[2 * i] = ((1u << by) - 1) + (1ul << 40);
    bits[2 * i + 1] = static_cast<long>(-8 >> by++);
#define CHECKED true
#if CHECKED and INT_MAX > 40000 and not (INT_MIN + INT_MAX + 1) and __CUDACC_VER_MAJOR__ >= 9
    flags[i] = 0.25f * (i & 2) ? 2 : 0;
#endif
}

void launch(std::vector<float> &host) { mixed<<<1, 4>>>(nullptr, host.data()); }
"""

WARPS = """
__device__ float warp_sum(float x) {
    for (int step = warpSize / 2; step > 0; step /= 2) x += __shfl_down_sync(0xffffffff, x, step);
    return x;
}
__device__ float block_sum(float x) {
    const int warps = 2;
    static __shared__ float parts[warps];
    x = warp_sum(x);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
    __syncthreads();
    return parts[0] + parts[1];
}
extern __shared__ int staged[];
__device__ int mirrored() { return staged[blockDim.x - 1 - threadIdx.x]; }

template <typename T, unsigned BIAS = 0>
__global__ void sums(const T *x, float *total, unsigned *out) {
    const unsigned t = threadIdx.x;
    staged[t] = x[t];
    const float sum = block_sum(x[t]);
    if (t < 2) atomicAdd(total, sum + BIAS + (BIAS - 6 < 1));
    out[t] = mirrored();
    out[64 + t] = __ballot_sync(~0u, x[t] % 3 == 0);
    out[128 + t] = __shfl_sync(~0u, x[t], 1, 8) + 1000 * __any_sync(~0u, t == 40);
}
"""

plain = pickle.loads(pickle.dumps(gh.Kernel(PLAIN)))
WAYS = {
    "directly": lambda launch: launch(),
    "in a plan": lambda launch: gh.plan(launch)(),
    "checked": lambda launch: gh.checked()(launch)(),
}


@pytest.mark.parametrize("way", WAYS)
def test_plain_cuda_keeps_its_meaning(device, way):
    points = np.arange(24, dtype="float32").reshape(8, 3)
    out, bits, flags = gh.empty((8, 8), "f4"), gh.empty((8, 2), "u8"), gh.empty(8, "bool")
    scale = np.array((0.5, 3), [("gain", "f4"), ("offset", "i4")])
    on_device = gh.asarray(points)
    WAYS[way](lambda: plain(on_device, out, bits, flags, scale, 1, 34, grid=2, block=4))

    i = np.arange(8)
    expected = [
        points[:, 1].reshape(2, 4).sum(1).repeat(4),
        11.5 + i,
        points.sum(1),
        points @ [1, 0, 2],
        np.full(8, 2.5),
        np.maximum(i, 2) + 4.5 + i + 2 ** (i % 2),
        np.rint(i + 0.5) + np.bitwise_count(i) + (i - 1.5).clip(0, 1),
        np.full(8, 20),
    ]
    np.testing.assert_array_equal(out.numpy().T, expected)
    masks = [[2 ** min(34 - k, 32) - 1 + 2**40, 2**64 - 1] for k in range(8)]
    assert bits.numpy().tolist() == masks
    assert flags.numpy().view("u1").tolist() == [0, 0, 1, 1] * 2


def test_a_warp_has_32_lanes_and_the_launch_sizes_extern_shared(device):
    require_groups_of(64)
    kernel = pickle.loads(pickle.dumps(gh.Kernel(WARPS, name="sums<int, 5>")))
    x, total, out = np.arange(64, dtype="i4") ** 2 % 101, gh.zeros(1, "f4"), gh.empty((3, 64), "u4")
    kernel(x, gh.LocalMemory(256), total, out, size=64, block=64)
    assert total.numpy() == 2 * (x.sum() + 5)
    assert out.numpy().tolist() == [
        [*x[::-1]],
        [*np.packbits(x % 3 == 0, bitorder="little").view("<u4").repeat(32)],
        [*(x[1::8].repeat(8) + np.repeat([0, 1000], 32))],
    ]
    with pytest.raises(TypeError, match=r"give one gh\.LocalMemory"):
        kernel(x, total, out, grid=1, block=64)
    with pytest.raises(TypeError, match="give block="):
        kernel(x, total, out, gh.LocalMemory(256), size=64)


def test_cpp_runs_where_the_compiler_has_it(device):
    kernel = gh.Kernel("""
    template <class T> __device__ void twice(T &x) { x += x; }
    template <class T> __device__ int extra(T) { return 0; }
    template <> __device__ int extra<int>(int) { return 10; }
    template <class T> struct Traits { static const int bias = 0; };
    template <> struct Traits<int> { static const int bias = 100; };
    __global__ void f(int *x) { twice(*x); *x += extra(1) + Traits<int>::bias; }""")
    x = gh.asarray([4], "int32")
    if device.platform == "opencl":
        with pytest.raises(gh.UnsupportedError, match=r"kernel:2: this is C\+\+.*plain functions"):
            kernel(x, size=1)
    else:
        kernel(x, size=1)
        assert x.numpy() == 118


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if (t < 32)\n*x = __shfl_xor_sync(~0u, t, 1);", "outside the condition"),
        ("if (t >= *x) return;\n*x = vote(t);", "outside the condition"),
        ("for (int i = t; i < 99; i += 64)\n*x = vote(i);", "outside the condition"),
        ("int n = 0; if (t) n = 2;\nwhile (n--) *x = vote(1);", "outside the condition"),
        ("for (;;) { if (x[t]) break;\nvote(1); }", "outside the condition"),
        ("\n*x = t && vote(1);", "outside the condition"),
        ("volatile int *v = x; v[t] += v[t + 2];\nv[t] += v[t + 1];", "lockstep"),
        ("volatile int *v = x;\nfor (int k = 16; k; k /= 2) v[t] += v[t + k];", "lockstep"),
        ("if (t >= *x) return;\n__syncthreads();", "may have returned before this barrier"),
        ('\nasm("exit;");', "inline PTX"),
        ("\nint &y = *x;", r"this is C\+\+"),
    ],
)
def test_what_opencl_would_get_wrong_is_refused_there(body, message):
    kernel = gh.Kernel(
        "__device__ int vote(int truth) { return __any_sync(~0u, truth); }\n"
        f"__global__ void f(int *x) {{ int t = threadIdx.x; {body} }}"
    )
    x = gh.empty(64, "int32", device="cpu")
    with pytest.raises(gh.UnsupportedError, match=f"kernel:3: .*{message}"):
        kernel(x, grid=1, block=64)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n__global__ void f(float *x) { *x = tex2D(t, 0, 0); }", "textures.*pass an array"),
        ("\n__constant__ int k[2];\n__global__ void f(int *x) { *x = k[0]; }", "a parameter"),
        ("\n__device__ int n = 0;\n__global__ void f() { atomicAdd(&n, 1); }", "a parameter"),
        ("\ntemplate <class T> __global__ void f(T *x) {}", "name='f<T>'"),
        ("\n__global__ void f(int *x) {}\n__global__ void f(float *x) {}", "a name of its own"),
        (
            "template <class T> __global__ void f() {}\ntemplate <> __global__ void f<int>() {}",
            "a name of its own",
        ),
        (
            "namespace a { __device__ int g(float) { return 1; } }\n"
            "namespace b { __device__ int g(int) { return 2; } }\n"
            "__global__ void f(int *x) { *x = a::g(1); }",
            "two namespaces have `g`",
        ),
        ("namespace a { const int N = 1; }\n__global__ void f() { int N = a::N; }", "rename one"),
    ],
)
def test_what_no_platform_gets_is_refused_at_once(source, message):
    with pytest.raises(gh.UnsupportedError, match=f"kernel:2: .*{message}"):
        gh.Kernel(source)


def test_an_overrun_is_named(device):
    kernel = gh.Kernel("__global__ void fill(float2 *y) { y[threadIdx.x] = make_float2(1, 2); }")
    with pytest.raises(IndexError, match=r"fill wrote past the end of y, at y\[4\]"), gh.checked():
        kernel(gh.zeros(4, "f4"), grid=1, block=3)


def test_a_shift_evaluates_a_count_that_assigns_once():
    symbols = "*", "/", "%", "&", "|", "^", "<<", ">>"
    lines = (f"n = 5; *out++ = 1 << (n {each}= 2); *out++ = n;" for each in symbols)
    kernel = gh.Kernel(f"__global__ void shifts(int *out) {{ int n; {' '.join(lines)} }}")
    kernel(out := gh.zeros((len(symbols), 2), "int32"), grid=1, block=1)
    counts = 5 * 2, 5 // 2, 5 % 2, 5 & 2, 5 | 2, 5 ^ 2, 5 << 2, 5 >> 2
    assert out.numpy().tolist() == [[1 << n, n] for n in counts]
