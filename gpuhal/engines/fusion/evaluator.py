"""Evaluating an expression of elementwise ops: in few fused kernels, or else op by op.

A fused kernel is a new compile, so an expression has to earn it. Until then its ops run one at a
time on their own kernels, with the same bits.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

from gpuhal.dispatch.graph import Instruction, view_of
from gpuhal.dispatch.op import POSITIONAL, Op
from gpuhal.engines.elementwise import Patience
from gpuhal.engines.fusion.run import Run
from gpuhal.expressions.rows import Row
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.view import DeviceArray, View, array_over

LARGE = 1 << 16
"""With this many elements, an expression's first run compiles its kernel in the background."""
WORTH_WAITING = 1 << 20
"""One of this many waits for that kernel at its second run."""
HOT_RUNS = 32
"""A smaller one has its kernel compiled in the background after so many runs."""

_MOST_EXPRESSIONS = 512


class Evaluator:
    """Stores the values of some instructions, the `results`, which have one shape.

    `name` is what a profile calls its launches. By default, it names the ops in each.
    """

    def __init__(
        self, instructions: Sequence[Instruction], results: Sequence[int], name: str = ""
    ) -> None:
        self._instructions, self._results, self._name = instructions, results, name
        self._op = Op(name, self._body, POSITIONAL)
        last = instructions[-1][0].function
        self._least_size = 0 if isinstance(last, Row) else prod(last.shape)
        self._is_one_op = len(instructions) == 1
        self._runs = self._large_runs = 0

    def __call__(
        self, targets: Sequence[View], inputs: Sequence[Any], at_once: bool, lean: bool = False
    ) -> None:
        """Evaluate it on inputs that are each a `Read` or a NumPy scalar.

        `at_once` says to fuse now, even if that means waiting for the compiler.
        `lean` says to keep the temporaries of its one result small, by working in pieces.
        """
        size = self._least_size or targets[0].size
        self._runs += 1
        self._large_runs += size >= WORTH_WAITING
        patience: Patience | None = None
        if self._is_one_op:
            pass  # which has its own kernels
        elif size >= WORTH_WAITING and self._large_runs > 1:
            patience = "tuned"
        elif at_once:
            patience = "general"
        elif size >= LARGE or self._runs > HOT_RUNS:
            patience = "none"

        # The key is as `Op.call` would make it, but for how the inputs overlap each other.
        key: list[Any] = [patience, lean]
        blocks, offsets = [], []
        for target in targets:
            key.append(target.form or target.find_form())
            blocks.append(target.block)
            offsets.append(target.offset)
        written = blocks.copy()
        for value in inputs:
            if type(value) is not tuple:
                key.append(type(value))
                continue
            holder, offset, form = value
            key.append(form)
            blocks.append(block := holder.block)
            offsets.append(offset)
            if block in written:
                for target in targets:
                    key.append(block is target.block and (target.distance_to(offset, form),))
        values = (*targets, *inputs)
        recording = ACTIVITY.get().recorder is not None
        recorded = None if recording else self._op.recorded.get(known := tuple(key))
        if recorded and recorded.repeat(blocks, offsets, values) is not None:
            return
        arguments = (*map(_as_argument, values), (patience, lean))
        if recorded or recording:
            self._op.run_body(arguments, {})
        else:
            self._op.miss(known, arguments, {})

    def _body(self, *given: Any) -> None:
        values = [x._view if isinstance(x, DeviceArray) else x for x in given[:-1]]
        patience, lean = given[-1]
        count = len(self._results)
        run = Run(self._instructions, values[count:], values[:count], self._name)
        if lean:
            run.store_leanly(values[0], patience)
        else:
            run.store(dict(zip(self._results, values[:count], strict=True)), patience)


def _as_argument(value: Any) -> Any:
    if type(value) is tuple:
        value = view_of(value)
    return array_over(value) if isinstance(value, View) else value


@lru_cache(_MOST_EXPRESSIONS)
def evaluator_of(instructions: tuple[Instruction, ...]) -> Evaluator:
    """Return the evaluator of a pending expression's last value."""
    return Evaluator(instructions, (len(instructions) - 1,))
