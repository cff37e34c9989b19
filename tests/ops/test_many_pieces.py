"""Joining many arrays, which share launches."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import background
from gpuhal.ops.shaping import pieces
from tests.support import Guarded, assert_same_bits, launches, random_bits, sample


@pytest.mark.parametrize("name", ["stack", "concat", "array", "vstack", "hstack"])
@pytest.mark.usefixtures("tuned_kernels")
def test_views_of_one_allocation_take_one_launch(name):
    host = random_bits((300, 5), "float32")
    rows = list(gh.asarray(host))[::-1]
    with launches() as noted:
        joined = (getattr(gh, name, None) or getattr(np, name))(rows)
    assert len(noted) == 1
    assert_same_bits(joined, getattr(np, name)(list(host)[::-1]))


@pytest.mark.usefixtures("tuned_kernels")
def test_dozens_of_allocations_share_a_launch():
    hosts = [random_bits(k % 7, "float32", k) for k in range(140)]
    arrays = [gh.asarray(each) for each in hosts]
    with launches() as noted:
        joined = gh.concat(arrays)
    assert len(noted) == 3
    assert_same_bits(joined, np.concat(hosts))


@pytest.mark.parametrize("tier", ["general", "wait"])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float32", pytest.param("uint8", marks=pytest.mark.wide)])
def test_pieces_of_any_layouts_fill_a_strided_out(dtype, axis, tier):
    def cut(x):
        ways = x[:3, :4], x[6:0:-2, ::-2], x[2:6, 1:4].T, x[1:4, 4:]
        return [ways[k % 4] for k in range(30)]

    host = random_bits((8, 8), dtype)
    for name in "stack", "concat":
        want = getattr(np, name)(cut(host), axis=axis)
        out = Guarded(np.zeros_like(want.T))
        with background.using(tier):
            getattr(gh, name)(cut(gh.asarray(host)), axis=axis, out=out.array.T[::-1])
        assert_same_bits(out.array.T[::-1], want)
        out.check()


@pytest.mark.usefixtures("tuned_kernels")
def test_long_pieces_are_shared_out_and_the_longest_go_alone(monkeypatch):
    for name in "_LARGEST_ON_CPU", "_LARGEST_ON_GPU":
        monkeypatch.setattr(pieces, name, 20_000)
    host, cuts = random_bits((14_000, 3), "float32"), [*range(30), 6000, 13_000]
    x = gh.asarray(host)
    parts = [x[start:stop, ::-1] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    with launches() as noted:
        joined = gh.concat(parts)
    assert len(noted) == 2
    assert_same_bits(joined, host[:, ::-1])


@pytest.mark.usefixtures("tuned_kernels")
def test_host_arrays_and_other_dtypes_are_handled_in_bulk():
    hosts = [sample((2, 3), ["float32", "int16"][k % 2], k) for k in range(120)]
    mixed = [gh.asarray(each) if k < 5 else each for k, each in enumerate(hosts)]
    with launches() as noted:
        joined = gh.stack(mixed, axis=1)
    assert len(noted) == 3
    assert_same_bits(joined, np.stack(hosts, axis=1))


def test_the_output_may_hold_the_pieces():
    host = random_bits((40, 3), "float32")
    x = gh.asarray(host)
    assert_same_bits(gh.stack(list(x)[::-1], out=x), host[::-1])


def test_pending_and_empty_pieces():
    x = gh.asarray(host := sample(30, "float32"))
    assert_same_bits(gh.stack([each + each for each in x]), host + host)
    assert gh.concat([x[:0]] * 30).shape == (0,)


def test_a_plan_joins_what_it_is_given():
    def reverse(x, y):
        return gh.stack([*x, *(y + y)][::-1])

    first, second = sample((2, 20, 3), "float32"), sample((2, 21, 3), "float32", 1)
    plan = gh.plan(reverse, *(gh.asarray(each) for each in first))
    x, y = second[:, 1:]
    assert_same_bits(plan(*gh.asarray(second)[:, 1:].copy()), np.concat([x, y + y])[::-1])


def test_a_misfit_is_named():
    arrays = [gh.zeros((2, 3), "float32")] * 40
    arrays[33] = arrays[0].T
    for join in gh.stack, gh.concat:
        with pytest.raises(ValueError, match=r"arrays\[33\] has shape \(3, 2\)"):
            join(arrays)
