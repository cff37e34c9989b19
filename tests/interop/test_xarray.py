"""An xarray over our array gives what one over NumPy's does, and stays on the device."""

import numpy as np
import pytest
import xarray as xr

import gpuhal as gh
from tests.support import sample

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize(
    "use",
    [
        *("x.std()", "x.std('row', ddof=1)", "x.var('column')", "x.std('row', skipna=False)"),
        *("x.fillna(0).astype('int32').std()", "x.mean('row')", "x.prod('row')"),
        *("x.cumsum('row')", "x.argmax('row')"),
    ],
)
def test_statistics(use):
    values = sample((4, 6), "float32") * 4
    values[1, 2] = np.nan
    got, want = (
        eval(use, {"x": xr.DataArray(place(values), dims=("row", "column"))}).data
        for place in (gh.asarray, np.asarray)
    )
    assert isinstance(got, gh.Array)
    np.testing.assert_allclose(got.numpy(), want, 1e-5, strict=True)
