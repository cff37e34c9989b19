"""Python kernels with the rest of the library: schedules, plans, pickles, emulation and draws."""

import math
import pickle

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.transforms.python_kernels import launching
from tests.python_kernels.oracle import agreed
from tests.support import assert_equal, launches, run_python

OFFSET = 0.5


def _shifted(x, by=1):
    return math.floor(x) + by * OFFSET


@gh.kernel
def axpy(y, x, a):
    for i in gh.parallel(len(y)):
        y[i] += a * x[i]


def test_a_new_scalar_runs_the_same_schedule(monkeypatch):
    y, x = gh.zeros(3, "float32"), gh.ones(3, "float32")
    axpy(y, x, 1.0)
    monkeypatch.setattr(launching.Runner, "sizes", None)
    with launches() as seen:
        axpy(y, x, 2.5)
    assert (y.numpy().tolist(), [each.op for each in seen]) == ([3.5] * 3, ["axpy"])


def test_pending_work_reads_an_array_as_it_was_before_the_kernel():
    y = gh.ones(3, "float32")
    doubled = y + y
    axpy(y, doubled + 1, 1.0)
    assert (doubled.numpy().tolist(), y.numpy().tolist()) == ([2] * 3, [4] * 3)


@gh.kernel
def draw(out, whole, rng):
    for i, j in gh.parallel(2, 3):
        for k in range(4):
            out[i, j, k] = rng.uniform()
        out[i, j, 4] = rng.normal() + rng.normal(1, stddev=2) + rng.uniform(-2, 5)
        whole[i, j, 0] = rng.integers(-3, 4)
        for _ in range(1100):  # past the stream's own counts
            whole[i, j, 1] ^= rng.bits()


def _drawn():
    return np.zeros((2, 3, 5), "float32"), np.zeros((2, 3, 2), "int64")


def test_draws_agree_with_ordinary_python_and_with_the_generator():
    rng = gh.random.Generator.from_state(key=5, counter=2**64 - 300)
    got = agreed(draw, *_drawn(), rng, rtol=1e-6)
    for number in range(6):
        own = gh.random.Generator.from_state(key=5, counter=rng.counter + 256 * number)
        with gh.emulation("force"):
            assert_equal(own.uniform(4), got.reshape(6, 5)[number, :4])


def test_a_plan_replays_a_kernel_with_fresh_draws():
    def step(out, whole, rng):
        draw(out, whole, rng)
        axpy(out[0, 0], out[1, 1], 2.0)
        draw(out, whole, rng)

    planned, called = gh.random.Generator(1), gh.random.Generator(1)
    got, want = ([gh.asarray(each) for each in _drawn()] for _ in range(2))
    replay = gh.plan(lambda *arrays: step(*arrays, planned), *got)
    for _ in range(2):
        replay(*got)
        step(*want, called)
        for pair in zip(got, want, strict=True):
            assert_equal(pair[0], pair[1].numpy())
    assert planned.counter == called.counter == gh.random.Generator(1).counter + 4 * 6 * 256


def test_print_works_under_forced_emulation(capsys):
    @gh.kernel
    def show(x):
        for i in gh.parallel(len(x)):
            print(i, x[i], x, f"{math.sqrt(x[i]):.1f}")

    with gh.emulation("force"):
        show(gh.asarray([4, 9], "int32"))
    assert capsys.readouterr().out == "0 4 [4 9] 2.0\n1 9 [4 9] 3.0\n"


def test_float64_is_native_or_else_emulated_with_its_line(device):
    @gh.kernel
    def thirds(out):
        for i in gh.parallel(len(out)):
            out[i] = i / 3

    out = gh.zeros(3, "float32")
    if device.capabilities.float64:
        with gh.emulation("error"):
            thirds(out)
    else:
        line = thirds.__wrapped__.__code__.co_firstlineno + 3
        with pytest.warns(gh.EmulationWarning, match=f"float64 at line {line}"):
            thirds(out)
    assert_equal(out, np.float32([0, 1 / 3, 2 / 3]))


def _closure(table):
    @gh.kernel
    def look_up(out):
        for i in gh.parallel(len(out)):
            out[i] = _shifted(table[i])

    return look_up


@pytest.mark.host_only
def test_a_pickle_runs_where_the_source_is_not(device):
    data = pickle.dumps(_closure(np.float32([1.25, 2.75])))
    assert b"python_kernels." not in data.replace(b"python_kernels/", b"")
    code = """
import pickle, sys, gpuhal as gh
kernel = pickle.loads(pickle.dumps(pickle.loads(bytes.fromhex(sys.argv[1]))))
kernel(out := gh.zeros(2, "float32"))
assert out.numpy().tolist() == [1.5, 2.5]
assert "tests" not in sys.modules
"""
    assert run_python(code, data.hex(), device=device).returncode == 0
