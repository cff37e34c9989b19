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
    check(use)


@pytest.mark.parametrize(
    "use",
    [
        *("x.median('row')", "x.quantile(0.25, 'row')", "x.rolling(column=3).mean()"),
        *("x.shift(row=1)", "x.pad(row=1)", "x.weighted(abs(x).fillna(0)).mean('row')"),
        *("x.differentiate('row')", "x.groupby(x.row % 2).mean()", "x.coarsen(column=2).sum()"),
        *("x.cumulative_integrate('row')", "x.cumprod(skipna=False)", "x.median(skipna=False)"),
        *("xr.concat([x, x], 'copy')", "x.where(x > 0)", "x.stack(cell=['row', 'column'])"),
    ],
)
def test_everyday_calls(use):
    with gh.emulation("force"):  # their kernels have tests of their own
        check(use)


def check(use):
    values = sample((4, 6), "float32") * 4
    values[1, 2] = np.nan
    got, want = (
        eval(use, {"xr": xr, "x": xr.DataArray(place(values), dims=("row", "column"))}).data
        for place in (gh.asarray, np.asarray)
    )
    assert isinstance(got, gh.Array)
    np.testing.assert_allclose(got.numpy(), want, 1e-5, strict=True)
