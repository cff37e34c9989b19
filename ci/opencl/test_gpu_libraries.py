"""CLBlast and VkFFT behind the ops. These tests need `-p ci.opencl.gpu_libraries`."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, sample


@pytest.fixture(autouse=True)
def device(gpuhal_device):
    return gpuhal_device


def used(measured):
    return {span.detail for span in measured.spans if span.kind == "library"}


def test_clblast_multiplies_large_matrices():
    host = (sample((104, 104), "int8") // 16).astype("float32")
    x = gh.asarray(host)
    with gh.profile() as measured:
        assert_equal(x[1:] @ x.T, host[1:] @ host.T)
    assert used(measured) == {"CLBlast"}


def test_a_plan_replays_vkfft():
    plan = gh.plan(lambda x: gh.fft.irfft(gh.fft.rfft(x) * 2), gh.empty((3, 60), "float32"))
    for seed in range(2):
        host = sample((3, 60), "float32", seed)
        with gh.profile() as measured:
            np.testing.assert_allclose(plan(gh.asarray(host)).numpy(), 2 * host, atol=1e-5)
        assert used(measured) == {"VkFFT"}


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
