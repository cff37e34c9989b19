"""A library's call is a step like any other: ordered, scheduled, planned, profiled and declared."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli import reports
from gpuhal.engines.matmul import library as rule
from tests.slow_work import slow_fill
from tests.support import Guarded, assert_equal, run_python, sample


@pytest.fixture(autouse=True)
def _small_products_go_to_the_library(monkeypatch):
    monkeypatch.setattr(rule, "_LEAST_ON_CPU", (0, 0))
    monkeypatch.setattr(rule, "_LEAST_ON_GPU", (0, 0))


@pytest.fixture
def library():
    """The name of the device's BLAS. If it has none, these tests show that nothing else changes."""
    return gh.support("matmul", "float32").library


def whole(*shape, seed=0):
    """Small whole numbers, whose products are exact in any order."""
    return (sample(shape, "int8", seed) // 16).astype("float32")


def by_library(measured):
    return [span for span in measured.spans if span.kind == "library"]


def test_support_and_the_profile_name_the_library_unless_it_is_off(library):
    host = whole(11, 13)
    x = gh.asarray(host)
    for mode in "auto", "auto", "off", "off", "auto":
        with gh.libraries(mode), gh.profile() as measured:
            assert_equal(x @ x.T, host @ host.T)
            assert gh.support("matmul", "float32").library == (library if mode == "auto" else None)
        expected = [("matmul", library)] if library and mode == "auto" else []
        assert [(span.op, span.detail) for span in by_library(measured)] == expected
        assert (f"by {library}" in measured.table()) == bool(expected)
    assert gh.support("matmul", "int32").library is gh.support("add", "float32").library is None
    with gh.emulation("force"):
        assert gh.support("matmul", "float32").library is None


def test_the_reports_name_the_library(library, device):
    assert reports.ops(device)["ops"]["matmul"]["float32"]["library"] == library
    listed = {each["name"]: each for each in reports.libraries(device) if not each["missing"]}
    assert [name for name in listed if "product" in listed[name]["problems"]] == [library] * bool(
        library
    )


def test_the_rule_of_shape_keeps_small_products(monkeypatch):
    monkeypatch.undo()
    x = gh.asarray(whole(12, 14))
    with gh.profile() as measured:
        x @ x.T
    assert not by_library(measured)


@pytest.mark.parametrize(
    "arranged",
    [
        lambda x: x,
        lambda x: x.mT,
        lambda x: x[:, :, ::-1],
        lambda x: x[::-1, :, 1:, 1:],
        lambda x: x[..., ::2, ::2],
        lambda x: x[:, :1],
        lambda x: x[0, 0],
        lambda x: x[:, 1:],
        lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    ],
)
def test_operands_of_any_layout(arranged, library):
    hosts = whole(2, 3, 14, 14), whole(2, 3, 14, 14, seed=1)
    (a, b), want = (arranged(gh.asarray(x)) for x in hosts), np.matmul(*map(arranged, hosts))
    out = Guarded(np.zeros_like(want))
    with gh.profile() as measured:
        gh.matmul(a, b, out=out.array)
    assert_equal(out.array, want)
    out.check()
    assert bool(by_library(measured)) == bool(library)


def test_a_call_follows_other_streams_and_leaves_pending_work_its_inputs():
    counts = gh.zeros((9, 9), "int32")
    x, out = counts.view("float32"), gh.ones((9, 9), "float32")
    gh.matmul(x, x, out=gh.empty_like(x))
    before = out + 1
    with gh.Stream():
        slow_fill(counts, int(np.float32(2).view("int32")))
    gh.matmul(x, x, out=out)
    assert (before.tolist(), out.tolist()) == ([[2] * 9] * 9, [[36] * 9] * 9)


def test_a_call_leaves_an_error_for_the_next_wait():
    x = gh.asarray(whole(9, 10))
    ops.gather(x, gh.asarray([9]))
    product = x @ x.T
    with pytest.raises(IndexError, match="gather: index 9"):
        product.numpy()
    assert_equal(product, whole(9, 10) @ whole(9, 10).T)


def test_a_plan_replays_calls_between_its_kernels(library):
    def step(x):
        for _ in range(2):
            x = (weights @ x) % 5
            for _ in range(5):
                x = gh.cumulative_sum(x, axis=0) % 3
        return x

    def on_host(x):
        for _ in range(2):
            x = (whole(9, 9) @ x) % 5
            for _ in range(5):
                x = np.cumsum(x, axis=0) % 3
        return x

    weights = gh.asarray(whole(9, 9))
    plan = gh.plan(step, gh.empty((9, 6), "float32"))
    assert sum(thunk.kind == "library" for thunk in plan.thunks) == 2 * bool(library)
    hosts = [whole(9, 6, seed=seed) for seed in range(4)]
    with gh.libraries("off"):
        results = [plan(gh.asarray(host)) for host in hosts]
    for result, host in zip(results, hosts, strict=True):
        assert_equal(result, on_host(host))


@pytest.mark.threads
def test_threads_call_at_once(device):
    def work(seed):
        host = whole(10, 12, seed=seed)
        with gh.Stream(device):
            x = gh.asarray(host)
            for _ in range(10):
                assert_equal(x @ x.T, host @ host.T)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_bad_mode_is_refused():
    with pytest.raises(ValueError, match="libraries: mode must be one of"):
        gh.libraries("on")


@pytest.mark.host_only
def test_the_variable_sets_the_default():
    program = "import gpuhal as gh; print(gh.support('matmul', 'float32', 'cpu').library)"
    assert run_python(program, env={"GPUHAL_LIBRARIES": "off"}).stdout == "None\n"
