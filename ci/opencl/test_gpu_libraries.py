"""CLBlast and VkFFT behind the ops. These tests need `-p ci.opencl.gpu_libraries`."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.platforms.opencl.gpu import blas
from tests.support import assert_equal, sample


@pytest.fixture(autouse=True)
def device(gpuhal_device):
    return gpuhal_device


def used(steps):
    return {step.detail for step in steps if step.kind == "library"}


def test_clblast_multiplies_large_matrices():
    host = (sample((132, 132), "int8") // 16).astype("float32")
    x = gh.asarray(host)
    with gh.profile() as measured:
        assert_equal(x[1:] @ x.T, host[1:] @ host.T)
    assert used(measured.spans) == {"CLBlast"}


def test_clblast_reaches_an_operand_that_starts_past_its_indices(monkeypatch):
    monkeypatch.setattr(blas, "MOST_ELEMENTS", 2 * 131**2)
    host = (sample((4, 131, 131), "int8") // 16).astype("float32")
    x = gh.asarray(host)
    with gh.profile() as measured:
        assert_equal(x[3] @ x[2], host[3] @ host[2])
    assert used(measured.spans) == {"CLBlast"}


def test_a_plan_replays_vkfft():
    plan = gh.plan(lambda x: gh.fft.irfft(gh.fft.rfft(x) * 2), gh.empty((3, 60), "float32"))
    assert used(plan.thunks) == {"VkFFT"}
    for seed in range(2):
        host = sample((3, 60), "float32", seed)
        np.testing.assert_allclose(plan(gh.asarray(host)).numpy(), 2 * host, atol=1e-5)


def test_streams_take_turns_with_the_scratch_of_a_long_transform():
    hosts, results = [sample(2**18, "complex64", seed) for seed in range(3)], []
    for x in [gh.asarray(host) for host in hosts]:
        with gh.Stream():
            results.append(gh.fft.fft(x))
    for result, host in zip(results, hosts, strict=True):
        want = np.fft.fft(host.astype("complex128"))
        assert np.linalg.norm(result.numpy() - want) <= 1e-6 * np.linalg.norm(want)


def test_a_prime_length():
    spectrum = gh.fft.fft(gh.ones(65537, "complex128")).numpy()
    spectrum[0] -= 65537
    assert abs(spectrum).max() <= 1e-10


def test_a_long_real_transform_and_its_inverse_leave_their_inputs():
    host = sample((2, 2**18), "float32")
    x = gh.asarray(host)
    spectrum = gh.fft.rfft(x)
    before = spectrum.numpy().copy()
    np.testing.assert_allclose(gh.fft.irfft(spectrum).numpy(), host, atol=1e-5 * abs(host).max())
    assert_equal(x, host)
    assert_equal(spectrum, before)
