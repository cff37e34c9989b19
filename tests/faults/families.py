"""A call from each family of ops, for tests that break it at every point in turn.

Each takes `Operands`. The model's steps come first, and need no kernels beyond the model's.
"""

from typing import NamedTuple

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.transforms import trees
from tests.faults import programs
from tests.support import sample, to_host


class Operands(NamedTuple):
    target: gh.Array
    """The only one that a call may write."""
    source: gh.Array
    rows: gh.Array

    @classmethod
    def make(cls, shape, dtype):
        rows = sample(shape[0], "int32") % shape[0]
        return cls(*map(gh.asarray, (sample(shape, dtype, 1), sample(shape, dtype, 2), rows)))

    def values(self):
        return as_bytes(tuple(self))


def as_bytes(result):
    leaves = []
    trees.split(result, "", leaves)
    return [to_host(leaf).tobytes() for _, leaf in leaves if leaf is not None]


def _step(step):
    return lambda x: step.device(x.target, x.source[::-1], x.rows, gh.random.Generator(1))


def _plan(x):
    def function(a, b, rows):
        program = [("gather", 0, 1), ("draw", 0, 0), ("add a host array", 0, 4), ("add", 3, 5)]
        return programs.run("device", program, a, b, x.source, rows, generator)

    generator = gh.random.Generator(1)
    plan = gh.plan(function, *x)
    return plan(*x), plan(x.source, x.target, x.rows)


def _streams(x):
    host = np.empty(x.source.shape, x.source.dtype, "F")
    with gh.Stream():
        gathered = ops.gather(x.source, x.rows)
    with gh.Stream():
        (gathered + x.source).download(host).synchronize()
    del gathered
    x.source.device.memory.trim()
    return host


def _pending(x):
    kept = x.source * 3 + x.target
    x.target[...] = x.source + 1
    return kept[:]


def _emulated(x):
    with gh.emulation("force"):
        return ops.gather(x.source[::-1], x.rows)


def _growing_list(x):
    items = ops.TensorList(x.source.dtype)
    for row in x.source[:4]:
        items.append(row)
    return items.stack()


def _tensor_array(x):
    items = ops.TensorArray(x.source.dtype, len(x.source))
    items.scatter(range(len(x.source)), x.source)
    return items.concat()


def _batch_norm(x):
    y, mean, _, inverse = ops.batch_norm_training(x.source, x.source[0], x.source[1])
    return y, ops.batch_norm_grad(x.source, x.source[0], mean, inverse, y)


_SMALL = {name: _step(step) for name, step in programs.STEPS.items() if name != "view"} | {
    "read by a mask": lambda x: x.source[x.source < 0],
    "growing list": _growing_list,
    "plan": _plan,
    "streams": _streams,
    "pending": _pending,
    "emulated": _emulated,
}
_LARGE = {
    "adam": lambda x: ops.apply_adam(x.target, x.source + 0, abs(x.source), x.source, lr=1, step=1),
    "batch norm": _batch_norm,
    "concat": lambda x: gh.concat([x.source, gh.roll(x.source, 3)]),
    "transpose": lambda x: x.source.T.reshape(-1),
    "overlap": lambda x: ops.add_(x.target[1:], x.target[:-1]),
    "variance": lambda x: (gh.var(x.source), gh.argmax(x.source, axis=0)),
    "long scan": lambda x: gh.cumulative_sum(x.source.reshape(-1)),
    "long sort": lambda x: gh.argsort(x.source.reshape(-1)),
    "unique": lambda x: gh.unique_all(x.source),
    "search": lambda x: gh.searchsorted(gh.sort(x.source[0]), x.source),
    "nonzero": lambda x: gh.nonzero(x.source > 0),
    "repeat": lambda x: gh.repeat(x.source, x.rows, axis=0),
    "matmul": lambda x: x.source @ x.source.T,
    "float scatter": lambda x: ops.scatter(x.target, x.rows, x.source, op="add"),
    "advanced index": lambda x: x.source[x.rows, x.rows],
    "normal": lambda x: gh.random.Generator(1).normal(x.source.shape),
    "tensor array": _tensor_array,
    "slice gradient": lambda x: ops.strided_slice_grad(x.source.shape, x.source[1:], [1], [40]),
}


class Family(NamedTuple):
    call: object
    shape: tuple[int, int]
    dtype: str

    def operands(self):
        return Operands.make(self.shape, self.dtype)


FAMILIES = {name: Family(call, (6, 8), "int32") for name, call in _SMALL.items()} | {
    name: Family(call, (40, 2000), "float32") for name, call in _LARGE.items()
}


def families(quick):
    """Return pytest's parameters: those named in `quick`, and the rest marked `stress`."""
    return [
        pytest.param(family, id=name, marks=() if name in quick else pytest.mark.stress)
        for name, family in FAMILIES.items()
    ]
