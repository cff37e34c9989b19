"""Host arrays of dtypes that gpuhal lacks convert when a dtype is asked for."""

import ml_dtypes
import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal

pytestmark = pytest.mark.parametrize(
    ("name", "holding"),
    [("float8_e4m3fn", "float32"), ("float8_e5m2", "float32"), ("int4", "int8")],
)


def test_the_error_names_the_dtype_and_a_way_that_works(name, holding):
    values = np.array([1.5, -2, 7]).astype(getattr(ml_dtypes, name))
    for use in gh.asarray, gh.ones(3, "float32").__add__:
        with pytest.raises(TypeError, match=rf'{name} arrays .* gh.asarray\(x, "{holding}"\)'):
            use(values)
    assert_equal(gh.asarray(values, holding), values.astype(holding))


def test_any_dtype_may_be_asked_for_or_assigned_to(name, holding):
    values = np.array([1.5, -2, 7]).astype(getattr(ml_dtypes, name))
    for dtype in "float16", "int32":
        want, x = values.astype(holding).astype(dtype), gh.empty(3, dtype)
        assert_equal(gh.asarray(values, dtype), want)
        x[:] = values
        assert_equal(x, want)
        x[0] = values[2]
        assert x[0] == 7
