"""What tests share: sample data, exact comparison, guarded outputs and child processes."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.runtime.activity import observing_every_thread

ROOT = Path(__file__).parent.parent
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]
WIDTHS = ["uint8", "float16", "float32", "int64", "complex128"]
"""A dtype of each element width."""


def sample(shape, dtype, seed=0):
    """Ordinary values: integers over their whole range, and floats near 1."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = random.standard_normal(shape)
    return np.asarray(
        values + 1j * random.standard_normal(shape) if dtype.kind == "c" else values, dtype
    )


def random_bits(shape, dtype, seed=0):
    """Any bit pattern, so that floats include signalling NaNs and subnormals."""
    if np.dtype(dtype).kind == "b":
        return sample(shape, dtype, seed)
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return sample(count, "uint8", seed).view(dtype).reshape(shape)


def to_host(value):
    return value.numpy() if isinstance(value, gh.Array) else np.asarray(value)


def assert_same_bits(got, want):
    got, want = to_host(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if got.tobytes() != want.tobytes():
        np.testing.assert_array_equal(got, want)
        raise AssertionError(f"equal values with other bits:\n{got!r}\n{want!r}")


def assert_equal(got, want):
    """Equal values, shape and dtype. NaNs are equal whatever their bits."""
    np.testing.assert_array_equal(to_host(got), np.asarray(want), strict=True)


class _LaunchList(list):
    def observe(self, step, queue):
        if step.kernel:
            self.append(step)


@contextmanager
def launches():
    """Give a list that gains the step of each launch within the block."""
    with observing_every_thread(noted := _LaunchList()):
        yield noted


def require_groups_of(threads):
    """Skip a test whose own kernel needs larger groups than the device has."""
    if gh.device().capabilities.max_group_size < threads:
        pytest.skip(f"the device has no groups of {threads} threads")


class Guarded:
    """An array in the middle of a larger one, whose other elements must not change."""

    def __init__(self, values, margin=64):
        values = np.asarray(values)
        self._margin = margin
        self._before = random_bits(values.size + 2 * margin, values.dtype, seed=99)
        self._before[margin : margin + values.size] = values.ravel()
        self._whole = gh.asarray(self._before)
        self.array = self._whole[margin : margin + values.size].reshape(values.shape)

    def check(self):
        after = self._whole.numpy()
        for side in slice(self._margin), slice(-self._margin, None):
            assert_same_bits(after[side], self._before[side])


class Layout:
    """A way to place an array of some shape inside a larger one, with steps and permuted axes."""

    def __init__(self, shape, order, steps, leads):
        self.shape, self.order, self.steps, self.leads = shape, order, steps, leads

    def __repr__(self):
        return f"Layout({self.shape}, {self.order}, {self.steps}, {self.leads})"

    def place(self, dtype, seed=0, make=random_bits):
        """Return the host's base and view, then the device's."""
        axes = [(self.shape[a], self.steps[a], self.leads[a]) for a in self.order]
        base = make([lead + n * abs(step) for n, step, lead in axes], dtype, seed)
        trim = (*(slice(lead, None) for _, _, lead in axes), ...)
        step = (*(slice(None, None, step) for _, step, _ in axes), ...)
        back = [int(axis) for axis in np.argsort(self.order)]
        on_device = gh.asarray(base)
        view = base[trim][step].transpose(back)
        return base, view, on_device, gh.permute_dims(on_device[trim][step], back)


@st.composite
def layouts(draw, shape):
    rank = len(shape)
    if draw(st.integers(0, 3)) == 0:
        return Layout(shape, list(range(rank)), [1] * rank, [0] * rank)
    return Layout(
        shape,
        draw(st.permutations(range(rank))),
        [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape],
        [draw(st.sampled_from([0, 0, 1, 4])) for _ in shape],
    )


def shapes(min_rank=0, max_rank=4):
    extents = st.sampled_from([2, 3, 1, 4, 5, 8, 0, 17])
    return st.lists(extents, min_size=min_rank, max_size=max_rank).map(tuple)


@st.composite
def broadcastable(draw, shape):
    """A shape that broadcasts to `shape`."""
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(1 if draw(st.integers(0, 3)) == 3 else extent for extent in kept)


def run_python(code, *arguments, device=None, env=None, timeout=300):
    """Run a program, or with a Path a script, in a new process that sees this checkout."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])} | (env or {})
    if device:
        variables["GPUHAL_DEVICE"] = device.spec
    program = [str(code)] if isinstance(code, Path) else ["-c", textwrap.dedent(code)]
    command = [sys.executable, *program, *map(str, arguments)]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=timeout)
