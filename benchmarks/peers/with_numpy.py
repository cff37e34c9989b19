"""NumPy, writing to `out` and in place wherever it can."""

from functools import partial
from types import ModuleType

import numpy as np

import gpuhal as gh
from benchmarks.peers import Table, listed
from gpuhal.cli.bench.case import Contender, Staged
from gpuhal.cli.bench.cases import cliffs, linalg, unmarked
from gpuhal.cli.bench.cases.programs import arithmetic_chain, tanh_chain


def per_channel(axis, *vectors):
    """Shape vectors to broadcast along one of four axes."""
    return [vector.reshape(-1, *[1] * (3 - axis)) for vector in vectors]


def other_axes(axis):
    """Return the axes that batch norm sums over."""
    return tuple(each for each in range(4) if each != axis)


def shared_table(xp: ModuleType) -> Table:
    """Return the idioms that read the same in NumPy and CuPy."""

    def stack(x, out, order):
        return partial(xp.stack, [x[row] for row in order], out=out)

    def draw(method):
        def prepare(out):
            function = getattr(xp.random.default_rng(0), method)
            return partial(function, out.shape, dtype=xp.float32, out=out)

        return Staged(prepare)

    return {
        "copy": lambda x, out: xp.copyto(out, x),
        "cast": lambda x, out: xp.copyto(out, x),
        "stack": Staged(stack),
        "add": lambda x, y, out: xp.add(x, y, out=out),
        "divide": lambda x, y, out: xp.divide(x, y, out=out),
        "less": lambda x, y, out: xp.less(x, y, out=out),
        "relu": lambda x, out: xp.maximum(x, 0, out=out),
        "tanh": lambda x, out: xp.tanh(x, out=out),
        "exp": lambda x, out: xp.exp(x, out=out),
        "log": lambda x, out: xp.log(x, out=out),
        "sqrt": lambda x, out: xp.sqrt(x, out=out),
        "add_": lambda x, y: xp.add(x, y, out=x),
        "relu_": lambda x: xp.maximum(x, 0, out=x),
        "clamp_": lambda x: xp.clip(x, -1, 1, out=x),
        "scatter_add": lambda table, at, x: xp.add.at(table, at, x),
        "mask": lambda x, above: x[x > above],
        "uniform": draw("random"),
        "normal": draw("standard_normal"),
        "sum": lambda x, axis: x.sum(axis),
        "max": lambda x, axis: x.max(axis),
        "argmax": lambda x, axis: x.argmax(axis),
        "var": lambda x, axis: x.var(axis),
        "cumulative_sum": lambda x, out, axis: xp.cumsum(x, axis, out=out),
        "unstable_sort": lambda x: xp.sort(x),
        "matmul": lambda x, y, out: xp.matmul(x, y, out=out),
        "narrow_weights": lambda x, w, out: xp.matmul(x, w.astype(x.dtype), out=out),
        "fft": lambda x: xp.fft.fft(x),
        "fftn": lambda x: xp.fft.fftn(x),
        **linalg.idioms(xp.linalg),
        "stencil": partial(unmarked.stencil, xp),
        "formula": partial(unmarked.formula, xp),
        "distances": partial(unmarked.distances, xp),
        "fill_rows": cliffs.fill_rows,
        "searchsorted": lambda x, wanted, sorter: xp.searchsorted(x, wanted, sorter=sorter),
        "any": lambda x: x.any(),
        "nanmax": lambda x: xp.nanmax(x),
        "inverse_power": lambda x, out: xp.power(x, -1, out=out),
        "floor_divide": lambda x, out: xp.floor_divide(x, 7, out=out),
        "stack_views": Staged(lambda x: partial(xp.stack, list(x))),
        "new_add": lambda x, y: x + y,
        "new_exp": lambda x: xp.exp(x),
        "new_select": lambda cond, x, y: xp.where(cond, x, y),
    }


def _sigmoid(x, out):
    np.exp(np.negative(x, out=out), out=out)
    out += 1
    np.reciprocal(out, out=out)


def _elu(x, out):
    np.expm1(np.minimum(x, 0, out=out), out=out)
    np.maximum(x, out, out=out)


def _sigmoid_grad(y, dy, out):
    np.multiply(np.subtract(1, y, out=out), y, out=out)
    out *= dy


def _tanh_grad(y, dy, out):
    np.subtract(1, np.square(y, out=out), out=out)
    out *= dy


def _adam(var, m, v, grad):
    m += (grad - m) * 0.1
    v += (grad * grad - v) * 0.001
    var -= 1e-3 * 0.001**0.5 / 0.1 * m / (np.sqrt(v) + 1e-8)


def _inference(x, out, scale, offset, mean, variance, axis):
    gain = scale / np.sqrt(variance + 1e-5)
    gain, shift = per_channel(axis, gain, offset - mean * gain)
    np.multiply(x, gain, out=out)
    out += shift


def _training(x, out, scale, offset, axis):
    axes = other_axes(axis)
    mean = x.mean(axes, keepdims=True)
    _inference(x, out, scale, offset, mean.ravel(), x.var(axes, mean=mean), axis)


_TABLE = {
    **shared_table(np),
    "select": lambda cond, x, y, out: np.where(cond, x, y),
    "leaky_relu": lambda x, out: np.maximum(x, np.multiply(x, 0.01, out=out), out=out),
    "elu": _elu,
    "sigmoid": _sigmoid,
    "relu_grad": lambda y, dy, out: np.multiply(dy, y > 0, out=out),
    "elu_grad": lambda y, dy, out: np.multiply(dy, np.minimum(y, 0, out=out) + 1, out=out),
    "sigmoid_grad": _sigmoid_grad,
    "tanh_grad": _tanh_grad,
    # With its default mode, `take` writes to a buffer first.
    "gather": lambda table, at, out: np.take(table, at, 0, out, mode="clip"),
    "mask": {
        "": lambda x, above: x[x > above],
        "compress": lambda x, above: np.compress(x > above, x),
    },
    "adam": _adam,
    "batch_norm_inference": _inference,
    "batch_norm_training": _training,
    "sort": lambda x: np.sort(x, stable=True),
    "argsort": lambda x: np.argsort(x, stable=True),
    "arithmetic_chain": lambda x, y, out: arithmetic_chain(np, x, y),
    "tanh_chain": lambda x, y, out: tanh_chain(np, x, y),
}


def contender(device: gh.Device) -> Contender:
    """Return NumPy."""
    return Contender(
        "NumPy",
        np.__version__,
        lambda case, _: listed(_TABLE, case),
        gh.Array.numpy,
        compiles=False,
    )
