"""A function that carries arrays from one call to the next is refused, and no other is."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import gpuhal as gh


def ones():
    return gh.ones(3, "float32")


def made_on_first_use(state, x):
    if "m" not in state:
        state["m"] = gh.zeros(3, "float32")
    state["m"] += x
    return state["m"] + 1


def returned(state, x):
    total = state.setdefault("m", gh.zeros(3, "float32"))
    total += 1
    return total


def replaced(state, x):
    loss = state["w"] * x
    state["w"] = state["w"] - x
    return loss


def counted(state, x):
    state["t"] = state["t"] + 1 if "t" in state else gh.zeros(3, "float32")
    return state["t"] * x


def relative_to_the_first(state, x):
    return x - state.setdefault("first", x * 2)


def first_returned(state, x):
    return state.setdefault("first", x * 2)


def relative_to_the_last(state, x):
    change = x - state.get("last", 0)
    state["last"] = x[:]
    return change


def drawn_once(state, x):
    if "noise" not in state:
        state["noise"] = state["random"].uniform(3)
    return x + state["noise"]


@pytest.mark.parametrize("fusion", ["auto", "off"])
@pytest.mark.parametrize(
    "step",
    [
        made_on_first_use,
        returned,
        replaced,
        counted,
        relative_to_the_first,
        first_returned,
        relative_to_the_last,
        drawn_once,
    ],
)
def test_state_that_is_made_or_replaced_is_refused(step, fusion):
    state = {"w": ones(), "random": gh.random.Generator(0)}
    with gh.fusion(fusion), pytest.raises(gh.UnsupportedError, match="its next call goes on from"):
        gh.plan(lambda x: step(state, x), ones())


def test_state_that_was_made_beforehand_is_updated():
    state = {}
    assert made_on_first_use(state, ones()).tolist() == [2] * 3
    plan = gh.plan(lambda x: made_on_first_use(state, x), ones())
    assert [plan(ones()).tolist() for _ in range(2)] == [[3] * 3, [4] * 3]


@pytest.mark.parametrize("fusion", ["auto", "off"])
def test_a_cached_constant_and_saved_activations_are_no_state(fusion):
    layer = SimpleNamespace(table=None)

    def forward(x):
        if layer.table is None:
            layer.table = ones() * 2
        layer.x, layer.hidden = x, x * layer.table
        layer.hidden += 1
        return layer.hidden * layer.x

    with gh.fusion(fusion):
        plan = gh.plan(forward, ones())
    assert [plan(ones() * k).tolist() for k in (1, 2)] == [[3] * 3, [10] * 3]


def test_a_function_that_keeps_nothing_is_called_once():
    calls, random = [], gh.random.Generator(0)
    gh.plan(lambda x: calls.append(None) or (x * 2 + random.uniform(3), x[1:], x), ones())
    assert len(calls) == 1


@pytest.mark.threads
@pytest.mark.parametrize("work", [lambda x: gh.add(x, 1, out=x), lambda x: x + 1])
def test_work_that_is_handed_to_a_thread_is_warned_of(work):
    def step(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work, x).result() * 2

    with pytest.warns(RuntimeWarning, match="another thread wrote") as caught:
        gh.plan(step, ones())
    assert caught[0].filename == __file__
