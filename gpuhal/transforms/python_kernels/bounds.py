"""Intervals that a kernel's integers lie in, worked out on the host from a call's shapes.

They size the launch, and show which checks and atomics a call can do without.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, Kind

Interval = tuple[int, int]
"""The least and the greatest value."""

Symbol = tuple[int, int | None]
"""The place of an array among the leaves and an axis of it, or the place of a number and None."""

_HUGE = 2**200
_ANY = -_HUGE, _HUGE


@dataclass(frozen=True, eq=False, slots=True)
class Bound:
    """An interval that `rule` makes from the operands', unless a call gives `symbol` a value."""

    rule: Callable[..., Interval]
    operands: tuple[Bound, ...] = ()
    symbol: Symbol | None = None

    def symbols(self) -> Iterator[Symbol]:
        return (each.symbol for each in _in_order(self, {}) if each.symbol)


def _in_order(root: Bound, known: Mapping[Bound, object]) -> Iterator[Bound]:
    seen, stack = set(), [root]  # a long chain would overflow Python's own stack
    while stack:
        if missing := [x for x in stack[-1].operands if x not in seen and x not in known]:
            stack += missing
        elif (bound := stack.pop()) not in seen:
            seen.add(bound)
            yield bound


@dataclass
class Sizes:
    """The intervals in one call, and what else its layouts and its device decide."""

    values: Mapping[Symbol, int]
    self_overlapping: frozenset[int] = frozenset()
    """The places of the arrays in which two indices may name one element."""
    summable: frozenset[int] = frozenset()
    """Those of the arrays of which each of `threads` threads could have a private copy."""
    threads: int = 1
    _known: dict[Bound, Interval] = field(default_factory=dict)

    def of(self, bound: Bound) -> Interval:
        if bound not in self._known:
            for each in _in_order(bound, self._known):
                if each.symbol and each.symbol in self.values:
                    self._known[each] = (self.values[each.symbol],) * 2
                else:
                    self._known[each] = each.rule(*(self._known[x] for x in each.operands))
        return self._known[bound]

    def exactly(self, bound: Bound) -> int | None:
        low, high = self.of(bound)
        return low if low == high else None

    def within(self, bound: Bound, limits: Interval) -> bool:
        low, high = self.of(bound)
        return limits[0] <= low and high <= limits[1]


def between(low: int, high: int, symbol: Symbol | None = None) -> Bound:
    return Bound(lambda: (low, high), (), symbol)


def limits_of(kind: Kind) -> Interval:
    """Return the interval of a type's values. Those of floats are not followed."""
    dtype: DType = PYTHON_SCALARS[kind] if isinstance(kind, type) else kind
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else _ANY


def wrapped(bound: Bound, kind: Kind) -> Bound:
    """Return the bound of a value once it has been made to fit a type."""
    low, high = limits_of(kind)
    return Bound(lambda x: x if low <= x[0] and x[1] <= high else (low, high), (bound,))


def union(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def _at_corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    corners = [function(x, y) for x in a for y in b]
    return min(corners), max(corners)


def _floor_divide(a: Interval, b: Interval) -> Interval:
    if min(b) > 0 or max(b) < 0:
        return _at_corners(operator.floordiv, a, b)
    return -max(map(abs, a)), max(map(abs, a))


def _remainder(a: Interval, b: Interval) -> Interval:
    if a[0] == a[1] and b[0] == b[1] != 0:
        return (a[0] % b[0],) * 2
    return min(b[0] + 1, 0), max(b[1] - 1, 0)


def _bitwise_and(a: Interval, b: Interval) -> Interval:
    masks = [high for low, high in (a, b) if low >= 0]
    return (0, min(masks)) if masks else _ANY


def _power(a: Interval, b: Interval) -> Interval:
    if min(b) < 0 or max(b) > 64:
        return _ANY
    if b[0] == b[1] and min(a) >= 0:
        return a[0] ** b[0], a[1] ** b[0]
    most = max(1, *map(abs, a)) ** max(b)
    return -most, most


def _shift(function: Callable[[int, int], int]) -> Callable[..., Interval]:
    return lambda a, b: _at_corners(function, a, b) if min(b) >= 0 and max(b) <= 64 else _ANY


RULES: dict[str, Callable[..., Interval]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "subtract": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "multiply": lambda a, b: _at_corners(operator.mul, a, b),
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "pow": _power,
    "negative": lambda a: (-a[1], -a[0]),
    "positive": lambda a: a,
    "abs": lambda a: (max(a[0], -a[1], 0), max(map(abs, a))),
    "bitwise_and": _bitwise_and,
    "bitwise_left_shift": _shift(operator.lshift),
    "bitwise_right_shift": _shift(operator.rshift),
    "minimum": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "maximum": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
}
"""By the name of a row, the interval of its result in unbounded integers."""


def below(bound: Bound, limit: Bound, gap: int) -> Bound:
    """Return the bound of a value that is known to be at least `gap` below another."""
    return Bound(lambda x, y: (x[0], min(x[1], y[1] - gap)), (bound, limit))


def above(bound: Bound, limit: Bound, gap: int) -> Bound:
    """Return the bound of a value that is known to be at least `gap` above another."""
    return Bound(lambda x, y: (max(x[0], y[0] + gap), x[1]), (bound, limit))
