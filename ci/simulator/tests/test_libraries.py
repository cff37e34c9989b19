"""The vendors' math libraries: what gpuhal does about their faults, and what the doubles catch."""

from dataclasses import replace

import cupy
import numpy as np
import pytest
from cupy_backends.cuda.libs import cublas, cusolver

import gpuhal as gh
from ci.simulator import control
from gpuhal.cli import reports
from gpuhal.dispatch import vendor_libraries
from gpuhal.platforms import cupy_session, cupy_solver
from gpuhal.platforms.cupy_libraries import _Routine
from gpuhal.runtime.device import context_of
from tests.matrices import positive_definite
from tests.platforms.libraries import test_factorisations as conformance
from tests.platforms.libraries.conftest import solve  # noqa: F401
from tests.support import assert_equal, sample

SINGLE = np.dtype("float32")
SOLVED = [name for name in vendor_libraries.PROBLEMS if name != "eig"]


@pytest.fixture
def untried(monkeypatch):
    monkeypatch.setattr(vendor_libraries, "_found", {})


def whole(size):
    return (sample((size, size), "int8") // 16).astype(SINGLE)


def transformed(x):
    y = gh.empty(x.shape, x.dtype, x.device)
    assert vendor_libraries.try_call("fft", [y._view], [x._view], (1,), False, 1.0)
    return y


@pytest.mark.parametrize("problem", SOLVED)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_trial_catches_a_library_that_does_nothing(device, untried, monkeypatch, problem, dtype):
    monkeypatch.setattr(_Routine, "__call__", lambda *_: None)
    with pytest.warns(RuntimeWarning, match=f"failed a trial of {problem} in {dtype}"):
        assert not vendor_libraries.usable(context_of(device), problem, np.dtype(dtype))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda gemm: lambda *given: gemm(*given[:5], given[5] - 1, *given[6:]), "off by"),
        (lambda gemm: lambda handle, *rest: gemm(handle + 1000, *rest), "BLAS: "),
        (lambda gemm: lambda handle: None, "TypeError"),
    ],
    ids=["wrong", "refused", "changed"],
)
def test_our_kernel_serves_where_a_library_fails(device, untried, monkeypatch, fault, cause):
    monkeypatch.setattr(cublas, "sgemm", fault(cublas.sgemm))
    with pytest.warns(RuntimeWarning, match=cause):
        assert gh.support("matmul", "float32").library is None
    (listed,) = (each for each in reports.libraries(device) if each["problems"] == ["product"])
    assert cause in listed["missing"]
    host = whole(103)
    with gh.profile() as measured:
        assert_equal(gh.asarray(host) @ host, host @ host)
    assert "library" not in [span.kind for span in measured.spans]


def test_a_trial_that_runs_out_of_memory_is_made_again(device, untried):
    with control.failing("allocation"), pytest.raises(gh.OutOfMemoryError):
        gh.support("matmul", "float32")
    assert gh.support("matmul", "float32").library in ("cuBLAS", "hipBLAS")


def test_a_call_works_on_a_device_that_is_not_current_and_keeps_cupys_stream(driver, second_device):
    host, before = whole(102), cupy.cuda.get_current_stream()
    theirs = driver.sharing.native_stream(driver.create_stream()).use()
    try:
        for device in gh.device(), second_device:
            x = gh.asarray(host, device=device)
            with gh.profile() as measured:
                assert_equal(x @ x, host @ host)
            assert "library" in [span.kind for span in measured.spans]
            assert cupy.cuda.get_current_stream() is theirs
    finally:
        before.use()


def test_plans_and_handles_are_bounded_and_outlive_their_work():
    host = whole(102)
    x, results = gh.asarray(host), []
    lines = [sample((2, n), "complex128") for n in range(2, cupy_session._MOST_PLANS + 10)]
    spectra = [transformed(gh.asarray(line)) for line in lines]
    held = control.library_handles()
    spectra += [transformed(gh.asarray(line[:1])) for line in lines]
    assert control.library_handles() == held
    streams = [gh.Stream() for _ in range(cupy_session._MOST_HANDLES + 3)]
    for stream in streams:
        with stream:
            results.append(x @ x)
    assert control.library_handles() <= held + cupy_session._MOST_HANDLES
    for result in results:
        assert_equal(result, host @ host)
    for spectrum, line in zip(spectra, lines + [line[:1] for line in lines], strict=True):
        np.testing.assert_allclose(spectrum.numpy(), np.fft.fft(line), atol=1e-12)


def test_a_plan_runs_graphs_between_calls_that_have_workspaces():
    def step(x):
        for _ in range(2):
            for _ in range(5):
                x = gh.cumulative_sum(x, axis=0)
            x = transformed(x)
        return x

    def on_host(x):
        for _ in range(2):
            for _ in range(5):
                x = np.cumsum(x, axis=0)
            x = np.fft.fft(x)
        return x

    plan = gh.plan(step, gh.empty((3, 6), "complex128"))
    hosts = [sample((3, 6), "complex128", seed) for seed in range(4)]
    before = control.graphs().launched
    results = [plan(gh.asarray(host)) for host in hosts]
    assert control.graphs().launched >= before + len(hosts)
    for result, host in zip(results, hosts, strict=True):
        np.testing.assert_allclose(result.numpy(), on_host(host), rtol=1e-12)


def test_a_batch_is_split_among_calls(solve, monkeypatch):  # noqa: F811
    monkeypatch.setattr(cupy_solver, "_MOST_IN_A_CALL", 4)
    conformance.test_cholesky(solve, "float32", 9, 4)
    conformance.test_solve(solve, "float32", 9, 4, 2)
    conformance.test_eigh(solve, "complex64", 9, 4)
    monkeypatch.setattr(cupy_solver, "_LARGEST_BATCHED", 3)
    conformance.test_cholesky_fails_only_where_a_matrix_is_not_positive_definite(solve, 4)
    conformance.test_lu_factorises_a_singular_matrix(solve, 4)
    conformance.test_solve_fails_only_where_a_matrix_is_singular(solve, 4)


def test_a_short_leading_dimension_is_caught(solve, monkeypatch):  # noqa: F811
    potrf = cusolver.spotrf
    monkeypatch.setattr(cusolver, "spotrf", lambda *x: potrf(*x[:4], x[4] - 1, *x[5:]))
    with pytest.raises(gh.DeviceError, match="SOLVER"):
        solve("cholesky", [positive_definite((1, 4, 4), SINGLE), np.zeros(1, "int32")], [])


@pytest.mark.parametrize("problem", ["eigh", "fft"])
def test_a_short_workspace_is_caught(device, solve, driver, monkeypatch, problem):  # noqa: F811
    prepare = driver.libraries.prepare
    monkeypatch.setattr(driver.libraries, "prepare", lambda x: replace(prepare(x), workspace=8))
    x = sample((1, 6, 6), "complex64")
    arguments = {
        "eigh": ([x, np.zeros((1, 6), SINGLE), np.zeros(1, "int32")], [], True),
        "fft": ([x], [x], (2,), False, 1.0),
    }
    with pytest.raises(gh.DeviceError, match="allocation"):
        solve(problem, *arguments[problem])
