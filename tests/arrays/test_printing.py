import numpy as np
import pytest

import gpuhal as gh
from tests.support import sample


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2000,), (40, 1, 2, 50), (7, 6, 30)])
def test_the_text_is_numpys(shape, device):
    host = sample(shape, "float32")
    x = gh.asarray(host.T).T
    assert str(x) == f"{x}" == str(host)
    assert repr(x).startswith("Array(" + np.array2string(host, separator=", ", prefix="Array("))
    assert repr(x).endswith(f"dtype=float32, device='{device.spec}')")
    with np.printoptions(edgeitems=1, threshold=2, precision=2):
        assert str(x) == str(host)


def test_a_huge_array_is_not_downloaded():
    one = gh.asarray([1], "int32")
    assert "..., 1, 1, 1], shape=(1125899906842624,)" in repr(gh.broadcast_to(one, 2**50))
    assert repr(gh.broadcast_to(one, [2] * 30)).startswith("Array([...], shape=(2, 2")
