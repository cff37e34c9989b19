"""One suite for every platform: each test runs on each device given with --gpuhal-device."""

import gc
import os

import hypothesis
import pytest

import gpuhal as gh
from gpuhal.dispatch import registry
from gpuhal.kernels import background

# Some tests list all that there is, or replace a table. Those of first use start a new process.
registry.all_ops()

# PoCL would compile each kernel that has a barrier a second time, for its group size.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
# Most tests are about the tuned kernels. `background.using` changes the mode within a test.
os.environ.setdefault("GPUHAL_COMPILE", "wait")

hypothesis.settings.register_profile(
    "gpuhal",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("GPUHAL_TEST_EXAMPLES", "60")),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("gpuhal")


_OPTIONAL = "peers", "stress", "wide"


def pytest_addoption(parser):
    parser.addoption(
        "--also", action="append", default=[], choices=_OPTIONAL, help="run tests of this mark too"
    )


def _on_a_cpu(item):
    try:
        spec = getattr(item, "callspec", None) and item.callspec.params.get("gpuhal_device")
        return gh.device(spec).capabilities.kind == "cpu"
    except (gh.Error, ValueError):
        return False  # the test stays, and fails


def pytest_collection_modifyitems(config, items):
    """PoCL takes seven times as long over a kernel as the simulator, which runs the wide tests."""
    unasked = set(_OPTIONAL) - set(config.getoption("also"))
    dropped = {}
    for item in items:
        marks = unasked & {mark.name for mark in item.iter_markers()}
        if marks - {"wide"} or (marks and _on_a_cpu(item)):
            dropped[item] = None
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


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


@pytest.fixture
def own_kernels():
    with gh.libraries("off"):
        yield


@pytest.fixture
def tuned_kernels():
    """For a test that counts their launches or bytes, whatever GPUHAL_COMPILE says."""
    with background.using("wait"):
        yield


@pytest.fixture
def memory(device):
    gc.collect()
    device.memory.trim()
    yield device.memory
    device.memory.limit = None


@pytest.fixture(params=["native", "host"])
def either_way(request):
    """Run a test on the device, and again on the op's host implementation."""
    with gh.emulation("force" if request.param == "host" else "allow"):
        yield
