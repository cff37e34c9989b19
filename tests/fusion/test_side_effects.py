"""A function does the same to its arrays and containers with `gh.fuse` as without."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, launches


def vector(*values):
    return gh.asarray(values, "float32")


def called(fn, *arguments):
    return fn(*arguments)


def planned(fn, *arguments):
    return gh.plan(fn, *arguments)(*arguments)


@pytest.mark.parametrize("run", [called, planned])
@pytest.mark.parametrize("fusion", ["auto", "off"])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("given", [False, True])
def test_each_op_reads_an_array_as_it_was_then(run, fusion, nested, given):
    w = vector(2, 3)

    def times(a, b):
        return a * b

    def step(x, same=w):
        before = (gh.fuse(times) if nested else times)(x, same)
        w[...] = 5
        between = x * same
        w[1:] += 2
        return before, between, x * same

    with gh.fusion(fusion):
        results = run(gh.fuse(step), vector(1, 10), *[w] * given)
    assert [each.tolist() for each in results] == [[2, 30], [5, 50], [5, 70]]
    assert w.tolist() == [5, 7]


def test_a_pending_argument_that_is_updated_by_another_name_is_read_as_it_was():
    w = vector(1, 2) + 1

    @gh.fuse
    def step(x):
        y = x * x
        gh.add(w, 1, out=w)
        return y

    assert step(w).tolist() == [4, 9]
    assert w.tolist() == [3, 4]


@pytest.mark.threads
def test_a_write_that_is_handed_to_a_thread_is_not_read_too_early():
    w = vector(2, 3)

    @gh.fuse
    def step(x):
        y = x * w
        with ThreadPoolExecutor(1) as pool:
            pool.submit(w.__setitem__, ..., 5).result()
        return y

    assert step(vector(1, 10)).tolist() == [2, 30]


def test_a_function_that_writes_nothing_copies_nothing():
    w, other = vector(2, 3), vector(0, 0)

    @gh.fuse
    def step(x):
        y = x * w
        other[...] = 5
        return y

    x = vector(1, 10)
    with launches() as noted:
        step(x)
    assert [each.op for each in noted] == ["setitem", "fused step"]


@pytest.mark.parametrize("nested", [False, True])
def test_changes_to_containers_last(nested):
    def count(s):
        s["t"] += 1
        s["inner"]["seen"] = s["t"]
        s.pop("once", None)
        return s["x"] * s["t"]

    fused = gh.fuse(lambda s: gh.fuse(count)(s)) if nested else gh.fuse(count)
    x, inner = vector(1), {}
    state = {"x": x, "t": 0, "inner": inner, "once": None}
    assert [fused(state).item() for _ in range(3)] == [1, 2, 3]
    assert list(state) == ["x", "t", "inner"]
    assert state["x"] is x
    assert state["inner"] is inner
    assert inner == {"seen": 3}


def test_values_that_are_stored_in_containers_become_arrays():
    def step(state, pair, gradient):
        state["m"] = state["m"] * 0.5 + gradient
        state["last"] = [(gradient * 2, 7)]
        pair[0], pair[1] = pair[1], pair[0]
        return state["m"]

    a, b = vector(1), vector(2)
    state, pair, fused = {"m": vector(8, 4)}, [a, b], gh.fuse(step)
    for _ in range(3):
        returned = fused(state, pair, vector(1, 2))
    assert returned is state["m"]
    assert_equal(returned, np.float32([2.75, 4]))
    assert (state["last"][0][0].tolist(), state["last"][0][1]) == ([2, 4], 7)
    assert pair[0] is b
    assert pair[1] is a


def test_a_container_that_is_given_twice_is_one():
    @gh.fuse
    def step(first, second):
        first["t"] = 4
        return second["x"] * second["t"]

    state = {"x": vector(1), "t": 0}
    assert step(state, second=state).item() == 4


def test_a_function_that_fails_leaves_no_tracer_in_a_container():
    @gh.fuse
    def step(state):
        state["x"] = state["x"] * 2
        raise KeyError("planted")

    state = {"x": (x := vector(1))}
    with pytest.raises(KeyError, match="planted"):
        step(state)
    assert state["x"] is x


def test_a_change_by_another_name_is_warned_of():
    state = {"x": vector(1), "t": 0}

    @gh.fuse
    def step(given):
        state["t"] += 1
        return given["x"] * given["t"]

    with pytest.warns(RuntimeWarning, match="changed under another name") as caught:
        step(state)
    assert caught[0].filename == __file__
