"""Assigning through a mask of some axes, in a time that follows what it chooses."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import background
from tests.support import Guarded, assert_same_bits, launches, random_bits, sample

ALL = slice(None)


@pytest.mark.usefixtures("tuned_kernels")
def test_one_row_is_filled_without_a_pass_over_the_array():
    host, mask = random_bits((130, 130), "float32"), np.arange(130) == 7
    x, on_device = gh.asarray(host), gh.asarray(mask)
    with launches() as noted:
        x[on_device] = 0
    assert [(step.detail, step.nbytes) for step in noted] == [("fill_chosen", mask.nbytes)]
    host[mask] = 0
    assert_same_bits(x, host)


@pytest.mark.parametrize("tier", ["general", "wait"])
@pytest.mark.parametrize(
    ("shape", "view", "before", "masked", "value"),
    [
        ((300, 57), lambda x: x, 0, 1, ()),
        ((300, 57), lambda x: x[::-1, ::-1], 0, 1, (57,)),
        ((57, 300), lambda x: x, 1, 1, (57, 1)),
        ((57, 300), lambda x: x.T, 0, 1, (1, 57)),
        ((2, 9001), lambda x: x, 0, 1, (9001,)),
        ((5, 9, 24, 33), lambda x: x[:, :, ::2].transpose(0, 2, 1, 3), 1, 2, (5, 1, 33)),
        ((130, 130), lambda x: x, 1, 0, (130, 1, 130)),
    ],
)
def test_any_layout_is_filled_as_numpy_does(shape, view, before, masked, value, tier):
    host, values = random_bits(shape, "float32"), sample(value, "float32", 1)
    x, axes = Guarded(host), view(host).shape[before : before + masked]
    mask = sample(axes, "bool", 2)
    mask.flat[0] = True
    with background.using(tier):
        view(x.array)[(*[ALL] * before, gh.asarray(mask.T).T)] = values
    view(host)[(*[ALL] * before, mask)] = values
    assert_same_bits(x.array, host)
    x.check()


def test_the_mask_and_the_values_may_lie_in_the_target():
    host = sample((130, 130), "bool")
    x = gh.asarray(host)
    x[x[3]] = x[:, 5]
    host[host[3].copy()] = host[:, 5].copy()
    assert_same_bits(x, host)
