"""The general kernels of reductions, scans, products and batch norm, beside the tuned ones."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.kernels import background
from tests.support import assert_same_bits, run_python, sample


def by_each_tier(call):
    """Return the general kernels' result, having checked that the tuned ones give its bits."""
    results = []
    for mode in "general", "wait":
        with background.using(mode):
            results.append(call().numpy())
    assert_same_bits(*results)
    return results[0]


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "axis"),
    [
        *(("sum", "float32", shape, 1) for shape in [(3, 50_004), (131, 131), (1, 150_001)]),
        *(("sum", "float32", shape, 0) for shape in [(50_001, 3), (1030, 132)]),
        ("sum", "float32", (16_400, 13), 1),
        ("var", "float32", (16_400, 3), 1),
        ("var", "float32", (9000, 5), 0),
        ("argmax", "float32", (3, 50_004), 1),
        *(
            pytest.param(name, dtype, shape, 1, marks=pytest.mark.wide)
            for name, dtype in [("sum", "float64"), ("prod", "complex64"), ("argmin", "float16")]
            for shape in [(16_400, 11), (40_000, 2), (2, 900, 7)]
        ),
    ],
    ids=str,
)
def test_reductions(name, dtype, shape, axis):
    x = np.exp(sample(shape, dtype) / 8)
    on_device = gh.asarray(x)
    got = by_each_tier(lambda: getattr(gh, name)(on_device, axis=axis))
    want = getattr(np, name)(x.astype(np.promote_types(dtype, "float64")), axis=axis)
    np.testing.assert_allclose(got, want, 1e-4)


def test_the_sign_of_the_greatest_zero():
    zeros = gh.asarray(np.copysign(0, sample((70, 300), "float32")))
    for axis in 0, 1:
        assert not by_each_tier(lambda axis=axis: gh.max(zeros, axis=axis)).any()


@pytest.mark.parametrize(
    ("dtype", "rows", "depth", "columns"),
    [
        *(("float32", *sizes) for sizes in [(70, 19, 61), (40, 1100, 9), (9, 20_000, 9)]),
        *(("float32", *sizes) for sizes in [(1, 3000, 132), (16_400, 3, 1)]),
        *(
            pytest.param(dtype, 40, 1100, 9, marks=pytest.mark.wide)
            for dtype in ["float16", "complex64", "int8", "bool"]
        ),
    ],
)
def test_matrix_products(dtype, rows, depth, columns, own_kernels):
    a, b = sample((rows, depth), dtype), sample((depth, columns), dtype, seed=1)
    got = by_each_tier(lambda: gh.matmul(a, b))
    if a.dtype.kind in "fc":
        a, b = (x.astype(np.promote_types(dtype, "float64")) for x in (a, b))
        assert np.all(abs(got - a @ b) <= 4 * float(np.finfo(dtype).eps) * (abs(a) @ abs(b)))
    else:
        assert_same_bits(got, a @ b)


def test_a_product_that_underflows_is_the_same_zero():
    a = np.full((17, 8), 1e-30, "float32")
    assert not by_each_tier(lambda: gh.matmul(a, -a.T.copy())).any()


@pytest.mark.parametrize(("shape", "axis"), [((300_001,), 0), ((37, 1001), 1), ((4000, 37), 0)])
def test_running_sums(shape, axis):
    x = abs(sample(shape, "float32"))
    got = by_each_tier(lambda: gh.cumulative_sum(x, axis=axis))
    np.testing.assert_allclose(got, x.cumsum(axis, float), 1e-4)


@pytest.mark.parametrize("shape", [(9, 5, 301), (700, 6, 3), (2000, 12)], ids=str)
def test_batch_norm(shape):
    x, ones = sample(shape, "float32"), np.ones(shape[1], "float32")
    got = by_each_tier(lambda: ops.batch_norm_training(x, ones, ones).variance)
    np.testing.assert_allclose(got, x.var((0, 2)[: x.ndim - 1], float), 1e-5)


QUICK = """
import numpy as np
import gpuhal as gh
from gpuhal import ops

def results():
    for shape in (3, 5), (37, 101), (131, 132), (2001, 3):
        x = gh.asarray(np.random.default_rng(0).normal(size=shape).astype("float32"))
        yield ops.batch_norm_training(x, x[0], x[0]).variance
        for axis in 0, 1:
            yield from (gh.sum(x, axis=axis), gh.var(x, axis=axis))

first = [each.numpy().tobytes() for each in results()]
gh.finish_compiling()
assert first == [each.numpy().tobytes() for each in results()]
"""


def test_a_quick_build_gives_the_bits_of_the_optimised_one(device, tmp_path):
    env = {"GPUHAL_COMPILE": "general", "GPUHAL_CACHE_DIR": str(tmp_path)}
    done = run_python(QUICK, device=device, env=env)
    assert done.returncode == 0, done.stderr


WAITS = """
import sys
import numpy as np
import gpuhal as gh
from gpuhal import ops

def x(*shape):
    return gh.asarray(np.ones(shape, "float32"))

def call(source, n, w):
    eval(source)
    gh.device().synchronize()

with gh.profile() as first:
    call(sys.argv[1], 3, 3)
gh.finish_compiling()  # or loading the optimised build of the same kernel would count
with gh.profile() as later:
    for n, w in (1, 1), (2, 2), (40, 16), (90, 300), (2, 150_000), (17_000, 2), (17_000, 13):
        call(sys.argv[2], n, w)
for profile in first, later:
    print(sum(span.kind == "compile" and span.detail in sys.argv[3:] for span in profile.spans))
"""
EVERY_AXIS = "[gh.{}(x(n, w), axis=axis) for axis in (0, 1, None)]".format


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("gh.sum(x(n, w), axis=1)", EVERY_AXIS("sum") + "," + EVERY_AXIS("mean")),
        ("gh.min(x(n, w), axis=1)", EVERY_AXIS("min") + "," + EVERY_AXIS("max")),
        ("gh.argmin(x(n, w), axis=1)", EVERY_AXIS("argmin") + "," + EVERY_AXIS("argmax")),
        ("gh.var(x(n, w), axis=1)", EVERY_AXIS("var") + "," + EVERY_AXIS("std")),
        ("gh.cumulative_sum(x(n))", "[gh.cumulative_sum(x(n, w), axis=axis) for axis in (0, 1)]"),
        ("x(n, w) @ x(w, n)", "x(n, w) @ x(w, 7), x(7, n) @ x(n, w), x(n, w) @ x(w), x(w) @ x(w)"),
        (
            "ops.batch_norm_training(x(n, 2, w), x(2), x(2))",
            "ops.batch_norm_training(x(n, 2, w), x(2), x(2))",
        ),
    ],
    ids=["sum", "min", "argmin", "var", "cumulative_sum", "matmul", "batch_norm"],
)
def test_one_compile_serves_every_size_and_axis(first, later, device):
    """No tuned kernel is ever ready in this mode, so each load is one that would wait."""
    kernels = "reduce", "scan", "multiply", "sum_parts"
    done = run_python(
        WAITS, first, later, *kernels, device=device, env={"GPUHAL_COMPILE": "general"}
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["1", "0"]
