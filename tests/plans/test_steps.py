"""What changes from step to step changes from replay to replay."""

import copy

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.random import Generator
from tests.support import assert_same_bits, sample


def on_host(draw):
    with gh.emulation("force"):
        return draw().numpy()


@pytest.mark.parametrize("counter", [0, 2**64 - 3000, 2**128 - 3000])
def test_a_generator_draws_as_it_would_without_a_plan(counter):
    ours, twin = (Generator.from_state(key=5, counter=counter) for _ in "ab")
    plan = gh.plan(lambda: (ours.uniform(7), ours.uniform(0), ours.uniform((2, 3))))
    assert ours.counter == counter
    got = []
    for _ in range(6):
        got += [*plan(), ours.uniform(2)]
    for each in got:
        assert_same_bits(each, on_host(lambda each=each: twin.uniform(each.shape)))
    assert ours.counter == twin.counter


def test_a_generator_made_in_the_function_starts_afresh():
    plan = gh.plan(lambda: Generator(3).uniform(5))
    for _ in range(2):
        assert_same_bits(plan(), on_host(lambda: Generator(3).uniform(5)))


def test_a_generator_that_the_function_makes_and_keeps_is_refused():
    kept = []

    def lazy():
        kept.append(Generator(3))
        return kept[0].uniform(5)

    with pytest.raises(gh.UnsupportedError, match="Generator that outlives"):
        gh.plan(lazy)


@pytest.mark.parametrize("use", [lambda g: g.spawn(1), lambda g: g.counter, copy.copy])
def test_a_counter_cannot_be_read_while_recording(use):
    generator = Generator.from_state(key=1, counter=0)
    with pytest.raises(gh.UnsupportedError, match="generator's counter"):
        gh.plan(lambda: use(generator))
    assert generator.counter == 0


def test_adam_follows_a_step_and_a_rate_on_the_device():
    start, gradient = sample(9, "float32"), sample(9, "float32", 1)
    planned, eager = ([gh.asarray(start), *(gh.zeros(9, "float32") for _ in "mv")] for _ in "ab")
    count, rate = gh.zeros((), "float32"), gh.zeros((), "float32")

    def update(state, rate):
        ops.apply_adam(*state, gradient, lr=rate, step=ops.add_(count, 1))

    plan = gh.plan(update, planned, rate)
    for step in range(1, 5):
        rate[...] = 0.5**step
        plan(planned, rate)
        ops.apply_adam(*eager, gradient, lr=0.5**step, step=step)
    assert_same_bits(planned[0], eager[0].numpy())
    # With a constant gradient, each step moves by the rate.
    np.testing.assert_allclose(planned[0].numpy(), start - 0.9375 * np.sign(gradient), atol=1e-4)

    count[...] = -1
    plan(planned, rate)
    with pytest.raises(ValueError, match="step counts from 1, got 0"):
        planned[0].numpy()
    assert_same_bits(planned[0], eager[0].numpy())
