import pytest

import gpuhal as gh


@pytest.fixture(params=["native", "host"])
def either_way(request):
    """Run a test on the device, and again on the op's host implementation."""
    with gh.emulation("force" if request.param == "host" else "allow"):
        yield
