"""`any`, `all`, `argmax` and `argmin` of long lines of bools, which stop at the first hit."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.engines.reduce import first_hit
from tests.support import assert_equal, launches


def check(host, view=lambda x: x, axis=None):
    """Return the kernels that ran."""
    with launches() as noted:
        for values, names in (host, ["any", "argmax"]), (~host, ["all", "argmin"]):
            x = view(gh.asarray(values))
            for name in names:
                assert_equal(getattr(x, name)(axis), getattr(view(values), name)(axis))
    return {step.detail for step in noted}


@pytest.fixture(params=["alone", "shared"])
def length(request, monkeypatch, device):
    """The length of a line that one group searches, or that several share."""
    units, shared = device.capabilities.compute_units, request.param == "shared"
    monkeypatch.setattr(first_hit, "_CPU_LEAST_PART", 1 << (15 if shared else 30))
    monkeypatch.setattr(first_hit, "_GPU_GROUPS_PER_UNIT", 1)
    monkeypatch.setattr(first_hit, "ceil_div", lambda groups, _: min(groups, units, 1 + shared))
    return 140_005 + shared


def test_the_first_hit_is_found_wherever_it_lies(length):
    for hits in [], [0], [length - 1], [32767, 32768], [70_001, 70_002, 100_000, length - 2]:
        host = np.zeros(length, bool)
        host[hits] = True
        assert "first_hit" in check(host)


def test_each_line_has_its_own_answer(length):
    host = np.zeros((3, length // 16 * 16), bool)
    host[0, 99_999] = host[2, 5:] = True
    assert "first_hit" in check(host, lambda x: x[::-1, :-3], axis=1)


@pytest.mark.large
@pytest.mark.parametrize("view", [lambda x: x[1:], lambda x: x[::-1], lambda x: x.reshape(2, -1).T])
def test_other_layouts_get_the_same_answers(view):
    host = np.zeros(140_000, bool)
    host[[0, 600, 70_100]] = True
    check(host, view)


def test_any_byte_but_zero_is_true(length):
    host = np.full(length, 128, "uint8")
    assert gh.asarray(host).view(bool).all()
    host[:777] = 0
    assert gh.asarray(host).view(bool).argmax() == 777
