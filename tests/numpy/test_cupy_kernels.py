"""CuPy's ways of writing a kernel. NumPy is the oracle."""

import pickle

import numpy as np
import pytest

import gpuhal as gh
import gpuhal.numpy as cp
from tests.support import assert_equal

SOURCE = """
#include <gain.h>
struct Params { float a; int b; };
extern "C" __global__ void flip(float *x, Params p, float2 shift, int n) {
    extern __shared__ float row[];
    row[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = row[n - 1 - threadIdx.x] * GAIN + p.a * p.b + shift.y + ON;
}
template <typename T> __global__ void count(T *x) { x[blockIdx.y * 2 + threadIdx.x] = blockIdx.y; }
"""


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    (folder / "gain.h").write_text("#define GAIN (2 * HALF)")
    return f"-I{folder}", "-D", "HALF=5", "-DON", "--std=c++14", "--use_fast_math"


def test_a_raw_kernel_takes_cupys_options_and_arguments(options):
    flip = pickle.loads(pickle.dumps(cp.RawKernel(SOURCE, "flip", options)))
    x, stream = cp.arange(4, dtype="float32"), cp.cuda.Stream()
    params = np.array([(2, 3)], [("a", "f4"), ("b", "i4")])
    shift = np.float32([0, 100]).view([("x", "f4"), ("y", "f4")])
    flip((1,), (4,), (x, params, shift, np.int32([4])), shared_mem=16, stream=stream)
    assert x.tolist() == [137, 127, 117, 107]
    with pytest.raises(TypeError, match="x: expected float32, got an array of int32"):
        flip((1,), (4,), (cp.zeros(4, "int32"), params, shift, 4), shared_mem=16)
    with pytest.raises(TypeError, match="args must be a tuple"):
        flip((1,), (4,), x)


def test_a_module_gives_its_kernels_by_name(options):
    module = cp.RawModule(code=SOURCE, options=options, name_expressions=["count<short>"])
    count = pickle.loads(pickle.dumps(module)).get_function("count<short>")
    count((1, 2), (2,), (x := cp.zeros(4, "int16"),), shared_mem=64)
    assert x.tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="flip, count"):
        module.get_function("flop")


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: cp.RawKernel("", "f", ("--pre-include=a.h",)), "pre-include"),
        (lambda: cp.RawKernel("", "f", enable_cooperative_groups=True), "a second kernel"),
        (lambda: cp.RawKernel("", "f", translate_cucomplex=True), "float2"),
        (
            lambda: cp.RawKernel(
                "#include <cupy/complex.cuh>\n__global__ void f(complex<float> *x) {}", "f"
            ).compile(),
            "kernel:2: .*float2",
        ),
        (lambda: cp.RawModule(path="a.cubin"), "code="),
        (lambda: cp.RawModule(code="").get_global("table"), "a parameter"),
    ],
)
def test_what_only_cuda_has_is_refused(use, message):
    with pytest.raises(gh.UnsupportedError, match=message):
        use()


gap = cp.ElementwiseKernel(
    "T x, T y", "T z", "z = square(x - y)", preamble="__device__ T square(T v) { return v * v; }"
)


def test_elementwise_arguments_broadcast_and_outputs_may_have_any_strides():
    x, y = np.arange(600, dtype="float32").reshape(200, 3), np.float32([5, 1, 2])
    assert_equal(pickle.loads(pickle.dumps(gap))(cp.asarray(x)[::-1], y), (x[::-1] - y) ** 2)
    out = cp.zeros((3, 200), "float32")
    assert gap(cp.asarray(x), y[:, None].T, view := out.T) is view
    assert_equal(out, ((x - y) ** 2).T)
    shifted = cp.asarray(x.ravel())
    gap(shifted[:-1], shifted[1:], shifted[1:])
    assert shifted.tolist() == [0] + [1] * 599
    assert gap(cp.zeros((0, 3), "float32"), y).shape == (0, 3)


def test_a_number_takes_the_arrays_type():
    x = cp.arange(3, dtype="int8")
    assert_equal(gap(x, 4), np.int8([16, 9, 4]))
    assert_equal(gap(x, cp.asarray(4, "int8")), np.int8([16, 9, 4]))
    with pytest.raises(TypeError, match="y"):
        gap(x, 0.5)


def test_raw_arrays_are_indexed_by_the_code():
    kernel = cp.ElementwiseKernel(
        "raw T table, uint8 step",
        "T y, bool x, raw int32 total",
        """
        const float2 pair = make_float2(1, 2);
        y += table[(_ind.size() - 1 - i) % table.size()] * pair.y + first;
        x = i & 2;
        if (i == 1) continue;
        atomicAdd(&total[0], STEPS * step)  // no semicolon""",
        "mixed",
        options=("-DSTEPS=2",),
        loop_prep="const T first = table[0]",
    )
    outputs = cp.ones(4, "float32"), cp.zeros(4, "bool"), cp.zeros(1, "int32")
    y, x, total = kernel(cp.arange(6, dtype="float32")[1::2], 5, *outputs, block_size=3)
    assert (y.tolist(), x.tolist(), total.item()) == ([4, 12, 8, 4], [0, 0, 1, 1], 30)


def test_size_is_for_a_call_with_only_raw_arrays():
    ramp = cp.ElementwiseKernel("float32 step", "float32 y", "y = i * step", return_tuple=True)
    assert [each.tolist() for each in ramp(0.5, size=3)] == [[0, 0.5, 1]]
    for arguments, size in ((0.5,), None), ((cp.ones(3, "float32"),), 3):
        with pytest.raises(ValueError, match="give size= if"):
            ramp(*arguments, size=size)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        ("gap(ones, ones.astype('i4'))", TypeError, "expected int32, got an array of float32"),
        ("gap(ones, ones, ones[:1])", ValueError, r"z: expected shape \(2,\)"),
        ("gap(ones, ones, np.ones(2, 'f4'))", TypeError, "must be a gh.Array"),
        ("gap(ones)", TypeError, "expected 2 arguments, or 3"),
        ("gap(ones.astype('c8'), 1)", gh.UnsupportedError, "complex64.*gh.kernel"),
        ("cp.ElementwiseKernel('T x', 'U y', '')(ones)", TypeError, "type U; pass the outputs"),
        ("cp.ElementwiseKernel('T i', 'T y', '')", ValueError, "other than i"),
        ("cp.ElementwiseKernel('T', 'T y', '')", ValueError, "such as 'raw T x', got 'T'"),
    ],
)
def test_bad_elementwise_calls_are_refused(use, error, message):
    with pytest.raises(error, match=message):
        eval(use, globals(), {"ones": cp.ones(2, "float32")})
