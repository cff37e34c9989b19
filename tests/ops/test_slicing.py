import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.engines import walk
from tests import vectors
from tests.support import assert_same_bits


@vectors.cases("strided_slice")
def test_records(case, either_way):
    given = case.inputs
    where = [given.pop(name) for name in ("begin", "end", "strides")]

    def run():
        if case.op == "StridedSliceGrad":
            return ops.strided_slice_grad(given["shape"], given["dy"], *where, **case.attrs)
        whole = gh.asarray(given.get("input", given.get("ref")))
        view = ops.strided_slice(whole, *where, **case.attrs)
        if "value" not in given:
            return view
        view[...] = given["value"]
        return whole

    if case.raises:
        with pytest.raises(case.raises, match=r"strided_slice|assignment"):
            run()
    else:
        assert_same_bits(run(), *case.outputs.values())


def test_a_rank_8_slice_of_whole_rows_is_a_view_of_two_axes(device):
    x = gh.empty((3, 4) + (2,) * 6, "float32")
    before = device.memory.used
    view = ops.strided_slice(x, [0, 1], [3, 3])
    assert device.memory.used == before
    assert walk.merge(view.shape, [view.strides]) == [(128, (4,)), (3, (1024,))]


def test_the_gradient_may_overwrite_dy():
    x = gh.asarray([1, 2, 3, 4], "float32")
    ops.strided_slice_grad([4], x[:2], gh.asarray([3]), [0], [-2], out=x)
    assert_same_bits(x, np.float32([0, 2, 0, 1]))
