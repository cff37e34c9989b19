"""Tests of the simulator, which must themselves run under it."""

import pytest

import gpuhal as gh
from ci.simulator import SetupError, control
from gpuhal.runtime.device import context_of

try:
    VENDOR = control.vendor()
except SetupError as error:
    raise pytest.UsageError(f"ci/simulator/tests: {error}") from None

# Each environment holds one vendor's CuPy.
collect_ignore = ["test_double.py", "test_cuda.py"] if VENDOR == "hip" else ["test_rocm_wheel.py"]


@pytest.fixture(autouse=True)
def device():
    with gh.device(VENDOR) as first:
        yield first
    first.synchronize()


@pytest.fixture
def second_device():
    return gh.device(f"{VENDOR}:1")


@pytest.fixture
def driver(device):
    return context_of(device).driver
