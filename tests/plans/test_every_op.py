"""Each family of ops records with no code of its own, under the name that its caller used."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.transforms import trees
from tests.support import Guarded, assert_same_bits, sample

pytestmark = pytest.mark.wide

SHAPE = 12, 700


@gh.fuse
def blend(a, b):
    return a * 0.25 + b, a - b


CALLS = {
    "fused blend": lambda x, i: blend(x, x[0]),
    "add": lambda x, i: x + x[0],
    "multiply": lambda x, i: x.__imul__(1.5),
    "exp": lambda x, i: gh.exp(x.T),
    "tanh": lambda x, i: np.tanh(x),
    "where": lambda x, i: gh.where(np.arange(700) % 3 == 0, x, 0.0),
    "astype": lambda x, i: x.astype("float16"),
    "reshape": lambda x, i: x.T.reshape(-1),
    "sum": lambda x, i: (gh.sum(x), x.sum(axis=0), gh.sum(x, axis=1)),
    "var": lambda x, i: gh.var(x, axis=1),
    "argmax": lambda x, i: gh.argmax(x),
    "cumulative_sum": lambda x, i: gh.cumulative_sum(x.reshape(-1)),
    "matmul": lambda x, i: x @ x.T,
    "sort": lambda x, i: (gh.sort(x), gh.sort(x.reshape(-1))),
    "argsort": lambda x, i: gh.argsort(x, axis=0),
    "concat": lambda x, i: gh.concat([x, x[:2]]),
    "roll": lambda x, i: gh.roll(x, 3),
    "tril": lambda x, i: gh.tril(x),
    "arange": lambda x, i: gh.arange(50),
    "take": lambda x, i: gh.take(x, i, axis=0),
    "getitem": lambda x, i: (x[i], x[i, i], x[np.arange(12) % 2 == 0]),
    "setitem": lambda x, i: x.__setitem__(i, 2.0),
    "scatter": lambda x, i: ops.scatter(x, i, x[:5], op="add"),
    "batch_norm_training": lambda x, i: ops.batch_norm_training(x, x[0], x[1]),
}


def leaves(value):
    found = []
    trees.split(value, "", found)
    return [leaf for _, leaf in found if leaf is not None]


@pytest.mark.parametrize("name", CALLS)
def test_a_replay_has_the_bits_of_the_call(name):
    call, indices = CALLS[name], gh.asarray([3, -1, 3, 0, 7])
    plan = gh.plan(call, gh.empty(SHAPE, "float32"), gh.empty(5, "int64"))
    assert {thunk.op for thunk in plan.thunks} - {"clear checks"} == {name}
    for seed, margin in enumerate([64, 65]):
        host = sample(SHAPE, "float32", seed)
        called, replayed = gh.asarray(host), Guarded(host, margin)
        got, want = plan(replayed.array, indices), call(called, indices)
        for ours, theirs in zip(
            [replayed.array, *leaves(got)], [called, *leaves(want)], strict=True
        ):
            assert_same_bits(ours, theirs.numpy())
        replayed.check()


@pytest.mark.parametrize(
    "call",
    [gh.subtract, gh.fuse(lambda a, b: a - b), gh.matmul, lambda a, b: gh.concat([a, b])],
    ids=["subtract", "fused", "matmul", "concat"],
)
def test_one_array_recorded_as_two_arguments_may_be_two(call):
    a, b = (gh.asarray(sample((5, 5), "float32", seed)) for seed in (0, 1))
    assert_same_bits(gh.plan(call, a, a)(a, b), call(a, b).numpy())


@pytest.mark.parametrize(
    ("name", "call"),
    [("getitem", lambda x: x[x > 0]), ("nonzero", gh.nonzero), ("unique_values", gh.unique_values)],
)
def test_a_shape_that_depends_on_data_is_refused(name, call):
    with pytest.raises(gh.UnsupportedError, match=f"{name} needs .* mask"):
        gh.plan(call, gh.zeros(8, "float32"))
