import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import Guarded, assert_equal, assert_same_bits, launches, layouts, sample


def drawn(*shapes, dtype="float32"):
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def exact(q, k, v, mask=True, causal=False):
    """The definition, in float64."""
    k, v = (np.repeat(np.float64(each), len(q) // len(k), 0) for each in (k, v))
    scores = np.float64(q) @ k.mT / q.shape[-1] ** 0.5
    queries, keys = scores.shape[-2:]
    seen = mask & np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
    weights = np.where(seen, np.exp(scores), 0)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def check(host, on_device, **options):
    """Compare the result with the definition, and each gradient with a central difference."""
    y = ops.attention(*on_device, **options)
    np.testing.assert_allclose(y.numpy(), exact(*host, **options), 1e-5, 1e-5)
    dy = sample(y.shape, "float32", 7)
    for place, gradient in enumerate(ops.attention_grad(*on_device, y, dy, **options)):
        step = sample(gradient.shape, "float64", 8)
        up, down = (
            exact(*host[:place], host[place] + size * step, *host[place + 1 :], **options)
            for size in (1e-6, -1e-6)
        )
        want, noise = np.vdot(up - down, dy) / 2e-6, 1e-5 * (1 + step.size**0.5)
        assert np.vdot(gradient.numpy(), step) == pytest.approx(want, rel=1e-5, abs=noise)


@vectors.cases("attention")
def test_records(case, either_way):
    inputs = case.inputs
    options, dy = case.attrs | {"mask": inputs.pop("mask", None)}, inputs.pop("dy")
    y = ops.attention(**inputs, **options)
    gradients = ops.attention_grad(**inputs, y=y, dy=dy, **options)
    for got, want in zip([y, *gradients], case.outputs.values(), strict=True):
        case.compare(got, want)


@settings(max_examples=20)
@given(st.data())
def test_any_strides_and_options(data):
    pick = lambda *values: data.draw(st.sampled_from(values))  # noqa: E731
    heads, queries, keys, width = pick(1, 2), pick(1, 3, 4, 35), pick(1, 5, 67), pick(3, 8)
    shapes = (heads * pick(1, 2), queries, width), (heads, keys, width), (heads, keys, pick(1, 34))
    placed = [data.draw(layouts(s)).place("float32", k, sample) for k, s in enumerate(shapes)]
    masked = pick(None, (keys,), (queries, keys), (shapes[0][0], queries, 1))
    options = {"mask": sample(masked, "bool")} if masked else {}
    check(
        [each[1] for each in placed],
        [each[3] for each in placed],
        causal=pick(False, True),
        **options,
    )


@pytest.mark.large
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 700), (150, 333), (333, 150)])
def test_many_blocks(queries, keys, causal):
    host = drawn((4, queries, 64), (2, keys, 64), (2, keys, 64))
    check(host, [*map(gh.asarray, host)], causal=causal)
    check(host, [*map(gh.asarray, host)], causal=causal, mask=sample((queries, keys), "bool"))


@pytest.mark.wide
@pytest.mark.parametrize("queries", [1, 5])
def test_wide_heads(queries):
    host = drawn((1, queries, 300), (1, 6, 300), (1, 6, 70))
    check(host, [*map(gh.asarray, host)])


@pytest.mark.wide
@pytest.mark.parametrize("queries", [1, 5])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float16", 1e-3), ("bfloat16", 8e-3), ("float64", 1e-13)]
)
def test_other_floats(dtype, tolerance, queries):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    q, k, v = (
        x.astype(dtype) for x in drawn((2, queries, 8), (1, 200, 8), (1, 200, 32), dtype="f8")
    )
    seen = sample(200, "bool")
    y = ops.attention(q, k, v, mask=np.where(seen, 0, -np.inf).astype(dtype))
    assert y.dtype == dtype
    np.testing.assert_allclose(
        np.float64(y.numpy()), exact(q, k, v, seen), tolerance, tolerance / 100
    )
    dv = ops.attention_grad(q, k, v, y, gh.ones_like(y), mask=seen).dv.numpy()
    np.testing.assert_allclose(np.float64(dv).sum(1), 2 * queries, 2 * tolerance)


def test_a_growing_cache_is_read_in_place_by_one_kernel():
    q, k, v = drawn((2, 40, 8), (2, 40, 8), (2, 40, 8))
    queries, cache = gh.asarray(q), gh.asarray(np.stack([k, v]))
    with launches() as seen:
        rows = [
            ops.attention(queries[:, n - 1 : n], cache[0, :, :n], cache[1, :, :n], causal=True)
            for n in range(1, 41)
        ]
    assert (len(seen), len({step.kernel for step in seen})) == (40, 1)
    got = np.concatenate([row.numpy() for row in rows], 1)
    np.testing.assert_allclose(got, exact(q, k, v, causal=True), 1e-5, 1e-6)


@pytest.mark.parametrize("queries", [2, 6])
@pytest.mark.parametrize("added", [False, True])
def test_what_is_hidden_has_no_effect(added, queries, either_way):
    clean, seen = (
        drawn((1, queries, 8), (1, 5, 8), (1, 5, 32), (1, queries, 32)),
        np.ones((queries, 5), bool),
    )
    seen[0] = seen[:, 2] = False
    q, k, v, dy = (each.copy() for each in clean)
    q[:, 0], dy[:, 0], k[:, 2], v[:, 2] = np.nan, np.inf, np.inf, np.nan
    mask = np.float32(np.where(seen, 0, -np.inf)) if added else seen
    y = ops.attention(q, k, v, mask=mask)
    assert not y.numpy()[:, 0].any()
    np.testing.assert_allclose(y.numpy(), exact(*clean[:3], seen), 1e-5, 1e-6)
    wanted = ops.attention_grad(*clean[:3], y, clean[3], mask=seen)
    for got, want in zip(ops.attention_grad(q, k, v, y, dy, mask=mask), wanted, strict=True):
        assert np.isfinite(want.numpy()).all()
        np.testing.assert_allclose(got.numpy(), want.numpy(), 1e-5, 1e-6)


