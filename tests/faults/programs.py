"""The ops of the model's random programs, each beside what NumPy does for it.

All work on int32 matrices, so that results are exact and kernels are few. Each takes `a`, which it
may write, `b` of the same shape, `rows`, an index for each row, and the generator. It returns a
matrix of that shape.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

import gpuhal as gh
from gpuhal import ops

INT = np.dtype("int32")
_WORD = 2**32 - 1


class HostState:
    """What the device keeps besides arrays: a generator's place, and errors yet to be raised."""

    def __init__(self, key, counter):
        self.key, self.counter = key, counter
        self.errors = Counter()
        """By the bad index, which is never used twice."""

    def integers(self, shape, bound):
        size = shape[0] * shape[1]
        words = [word for k in range(-(-size // 4)) for word in self._philox(self.counter + k)]
        self.counter += 256 * size
        return (np.array(words[:size]) % bound).astype(INT).reshape(shape)

    def _philox(self, counter):
        a, b, c, d = ((counter >> shift) & _WORD for shift in (0, 32, 64, 96))
        low, high = self.key & _WORD, self.key >> 32
        for _ in range(10):
            p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
            a, b, c, d = (q >> 32) ^ b ^ low, q & _WORD, (p >> 32) ^ d ^ high, p & _WORD
            low, high = (low + 0x9E3779B9) & _WORD, (high + 0xBB67AE85) & _WORD
        return a, b, c, d

    def valid(self, rows):
        """Return which indices are in range, and expect an error for any other."""
        good = (-len(rows) <= rows) & (rows < len(rows))
        self.errors.update(rows[~good].tolist())
        return good


class Step(NamedTuple):
    device: object
    host: object


def _mix(a, b):
    return a * 5 + (b ^ 3)


_fused_mix = gh.fuse(_mix)


def _assign(a, b, *_):
    a[...] = b
    return a


def _assign_on_host(a, b, *_):
    return _assign(a, b.copy())


def _subtract_in_place(a, b, *_):
    a -= b
    return a


def _mask(a, b, *_):
    a[b < 0] = 7
    return a


def _gather(a, b, rows, state):
    good = state.valid(rows)
    return b[np.where(good, rows, 0)] * good[:, None]


def _update(a, b, rows, state):
    if state.valid(rows).all():
        for row, values in zip(rows, b.copy(), strict=True):
            a[row] = values
    return a


def _accumulate(a, b, rows, state):
    if state.valid(rows).all():
        np.add.at(a, rows, b.copy())
    return a


def _through_a_list(a, b, *_):
    items = ops.TensorList.from_array(a)
    items[0] = b[-1]
    return items.stack()


def _ramp(a):
    return np.arange(a.size, dtype=INT).reshape(a.shape)


def _on_both(function):
    return Step(function, function)


STEPS = {
    "add": _on_both(lambda a, b, *_: a + b),
    "add a host array": _on_both(lambda a, b, *_: b + _ramp(a)),
    "subtract in place": _on_both(_subtract_in_place),
    "assign": Step(_assign, _assign_on_host),
    "assign by a mask": _on_both(_mask),
    "view": _on_both(lambda a, b, *_: a[::-1]),
    "snapshot": Step(lambda a, b, *_: ops.snapshot(b), lambda a, b, *_: b.copy()),
    "where": Step(lambda a, b, *_: gh.where(a < 0, a, b), lambda a, b, *_: np.where(a < 0, a, b)),
    "fused": Step(lambda a, b, *_: _fused_mix(a, b), lambda a, b, *_: _mix(a, b)),
    "fused in place": Step(
        lambda a, b, *_: _fused_mix(a, b, out=a), lambda a, b, *_: _assign(a, _mix(a, b))
    ),
    "gather": Step(lambda a, b, rows, _: ops.gather(b, rows), _gather),
    "scatter": Step(lambda a, b, rows, _: ops.scatter(a, rows, b), _update),
    "scatter add": Step(lambda a, b, rows, _: ops.scatter(a, rows, b, op="add"), _accumulate),
    "sum": _on_both(lambda a, b, *_: a + b.sum(axis=1, dtype=INT, keepdims=True)),
    "scan": Step(
        lambda a, b, *_: gh.cumulative_sum(b, axis=1, dtype=INT),
        lambda a, b, *_: np.cumsum(b, axis=1, dtype=INT),
    ),
    "sort": Step(lambda a, b, *_: gh.sort(b), lambda a, b, *_: np.sort(b)),
    "list": Step(_through_a_list, lambda a, b, *_: np.concatenate([b[-1:], a[1:]])),
    "draw": Step(
        lambda a, b, rows, generator: generator.integers(a.shape, 0, 1000, dtype=INT),
        lambda a, b, rows, state: state.integers(a.shape, 1000),
    ),
}


def run(side, program, a, b, closed_over, rows, state):
    """Run steps on one side. Each names its operands among the arrays and the earlier results."""
    values = [a, b, closed_over]
    for name, first, second in program:
        values.append(getattr(STEPS[name], side)(values[first], values[second], rows, state))
    return values[-1]
