import pytest

import gpuhal as gh
from gpuhal.engines.fusion import evaluator
from gpuhal.kernels import background


@pytest.fixture(autouse=True)
def _fusing():
    with gh.fusion("auto"):
        yield


@pytest.fixture
def at_once(monkeypatch):
    """Let every expression have its own kernel from its first run."""
    monkeypatch.setattr(evaluator, "HOT_RUNS", 0)
    with background.using("wait"):
        yield


@pytest.fixture(params=["op by op", "fused"])
def either_way(request):
    """Run a test on expressions that have not earned a kernel, and again on ones that have."""
    if request.param == "fused":
        request.getfixturevalue("at_once")
