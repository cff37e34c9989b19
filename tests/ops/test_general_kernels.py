"""The general kernels of sorting, indexing, lists and draws, beside the tuned ones."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.kernels import background
from gpuhal.ops.indexing import keys
from tests.ops.test_sorting import awkward, check_sorts
from tests.support import Guarded, assert_same_bits, random_bits, run_python, sample


@pytest.fixture(params=["general", "wait"])
def each_tier(request):
    """Run a test on the general kernels, and again on the tuned ones."""
    with background.using(request.param):
        yield


def indices(bound, count, dtype="int64"):
    return np.random.default_rng(0).integers(-bound, bound, count).astype(dtype)


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        *(("float32", shape) for shape in [(3, 1), (40, 31), (3, 300), (33_001,)]),
        *((dtype, (5, 37)) for dtype in ["int8", "float16", "uint32", "int64", "float64"]),
    ],
    ids=str,
)
def test_both_tiers_sort_as_numpy_does(dtype, shape):
    for descending in False, True:
        check_sorts(awkward(shape, dtype), descending)


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("index", ["int32", "int64"])
@pytest.mark.parametrize(("shape", "axis"), [((50,), 0), ((50, 4), 0), ((3, 50, 5), 1)], ids=str)
def test_both_tiers_gather_and_report_a_bad_index(shape, axis, index):
    host, chosen = random_bits(shape, "float32"), indices(50, 1100, index)
    want = host.take(chosen, axis)
    chosen[700], want[(slice(None),) * axis + (700,)] = -51, 0
    out = Guarded(np.ones_like(want))
    ops.gather(host, chosen, axis=axis, out=out.array)
    with pytest.raises(IndexError, match="index -51 is out"):
        out.array.numpy()
    assert_same_bits(out.array, want)
    out.check()


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize(
    ("dtype", "shape", "count"),
    [
        ("float32", (300,), 17_000),
        ("float32", (70, 8), 200),
        ("float16", (70, 3), 200),
        ("int32", (30,), 17_000),
    ],
    ids=str,
)
def test_both_tiers_scatter_as_add_at_does(dtype, shape, count):
    base, chosen = sample((2 * shape[0], *shape[1:]), dtype), indices(shape[0], count)
    updates, ref = sample((count, *shape[1:]), dtype, 1), gh.asarray(base)
    sums = base[::-2].astype("float32" if dtype == "float16" else dtype)
    np.add.at(sums, chosen, updates)
    base[::-2] = sums
    ops.scatter(ref[::-2], chosen, updates, op="add")
    assert_same_bits(ref, base)
    chosen[-1] = 2**32
    with pytest.raises(IndexError, match=f"index {2**32} is out"):
        ops.scatter(ref[::-2], chosen, updates, op="add").numpy()
    assert_same_bits(ref, base)


@pytest.mark.parametrize("op", ["update", "add", "div"])
def test_general_kernels_read_keys_of_64_bits(op, monkeypatch):
    monkeypatch.setattr(keys, "_LONGEST_NARROW", 0)
    want, tuples = np.full((6, 7), 2**20, "int32"), indices(6, (90, 2))
    with background.using("general"):
        ref = ops.scatter_nd(gh.asarray(want), tuples, 1 + np.arange(90, dtype="int32") % 3, op=op)
        taken = ops.gather_nd(ref, tuples)
    for k, place in enumerate(map(tuple, tuples)):
        old, update = want[place], 1 + k % 3
        want[place] = {"update": update, "add": old + update, "div": old // update}[op]
    assert_same_bits(ref, want)
    assert_same_bits(taken, want[tuple(tuples.T)])


@pytest.mark.usefixtures("each_tier")
def test_both_tiers_stack_a_list():
    host, order, items = random_bits((5, 8), "float32"), [3, 1, 2, 0, 4], ops.TensorList("float32")
    items.scatter(order, host)
    assert_same_bits(items.stack(), host[np.argsort(order)])


WAITS = """
import sys
import numpy as np
import gpuhal as gh
from gpuhal import ops

def x(*shape, dtype="float32"):
    return gh.asarray(np.random.default_rng(0).normal(0, 99, shape).astype(dtype))

def at(count, bound):
    return gh.asarray(np.arange(count) * 7 % bound)

def stack(n, w):
    items = ops.TensorList("float32")
    items.scatter(np.arange(min(n, 99))[::-1], x(min(n, 99), w))
    items.stack()

def call(n, w):
    eval(sys.argv[1])
    gh.device().synchronize()

with gh.profile() as first:
    call(3, 3)
with gh.profile() as later:
    for n, w in (1, 1), (2, 2), (5, 4), (40, 16), (3, 300), (2, 9000), (33_000, 1), (17_000, 2):
        call(n, w)
for profile in first, later:
    print([span.detail for span in profile.spans if span.kind == "compile"])
"""


@pytest.mark.parametrize(
    "call",
    [
        "gh.sort(x(n, w)), gh.argsort(x(w, n))",
        "gh.unique_values(x(n, w))",
        "gh.searchsorted(x(n - 1), x(w)), gh.isin(x(w), x(n))",
        "ops.gather(x(9, w), at(n, 9))",
        "ops.scatter(x(9, w), at(n, 9), x(n, w), op='add')",
        "ops.scatter(x(9, w), at(n, 9), x(n, w), op='add', deterministic=False)",
        "ops.scatter(x(90, w, dtype='f2'), at(n, 9), x(n, w, dtype='f2'), op='add')",
        "x(n, w)[gh.asarray(np.ones((n, w), bool))]",
        "stack(1, w), stack(n, w)",
        "gh.random.Generator(n).normal((n, w), n, w), gh.random.Generator(w).integers(n, -n, w**4)",
    ],
)
def test_no_other_size_or_width_waits_for_a_compile(call, device):
    """No tuned kernel is ever ready in this mode, so each load is one that would wait."""
    done = run_python(WAITS, call, device=device, env={"GPUHAL_COMPILE": "general"})
    assert done.returncode == 0, done.stderr
    first, later = done.stdout.splitlines()
    assert first != "[]"
    assert later == "[]"


QUICK = """
import sys
import numpy as np
import gpuhal as gh

draws = gh.random.Generator(7)
x = draws.normal((67, 45), 1, 2, dtype="float32")
kept, changed = x.T[x.T > 1], gh.zeros_like(x)
changed.T[x.T > 1] = kept
results = [x, kept, changed, *gh.nonzero(x > 1), gh.sort(x, axis=0), gh.argsort(kept)]
results += [draws.uniform(999, dtype="float16"), draws.integers(999, -5, 2**40)]
results += [draws.truncated_normal(999, dtype="float32")]
np.savez(sys.argv[1], *(each.numpy() for each in results))
"""


def test_quick_builds_have_the_bits_of_optimised_ones(device, tmp_path):
    if not device.capabilities.cpu_shape:
        pytest.skip("only a CPU has quick builds")
    for mode, cache in ("general", {"GPUHAL_CACHE_DIR": str(tmp_path / "empty")}), ("wait", {}):
        done = run_python(
            QUICK, tmp_path / mode, device=device, env={"GPUHAL_COMPILE": mode} | cache
        )
        assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "general.npz") as quick, np.load(tmp_path / "wait.npz") as optimised:
        for name in optimised:
            assert_same_bits(quick[name], optimised[name])
