"""Sizes and offsets past 2^32. Only a few bytes of the huge array are ever touched by most."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops

pytestmark = pytest.mark.large


@pytest.fixture
def huge(device):
    """An array of over 2^32 bytes, or of over 2^31 if the device's largest buffer is smaller."""
    size = (2**32 if device.capabilities.max_allocation_bytes > 2**32 + 2**29 else 2**31) + 1000
    yield gh.empty(size, "uint8")
    device.memory.trim()


def test_elementwise_ops_reach_the_end(huge):
    huge[...] = 1
    ops.add_(huge, 2)
    ops.add_(huge[::-4099], 4)
    assert huge[-4101:].numpy().tolist() == [3, 7] + [3] * 4098 + [7]
    assert set(ops.snapshot(huge[-2 :: -4099 * 101]).numpy()) == {3}


@pytest.mark.parametrize("op", ["update", "add"])
def test_scatter_and_gather_reach_the_end(huge, op):
    places = np.array([huge.size - 1, 5, 2**31 + 5, huge.size - 1])
    for place in places:
        huge[place] = 0
    ops.scatter(huge, places, [1, 2, 3, 4], op=op)
    last = 4 if op == "update" else 5
    assert [huge[place].item() for place in places] == [last, 2, 3, last]
    assert ops.gather(huge, places).numpy().tolist() == [last, 2, 3, last]
    rows = huge[huge.size % 8 :].reshape(-1, 8)
    assert ops.gather_nd(rows, [[-1, 7]]).item() == last
