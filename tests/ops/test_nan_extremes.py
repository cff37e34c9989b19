"""`np.nanmin` and `np.nanmax`, which take one pass."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, launches, sample

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")
OTHERS = [
    pytest.param(dtype, marks=pytest.mark.wide) for dtype in ("float16", "complex64", "int32")
]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("dtype", ["float32", *OTHERS])
def test_nans_are_passed_over_unless_there_is_nothing_else(dtype):
    host = sample((5, 700), dtype)
    if host.dtype.kind != "i":
        host[sample(host.shape, "bool")] = host[1:4] = host[:, 0] = np.nan
        host[2, 699], host[3, 300] = np.inf, -np.inf
    for function in np.nanmin, np.nanmax:
        for axis in None, 0, 1:
            assert_equal(function(gh.asarray(host), axis), function(host, axis))


def test_the_array_is_read_once():
    x = gh.asarray(sample((5, 700), "float32"))
    with launches() as noted:
        np.nanmax(x).item()
    assert x.nbytes <= sum(step.nbytes for step in noted) < 1.2 * x.nbytes


def test_no_elements_are_an_error():
    with pytest.raises(ValueError, match="nanmax"):
        np.nanmax(gh.zeros(0, "float32"))
