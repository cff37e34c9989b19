import numpy as np
import pytest

import gpuhal as gh
from gpuhal.ops.random import draw
from gpuhal.random import Generator
from tests import vectors
from tests.support import Guarded, assert_same_bits


def number(words):
    return sum(int(word) % 2**64 << 64 * place for place, word in enumerate(words))


def take(generator, method, shape, dtype, minval=None, maxval=None, mean=0, stddev=1, **_):
    """Draw as TensorFlow's op or method of this name does."""
    method, shape = method.lower(), list(map(int, shape))
    if "full" in method:
        return generator.bits(shape, dtype=dtype)
    if np.dtype(dtype).kind in "iu":
        return generator.integers(shape, minval, maxval, dtype=dtype)
    if "normal" in method:
        function = generator.truncated_normal if "trunc" in method else generator.normal
        return function(shape, mean, stddev, dtype=dtype)
    return generator.uniform(shape, minval or 0, 1 if maxval is None else maxval, dtype=dtype)


@vectors.cases("random")
def test_records(case, either_way):
    given, want = case.attrs | case.inputs, case.outputs
    if case.op == "StatelessRandomGetKeyCounter":
        generator = Generator(given["seed"])
        assert (generator.key, generator.counter) == (number(want["key"]), number(want["counter"]))
    elif case.op == "generator_sequence":
        first, last = want.pop("initial_state"), want.pop("final_state")
        generator = Generator.from_state(key=number(first[2:]), counter=number(first[:2]))
        for asked, result in zip(given["draws"], want.values(), strict=True):
            case.compare(take(generator, **asked), result)
        assert generator.counter == number(last[:2])
    else:
        if "key" in given:
            generator = Generator.from_state(
                key=number(given["key"]), counter=number(given["counter"])
            )
        elif "seed2" in given:
            generator = Generator.from_state(key=given["seed"], counter=given["seed2"] << 64)
        else:
            generator = Generator(given["seed"])
        given.setdefault("dtype", np.asarray(given.get("minval")).dtype)
        if case.raises:
            with pytest.raises(case.raises):
                take(generator, case.op, **given)
        for result in want.values():
            case.compare(take(generator, case.op, **given), result)


@pytest.mark.parametrize("method", ["uniform", "normal", "truncated_normal", "bits"])
def test_a_value_depends_on_its_position_alone(method):
    long = getattr(Generator(5), method)(3001).numpy()
    out = Guarded(np.zeros((7, 3), long.dtype), margin=65)
    assert_same_bits(getattr(Generator(5), method)((7, 3), out=out.array), long[:21].reshape(7, 3))
    assert_same_bits(
        getattr(Generator(5), method)((3, 7), out=out.array.T), long[:21].reshape(3, 7)
    )
    out.check()


@pytest.mark.large
@pytest.mark.parametrize("method", ["normal", "truncated_normal"])
def test_normals_are_within_a_few_ulp_of_the_hosts(method):
    got = getattr(Generator(5), method)(200_000).numpy()
    with gh.emulation("force"):
        want = getattr(Generator(5), method)(200_000).numpy()
    np.testing.assert_array_max_ulp(got, want, 6)
    assert abs(got.std() - (1 if method == "normal" else 0.8796)) < 0.005


def test_scales_and_shifts(either_way):
    unit, normal = Generator(1).uniform(50).numpy(), Generator(1).normal(50).numpy()
    assert_same_bits(Generator(1).uniform(50, -3, 5), unit * 8 - 3)
    assert_same_bits(Generator(1).normal(50, 2, 0.3), normal * np.float32(0.3) + 2)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("int8", -128, 128), ("int8", -3, 100), ("uint64", 5, 2**64)]
)
def test_integers_at_the_edges_of_their_dtype(dtype, low, high, either_way):
    words = (
        Generator(1).bits(40, dtype="uint64" if dtype == "uint64" else "uint32").numpy().tolist()
    )
    got = Generator(1).integers(40, low, high, dtype=dtype)
    assert got.numpy().tolist() == [low + word % (high - low) for word in words]


def test_the_counter_can_come_from_the_device():
    start, advance = 2**64 - 3, 2**64 + 5
    out = gh.empty(9, "uint32")
    wanted = draw.Draw(draw.INTEGERS, 7, start, np.zeros(3, "uint32"))
    draw.on_device(out._view, gh.asarray([5, 1], "uint64")._view, draw=wanted)
    assert_same_bits(out, Generator.from_state(key=7, counter=start + advance).bits(9).numpy())


