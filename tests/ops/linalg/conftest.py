import pytest

import gpuhal as gh


@pytest.fixture(params=["auto", "off"])
def libraries(request):
    with gh.libraries(request.param):
        yield request.param
