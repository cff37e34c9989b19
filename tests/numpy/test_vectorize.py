"""`vectorize` gives NumPy's answers, on the device where it can, and says when it uses the host."""

import itertools
import math

import numpy
import pytest

import gpuhal as gh
import gpuhal.numpy as np
from gpuhal.numpy import applying
from tests.numpy.table import assert_alike

FLOATS = numpy.array([[0.5, -2.0, 0.0], [3.0, numpy.nan, -0.25]])
INTEGERS = numpy.array([3, -7, 0, 11])
SCALE = 2.5


@pytest.fixture(autouse=True)
def on_the_host_forms_of_the_ops():
    with gh.emulation("force"):
        yield


@pytest.fixture
def reasons(monkeypatch):
    """Why each call went to the host."""
    seen = []
    monkeypatch.setattr(applying, "_declare_emulation", lambda _, reason: seen.append(reason))
    return seen


def sinc(t):
    if t == 0:
        return 1.0
    return math.sin(t) / t


def horner(t, coefficients=(1, 2, 3)):
    total = 0
    for each in coefficients:
        total = total * t + each
    return total


def collatz_steps(n):
    steps = 0
    while n > 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def caught(t):
    try:
        return 1 / t
    except ZeroDivisionError:
        return -1.0


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (sinc, FLOATS),
        (math.cos, FLOATS),
        (lambda t: SCALE * sinc(t) + horner(t), FLOATS.astype("float32")),
        (lambda t: math.sqrt(t) if t > 0 else numpy.exp(t), FLOATS),
        (lambda t: max(min(t, 1), 0.1), FLOATS[0]),
        (lambda t: 0 if t > 0 else t / 2, INTEGERS),
        (lambda t: (t // 2, t % -3, 0 < t < 5, t in (0, 3)), INTEGERS),
        (lambda t: t * t * t // 2, numpy.uint8([3, 7])),
        (lambda t: round(t / 2) + math.floor(t / 4) + int(t / 3) + float(t), INTEGERS),
        (lambda t: 12 // t if t else -1, INTEGERS),
    ],
)
def test_arithmetic_and_branches_stay_on_the_device(function, x, reasons):
    assert_alike(np.vectorize(function)(gh.asarray(x)), numpy.vectorize(function)(x), 8)
    assert reasons == []


@pytest.mark.parametrize(
    ("function", "x", "reason"),
    [
        (lambda t: t**19 % 1009, INTEGERS, "wider number"),
        (lambda t: 2.0 * 2**t, INTEGERS, "wider number"),
        (lambda t: abs(t**0.5), FLOATS, "wider number"),
        (lambda t: (t > 0) + (t > 5), INTEGERS, "two bools"),
        (collatz_steps, INTEGERS + 20, "branches too often"),
        (caught, FLOATS, "more than arithmetic"),
        (lambda t: isinstance(t, float), FLOATS, "isinstance"),
        (lambda t: len(f"{t}"), INTEGERS, "text"),
        (lambda t: t + INTEGERS[0], INTEGERS, "ndarray"),
    ],
)
def test_anything_else_runs_on_the_host(function, x, reason, reasons):
    assert_alike(np.vectorize(function)(gh.asarray(x)), numpy.vectorize(function)(x), 8)
    assert len(reasons) == 1
    assert reason in reasons[0]


def test_a_function_on_the_host_may_take_vectors_and_return_device_arrays(reasons):
    x = gh.asarray(INTEGERS)
    assert np.vectorize(lambda line: line.sum(), signature="(n)->()")(x).item() == 7
    assert np.vectorize(lambda t: np.sum([t, 1]))(x).tolist() == [4, -6, 1, 12]
    assert reasons == ["it has a signature", "it uses numpy.sum"]


def test_a_function_with_state_is_called_for_each_element(reasons):
    counter = itertools.count()
    assert np.vectorize(lambda t: t + next(counter), [int])(gh.zeros(3, int)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("function", "error"), [(lambda t: 1 / t, ZeroDivisionError), (math.log, ValueError)]
)
def test_pythons_errors_are_raised(function, error):
    with pytest.raises(error):
        np.vectorize(function)(gh.asarray(FLOATS))


def test_the_host_is_declared():
    x = gh.asarray(FLOATS)
    with gh.emulation("warn"), pytest.warns(gh.EmulationWarning, match="runs caught on the host"):
        np.vectorize(caught)(x)
    with gh.emulation("error"), pytest.raises(gh.UnsupportedError, match="cannot run caught"):
        np.vectorize(caught)(x)


def test_apply_along_axis_runs_a_plain_function_once_for_all_lines(monkeypatch):
    def spread(line, by=numpy.float64(2)):  # noqa: B008
        return [by * np.square(line - line.min()).max(), numpy.sum(line[::2]) / len(line)]

    values = numpy.arange(24, dtype="float32").reshape(2, 4, 3) ** 2
    want = numpy.stack(
        [2.0 * (numpy.ptp(values, 1) ** 2).astype(float), values[:, ::2].sum(1) / 4], 1
    )
    monkeypatch.setattr(numpy, "ndindex", pytest.fail)
    assert_alike(np.apply_along_axis(spread, 1, values), want, 0)
