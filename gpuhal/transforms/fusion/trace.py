"""Recording what a function does to its arrays.

A function is traced on every call, so Python's own state is never stale. What makes that cheap is
that nodes form a tree: a call that does as an earlier one did follows its path, and finds each node
already checked, and at the end the kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from threading import get_ident
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array, wrap
from gpuhal.arrays.ufunc import Guard, Ufunc, pending_work
from gpuhal.dispatch import operands
from gpuhal.engines import elementwise
from gpuhal.expressions.nodes import Function
from gpuhal.expressions.rows import Row
from gpuhal.runtime import dtypes
from gpuhal.runtime.activity import ACTIVITY, setting
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType
from gpuhal.runtime.view import Shape

_FITS_ANY_FLOAT = 65000  # float16 ends at 65504
_ORDER = count()


@dataclass(eq=False, slots=True)
class Node:
    """An array that is read, or else an op on earlier nodes and on numbers."""

    place: int
    """For an array that is read, its place in `Trace.arrays`. Else it rises along any path."""
    shape: Shape = ()
    dtype: DType = dtypes.BOOL
    ufunc: Ufunc | None = None
    row: Row | None = None
    function: Function | None = None
    """What the op computes, which is then cast to `dtype`."""
    guard: Guard | None = None
    operands: tuple[Node | int, ...] = ()
    """An int is a place in `Trace.numbers`."""
    following: dict[tuple[object, ...], Node] = field(default_factory=dict)
    evaluators: dict[tuple[Node, ...], Callable[..., list[Array]]] = field(default_factory=dict)
    """For each choice of results, the `run` of their `Evaluator`."""


@dataclass(slots=True)
class Tree:
    """The paths that a function's calls have taken."""

    root: Node = field(default_factory=lambda: Node(0))
    size: int = 0

    def __reduce__(self) -> tuple[type[Tree], tuple[()]]:
        return Tree, ()  # a function that is sent to another process starts afresh there


class Trace:
    """One call's path, with the arrays and the numbers that it reads.

    The kernel runs after the function has returned. So if the function writes to an array that it
    has read, that is copied first, and the ops so far read the copy.
    """

    __slots__ = (
        "_activity",
        "_copies",
        "_known",
        "_outs",
        "_thread",
        "_tree",
        "_watchers",
        "arrays",
        "context",
        "given",
        "last",
        "numbers",
        "open",
        "parts",
    )

    def __init__(self, tree: Tree, context: Context | None, outs: Sequence[Any]) -> None:
        self._tree = tree
        self._known: dict[int, Node] = {}
        self._copies: dict[int, Array] = {}  # by their place in `arrays`
        self._watchers: list[Any] | None = None
        self._activity, self._thread, self._outs = ACTIVITY.get(), get_ident(), outs
        self.context = context
        self.last = tree.root
        self.open = True
        self.arrays: list[Array] = []
        self.numbers: list[complex] = []
        self.given: list[object] = []
        """The function's arguments that are not arrays."""
        self.parts: list[tuple[Any, str, Any]] = []
        """Each complex tracer whose `real` or `imag` was taken, that name, and the view."""

    def read(self, array: Array) -> Node:
        """Return the node that reads an array."""
        node = self._known.get(id(array))
        if node is None or node.place in self._copies:
            view = array._view
            if view.context is not self.context:
                self.context = operands.common_context("fuse", array, known=self.context)
            view.settle()  # a pending array can change with no write
            if self._watchers is None:
                queue = view.context.queue()
                self._watchers = (queue.pool.pending or pending_work(view.context, queue)).watchers
                self._watchers.append(self._before_write)
            key = (view.form or view.find_form(),)
            node = self.last.following.get(key)
            self.last = node = node or self._add(
                key, Node(len(self.arrays), view.shape, view.dtype)
            )
            self._known[id(array)] = node
            self.arrays.append(array)
        return node

    def _before_write(self, block: Block) -> None:
        if get_ident() != self._thread and any(
            isinstance(out, Array) and out._view.block is block for out in self._outs
        ):
            return  # threads that update one array with `out=` must not undo each other's work
        for place, array in enumerate(self.arrays):
            if array._view.block is block and place not in self._copies:
                with setting(ACTIVITY, self._activity.within("snapshot")):
                    self._copies[place] = wrap(elementwise.copied(array._view))

    def _latest(self, value: Any) -> Any:
        """Return an operand, or a new read of it if it is an array that has since been written."""
        stale = type(value) is Node and not value.ufunc and value.place in self._copies
        return self.read(self.arrays[value.place]) if stale else value

    def close(self) -> None:
        """End the call, and leave in `arrays` what the kernel is to read."""
        self.open = False
        if self._watchers is not None:
            with suppress(ValueError):  # Ctrl-C came before it was added
                self._watchers.remove(self._before_write)
        self.parts.clear()  # they refer to the trace, and a cycle would keep its arrays
        for place, copy in self._copies.copy().items():
            self.arrays[place] = copy

    def upload(self, value: object, what: str) -> Array:
        """Return host data as an array on the device of the others."""
        context = self.context or operands.context_for(what)
        return wrap(operands.view(value, context, what))

    def apply(
        self,
        ufunc: Ufunc,
        values: Sequence[Any],
        dtype: DType | None = None,
        into: Node | None = None,
    ) -> Node:
        """Return the node of an op on nodes and scalars, cast to `dtype` or as if stored `into`."""
        if self._copies:
            values = [self._latest(value) for value in values]
        special = ufunc.special(values)
        if special and any(values[-1] is each for each in self.given):
            special = None  # an argument is likely to change, and must compile nothing
        key: list[object] = [ufunc, special, dtype, into]
        scalars = []
        for place, value in enumerate(values):
            if type(value) is Node:
                key.append(value)
            else:
                key.append(type(value))
                scalars.append(place)
        known = tuple(key)
        node = self.last.following.get(known)
        node = node or self._add(known, self._new(ufunc, special or ufunc.row, values, dtype, into))
        if scalars:
            assert node.function
            inputs, labels = node.function.inputs, ufunc.labels
            self.numbers += [_number(values[k], inputs[k], labels[k]) for k in scalars]
            if node.guard and scalars[-1] == len(values) - 1:
                node.guard(np.asarray(values[-1]), ())
        self.last = node
        return node

    def _new(
        self, ufunc: Ufunc, row: Row, values: Sequence[Any], dtype: DType | None, into: Node | None
    ) -> Node:
        kinds = list(map(operands.kind_of, values))
        function = row.function(kinds)
        shape = ufunc.broadcast([value.shape if type(value) is Node else () for value in values])
        if into:
            operands.require_castable(shape, function.result, into, ufunc.name)
            shape, dtype = into.shape, into.dtype
        places = count(len(self.numbers))
        taken = tuple(value if type(value) is Node else next(places) for value in values)
        stored = function.result if dtype is None else dtype
        return Node(next(_ORDER), shape, stored, ufunc, row, function, ufunc.guard(kinds), taken)

    def _add(self, key: tuple[object, ...], node: Node) -> Node:
        self._tree.size += 1
        return self.last.following.setdefault(key, node)


def _number(value: Any, dtype: DType, what: str) -> complex:
    """Return a scalar as the Python number that a function's input takes, or refuse it."""
    kind = type(value)
    if dtypes.is_float(dtype) and (kind is float or kind is int) and abs(value) < _FITS_ANY_FLOAT:
        return float(value)
    scalar = (
        operands.as_input(value, dtype, what) if kind in PYTHON_SCALARS else value.astype(dtype)
    )
    number: complex = scalar.item()
    return number
