"""A mask is counted once for as long as nothing can have changed it."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, launches

CLEAR = gh.Kernel("HAL_KERNEL void clear(HAL_GLOBAL b8 *x) { x[3] = 0; }")
VALUES = np.arange(40, dtype="float32")


def test_a_masked_update_counts_its_mask_once():
    x, mask = gh.asarray(VALUES), gh.asarray(VALUES % 3 == 0)
    with launches() as steps:
        x[mask] = x[mask] + x[mask]
    assert [step.detail for step in steps].count("count_true") == 1
    assert_equal(x, np.where(VALUES % 3 == 0, 2 * VALUES, VALUES))


def _on_another_stream(mask):
    with gh.Stream():
        mask[3] = False


@pytest.mark.parametrize(
    "clear_one",
    [
        lambda mask: mask.__setitem__(3, False),
        lambda mask: mask[2:].view("uint8").__setitem__(1, 0),
        lambda mask: mask.__setitem__(..., (VALUES % 3 == 0) & (VALUES != 3)),
        lambda mask: mask.__iand__(gh.asarray(VALUES) != 3),
        lambda mask: CLEAR(mask, size=1),
        lambda mask: gh.plan(lambda m: m.__setitem__(3, False), mask)(mask),
        _on_another_stream,
    ],
    ids=["element", "view", "upload", "in place", "kernel", "plan", "stream"],
)
def test_any_write_has_it_counted_again(clear_one):
    x, mask = gh.asarray(VALUES), gh.asarray(VALUES % 3 == 0)
    assert_equal(x[mask], VALUES[::3])
    clear_one(mask)
    assert_equal(x[mask], np.delete(VALUES[::3], 1))


def test_a_plan_does_not_keep_an_earlier_count():
    x, mask = gh.asarray(VALUES), gh.asarray(VALUES % 3 == 0)
    assert_equal(x[mask], VALUES[::3])
    with pytest.raises(gh.UnsupportedError):
        gh.plan(lambda x: x[mask], x)
