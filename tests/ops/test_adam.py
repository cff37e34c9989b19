import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime.device import context_of
from tests import vectors
from tests.support import Guarded, assert_same_bits, sample

NARROW_MOMENTS = pytest.mark.filterwarnings("ignore:apply_adam. float16 moments")


def state(shape=(50,), dtype="float32"):
    return [sample(shape, dtype, 1), sample(shape, dtype, 2), np.abs(sample(shape, dtype, 3))]


def on_device(arrays):
    return [gh.asarray(each) for each in arrays]


@NARROW_MOMENTS
@vectors.cases("adam")
def test_records(case, either_way):
    given = case.inputs
    arrays = {name: gh.asarray(given.pop(name)) for name in ("var", "m", "v", "grad")}
    keywords = given | {"nesterov": case.attrs["use_nesterov"]}
    if case.raises:
        with pytest.raises(case.raises, match="apply_adam"):
            ops.apply_adam(**arrays, **keywords)
    else:
        ops.apply_adam(**arrays, **keywords)
        for name, want in case.outputs.items():
            case.compare(arrays[name], want)


@pytest.mark.parametrize("step", [1, 7, 10**6])
def test_steps_follow_the_formula(step):
    var, m, v = state((1031,))
    grad, guarded = sample(1031, "float32"), [Guarded(each) for each in (var, m, v)]
    ops.apply_adam(*(each.array for each in guarded), grad, lr=0.1, step=step)
    m, v = 0.9 * np.float64(m) + 0.1 * grad, 0.999 * np.float64(v) + 0.001 * grad**2
    var = var - 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * m / (np.sqrt(v) + 1e-8)
    for got, want in zip(guarded, (var, m, v), strict=True):
        np.testing.assert_allclose(got.array.numpy(), want, rtol=1e-6, atol=3e-7)
        got.check()


def test_a_step_and_rate_on_the_device_give_the_same_bits_and_allocate_nothing(device, monkeypatch):
    plain, other, grad = on_device(state()), on_device(state()), gh.ones(50, "float32")
    rate, step = gh.asarray(0.01, "float32"), gh.asarray(3)
    with monkeypatch.context() as patch:
        patch.setattr(context_of(device).pool, "allocate", lambda *_: pytest.fail("allocated"))
        ops.apply_adam(*plain, grad, lr=0.01, step=3)
        ops.apply_adam(*other, grad, lr=rate, step=step)
    assert_same_bits(other[0], plain[0].numpy())


def test_a_step_of_zero_on_the_device_changes_nothing(either_way):
    arrays = on_device(state())
    ops.apply_adam(*arrays, gh.ones(50, "float32"), lr=gh.asarray(1, "float32"), step=gh.asarray(0))
    with pytest.raises(ValueError, match="step counts from 1, got 0"):
        arrays[0].numpy()
    for got, want in zip(arrays, state(), strict=True):
        assert_same_bits(got, want)


@NARROW_MOMENTS
def test_float16_computes_in_float32():
    var, m, v = (gh.zeros(50, "float16") for _ in range(3))
    ops.apply_adam(var, m, v, np.full(50, 300, "float16"), lr=0.5, step=1)  # 300² is no float16
    assert (var[0].item(), v[0].item()) == (-0.5, 90)


def test_a_gradient_that_an_earlier_entry_changes_is_read_first():
    first, second, alone = (on_device(state()) for _ in range(3))
    ops.apply_adam(*alone, state()[0], lr=0.1, step=1)
    lists = zip(first, second, strict=True)
    ops.apply_adam(*lists, [np.ones(50, "float32"), first[0]], lr=0.1, step=1)
    assert_same_bits(second[0], alone[0].numpy())


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda a: a["grad"].__setitem__(1, [1.0]), ValueError, r"grad\[1\] has shape \(1,\)"),
        (lambda a: a["v"].__setitem__(1, gh.empty(50)), TypeError, r"v\[1\] is float64"),
        (lambda a: a["m"].__setitem__(1, np.ones(50)), TypeError, r"m\[1\] is written"),
        (lambda a: a["m"].__setitem__(1, a["var"][0][::-1]), ValueError, "must not overlap"),
        (lambda a: a["m"].pop(), ValueError, "var has 2 arrays, and m has 1"),
        (lambda a: a.update(step=0), ValueError, "step counts from 1"),
        (lambda a: a.update(step=None), TypeError, "either step, or both"),
        (lambda a: a.update(beta1_power=0.5), TypeError, "either step, or both"),
        (lambda a: a.update(beta2=1), ValueError, "beta2 must be"),
        (lambda a: a.update(lr=gh.empty(2)), ValueError, "lr must be a scalar"),
    ],
)
def test_lists_are_checked_before_anything_changes(spoil, error, words):
    var, m, v = map(list, zip(on_device(state()), on_device(state()), strict=True))
    arguments = {"var": var, "m": m, "v": v, "grad": state()[:2], "lr": 0.1, "step": 1}
    spoil(arguments)
    with pytest.raises(error, match=words):
        ops.apply_adam(**arguments)
    assert_same_bits(var[0], state()[0])


@NARROW_MOMENTS
def test_a_float32_gradient_is_not_rounded_to_float16(either_way):
    var, m, v = (gh.zeros(2, "float16") for _ in range(3))
    ops.apply_adam(var, m, v, np.float32([7e4, 7e4]), lr=0.5, step=1, beta2=0.99999)
    assert (var[0].item(), m[0].item()) == (-0.5, 7000)


def test_float16_weights_take_float32_moments(either_way):
    var, m, v = gh.ones(3, "float16"), gh.zeros(3, "float32"), gh.zeros(3, "float32")
    grad = gh.full(3, 1e-3, "float16")
    for step in range(1, 101):
        ops.apply_adam(var, m, v, grad, lr=1e-3, step=step)
    # Each step is 0.001, which float16 rounds to two units of 2^-11.
    assert var.tolist() == [1 - 100 * 2**-10] * 3
    np.testing.assert_allclose(v.numpy(), grad[0].item() ** 2 * (1 - 0.999**100), 1e-5)


@pytest.mark.parametrize("first", ["float16", pytest.param("float32", marks=pytest.mark.wide)])
def test_float16_moments_warn(first):
    var, m, v = gh.ones(50, "float16"), gh.zeros(50, first), gh.zeros(50, "float16")
    with pytest.warns(UserWarning, match="make m and v float32") as caught:
        ops.apply_adam(var, m, v, np.ones(50, "float16"), lr=0.5, step=1)
    assert caught[0].filename == __file__