def test_spawned_generators_repeat_and_differ():
    parent = Generator(3)
    keys = [child.key for child in parent.spawn(2) + parent.spawn(2)]
    assert len({parent.key, *keys}) == 5
    assert [child.key for child in Generator(3).spawn(2)] == keys[:2]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.uniform(2, 1, 1), ValueError, "low must be below high"),
        (lambda g: g.uniform(2, -3e38, 3e38), ValueError, "too wide"),
        (lambda g: g.uniform(2, dtype="int32"), TypeError, "uniform: dtype is int32"),
        (lambda g: g.normal(2, stddev=-1), ValueError, "stddev must not be negative"),
        (lambda g: g.normal(2, mean=np.nan), ValueError, "mean must be finite"),
        (lambda g: g.normal(2, out=gh.empty(3)), ValueError, "out must have shape"),
        (lambda g: g.integers(2, 0, 257, dtype="uint8"), ValueError, "out of range for uint8"),
        (lambda g: g.integers(2, 0, 2.5), TypeError, "high must be an integer"),
        (lambda g: Generator((1, 2, 3)), ValueError, "seed"),
        (lambda g: Generator(None), TypeError, "seed"),
        (lambda g: Generator.from_state(key=-1, counter=0), ValueError, "key"),
    ],
)
def test_a_refused_draw_does_not_advance(call, error, words):
    generator = Generator.from_state(key=1, counter=2)
    with pytest.raises(error, match=words):
        call(generator)
    assert generator.counter == 2


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("int32", 0, 10**9), ("int32", -(2**31), 2**30), ("uint64", 5, 3 * 2**62 + 5)],
)
def test_even_integers_favour_no_part_of_a_wide_range(dtype, low, high):
    got = Generator(1).integers(20_001, low, high, dtype=dtype, even=True).numpy()
    assert low <= got.min() <= got.max() < high
    shares = np.histogram(got.astype(float), 3, (float(low), float(high)))[0] / got.size
    np.testing.assert_allclose(shares, 1 / 3, atol=0.012)  # 3.6 standard deviations
    with gh.emulation("force"):
        assert_same_bits(Generator(1).integers(999, low, high, dtype=dtype, even=True), got[:999])


@pytest.mark.parametrize(("low", "high"), [(0, 2**31 + 1), (0, 2**32), (7, 8)])
def test_an_even_integer_comes_from_its_first_fair_word(low, high, either_way):
    got = Generator(2).integers(12, low, high, dtype="uint32", even=True).tolist()
    words = Generator(2).bits((3, 256, 4)).numpy().transpose(0, 2, 1).reshape(12, -1).tolist()
    fair = 2**32 // (high - low) * (high - low)
    assert got == [low + next(w for w in own if w < fair) % (high - low) for own in words]


def test_uneven_integers_warn_unless_they_are_asked_for():
    with pytest.warns(UserWarning, match=r"25\.0% likelier.*even=True") as caught:
        default = Generator(1).integers(9, 0, 10**9, dtype="int32")
    assert caught[0].filename == __file__
    assert_same_bits(Generator(1).integers(9, 0, 10**9, dtype="int32", even=False), default.numpy())
    for high, dtype in (
        (2**30, "int32"),
        (4 * 10**7, "int32"),
        (2**31 - 1, "int32"),
        (10**9, "int64"),
    ):
        Generator(1).integers(9, 0, high, dtype=dtype)


@pytest.mark.parametrize(
    "call",
    [
        *("integers(0, 2, 10)", "integers(1, 7, 100)", "normal(0, 1, 1000)", "normal(0, 1)"),
        *("uniform(0, 1, 1000)", "truncated_normal(0, 0.5, 10)"),
    ],
)
def test_numpys_order_of_arguments_warns(call):
    with pytest.warns(UserWarning, match="the shape comes first") as caught:
        eval(f"g.{call}", {"g": Generator(1)})
    assert caught[0].filename == "<string>"


@pytest.mark.parametrize(
    "call",
    ["uniform(-1, 1, 100)", "normal(0.0, 1.0, 10)", "normal(5, 2, (3, 4))", "integers(10, 20, 5)"],
)
def test_an_error_from_numpys_order_of_arguments_says_so(call):
    with pytest.raises((TypeError, ValueError), match="the shape comes first"):
        eval(f"g.{call}", {"g": Generator(1)})


def test_small_shapes_in_our_order_do_not_warn():
    g = Generator(1)
    empty = g.normal(0), g.normal((0,), 1, 9), g.integers(0, 0, 9), g.normal(0, 1, stddev=9)
    single = g.integers(1, 0, 9), g.normal(1, 5, 2), g.uniform(1, 2.0, 3.0)
    assert [x.size for x in (*empty, *single)] == [0] * 4 + [1] * 3