@pytest.mark.parametrize("queries", [1, 4])
def test_huge_scores_pick_a_value(queries, either_way):
    q, k, v = (
        np.full((queries, 1), 1e15, "float32"),
        np.full((200, 1), -1e15, "float32"),
        *drawn((200, 2)),
    )
    k[3], k[150] = 1e15, 2e15
    v[3] = np.inf
    y = ops.attention(q, k, v)
    assert_equal(y, v[[150] * queries])
    dq, dk, dv = (each.numpy() for each in ops.attention_grad(q, k, v, y, gh.ones_like(y)))
    assert_equal(dv, np.float32(np.arange(200)[:, None] == [150, 150]) * queries)
    assert not dq.any()
    assert not dk.any()


@pytest.mark.parametrize("queries", [2, 5])
def test_a_nan_reaches_only_the_queries_that_see_it(queries, either_way):
    for spoilt in 1, 2:
        operands = drawn((1, queries, 8), (1, 9, 8), (1, 9, 32))
        operands[spoilt][:, -1] = np.nan
        y = ops.attention(*operands, causal=True).numpy()
        assert np.isnan(y[:, -1]).all()
        assert np.isfinite(y[:, :-1]).all()


@pytest.mark.large
def test_the_scores_are_never_stored(memory):
    q = gh.asarray(sample((1, 3000, 8), "float32"))
    before = memory.used
    memory.reset_peak()
    ops.attention_grad(q, q, q, ops.attention(q, q, q, causal=True), q, causal=True)
    assert memory.peak - before < 6 * q.nbytes


def test_out_may_be_strided_or_an_input():
    q, k, v = drawn((2, 40, 4), (2, 40, 4), (2, 40, 4))
    want, guarded = ops.attention(q, k, v).numpy(), Guarded(np.zeros((40, 2, 4), "float32"))
    out = gh.permute_dims(guarded.array, (1, 0, 2))
    assert ops.attention(q, k, v, out=out) is out
    assert_same_bits(out, want)
    guarded.check()
    both = gh.asarray(k)
    assert_same_bits(ops.attention(q, both, v, out=both), want)
    both, wanted = gh.asarray(q), ops.attention_grad(q, k, v, want, v)
    for got, each in zip(ops.attention_grad(both, k, v, want, v, out=both), wanted, strict=True):
        assert_same_bits(got, each.numpy())
    assert_same_bits(both, wanted.dq.numpy())


def test_empty_operands():
    q, k, v = drawn((2, 3, 4), (2, 0, 4), (2, 0, 5))
    y = ops.attention(q, k, v)
    assert_equal(y, np.zeros((2, 3, 5), "float32"))
    assert_equal(ops.attention_grad(q, k, v, y, y).dq, 0 * q)
    assert ops.attention(k, q, q).shape == (2, 0, 4)
    assert_equal(ops.attention_grad(k, q, q, k, k).dv, 0 * q)
    assert ops.attention(q[:0], q[:0], q[:0]).shape == (0, 3, 4)


def test_calls_and_replays_repeat_their_bits():
    def step(q, k, v):
        return ops.attention_grad(q, k, v, ops.attention(q, k, v, causal=True), q, causal=True)

    operands = [*map(gh.asarray, drawn((4, 40, 4), (2, 70, 4), (2, 70, 4)))]
    first = [each.numpy() for each in step(*operands)]
    for again in step, gh.plan(step, *operands):
        for got, want in zip(again(*operands), first, strict=True):
            assert_same_bits(got, want)


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"q": np.ones((4, 3, 2), "int32")}, TypeError, "q is int32"),
        ({"q": np.ones(2)}, ValueError, "heads, length, width"),
        ({"q": np.ones((4, 3, 3))}, ValueError, "same width"),
        ({"q": np.ones((3, 3, 2))}, ValueError, "must divide"),
        ({"v": np.ones((2, 6, 2))}, ValueError, "same heads and length"),
        ({"q": np.ones((2, 4, 3, 2)), "k": np.ones((3, 2, 5, 2))}, ValueError, "before the heads"),
        ({"mask": np.ones((3, 5), "int64")}, TypeError, "mask is int64"),
        ({"mask": np.ones((5, 3), bool)}, ValueError, "mask"),
        ({"scale": np.inf}, ValueError, "scale must be finite"),
    ],
)
def test_bad_arguments(changed, error, message):
    shapes = {"q": (4, 3, 2), "k": (2, 5, 2), "v": (2, 5, 2)}
    with pytest.raises(error, match=f"attention.*{message}"):
        ops.attention(
            **{name: np.ones(shape, "float32") for name, shape in shapes.items()} | changed
        )


def test_a_gradient_of_another_shape_is_refused():
    q = np.ones((3, 2), "float32")
    with pytest.raises(ValueError, match=r"dy has shape \(2, 3\), and attention's result has"):
        ops.attention_grad(q, q, q, q, q.T)
