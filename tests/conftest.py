"""One suite for every platform: each test runs on each device given with --gpuhal-device."""

import os

import hypothesis
import pytest

# PoCL would compile each kernel a second time, for its group size, which doubles the suite's time.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")

hypothesis.settings.register_profile(
    "gpuhal",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("GPUHAL_TEST_EXAMPLES", "60")),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("gpuhal")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    on_device = not metafunc.definition.get_closest_marker("host_only")
    if on_device and "gpuhal_device" not in metafunc.fixturenames:
        metafunc.fixturenames.insert(0, "gpuhal_device")


@pytest.fixture(autouse=True)
def _on_each_device(request):
    """pytest drops a fixture that only the hook above asked for."""
    if not request.node.get_closest_marker("host_only"):
        request.getfixturevalue("gpuhal_device")


@pytest.fixture
def device(gpuhal_device):
    return gpuhal_device
