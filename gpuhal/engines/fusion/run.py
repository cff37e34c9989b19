"""One evaluation of an expression: its stages, each in one kernel or else op by op."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from gpuhal.dispatch.graph import Instruction
from gpuhal.engines import elementwise
from gpuhal.engines.elementwise import Patience
from gpuhal.engines.elementwise_kernels import has_room
from gpuhal.engines.fusion import stages
from gpuhal.engines.reduce.fused import Reduction
from gpuhal.expressions.nodes import Computation, Expression, Input, cast
from gpuhal.expressions.rows import Row
from gpuhal.runtime import layout
from gpuhal.runtime.activity import named
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Shape, View, allocate

_LEAN_BYTES = 16 << 20  # in the temporaries of one piece
_MOST_NAMED = 8  # ops, in the name of a fused launch
_MOST_COMPUTATIONS = 512
_MOST_GPU_ARRAYS = 24  # in a kernel, which holds a pack of each in registers


class Run:
    """One evaluation. It knows values by their places, as instructions refer to them."""

    def __init__(
        self,
        instructions: Sequence[Instruction],
        inputs: Sequence[Any],
        targets: list[View],
        name: str,
    ) -> None:
        self._instructions, self._inputs = instructions, inputs
        self._operations = [each[0] for each in instructions]
        self._operands = [each[1:] for each in instructions]
        self._context, self._name = targets[0].context, name
        self._dense_targets = all(each.contiguous for each in targets)
        self._values: dict[int, Any] = {~k: value for k, value in enumerate(inputs)}
        self._shapes: dict[int, Shape] = {k: value.shape for k, value in self._values.items()}
        self._dtypes: dict[int, DType] = {k: value.dtype for k, value in self._values.items()}
        for k, (operation, own) in enumerate(zip(self._operations, self._operands, strict=True)):
            shapes = {self._shapes[j] for j in own} - {()}
            self._shapes[k] = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
            self._dtypes[k] = operation.dtype
        last = len(instructions) - 1
        self._reduction: Reduction | None = self._operations[last].function
        if isinstance(self._reduction, Row):
            self._reduction, self._shapes[last] = None, targets[0].shape
        elif self._reduction:
            self._shapes[last] = self._reduction.shape
            self._shapes |= {j: self._reduction.shape for j in self._operands[last] if j >= 0}

    def store(self, targets: dict[int, View], patience: Patience | None) -> None:
        """Store some ops' values. Only the last launches write the targets, which may be inputs."""
        everything = range(len(self._operations))
        for k, target in targets.items():
            self._shapes[k] = self._shapes[k] if self._reduction else target.shape
        if len(targets) > 1:
            together = self._fits(max(targets), self._reads(everything), len(targets))
            if not (together and patience and self._try_fused(everything, targets, patience)):
                self._in_stages({}, set(targets), patience)
                for k, target in targets.items():
                    elementwise.copy(target, self._values[k])
        else:
            self._in_stages(targets, set(targets), patience)

    def store_leanly(self, target: View, patience: Patience | None) -> None:
        """Store the last op's value with no large temporary, but for what the program itself had.

        That is the operand of a reduction, or the value for a target that overlaps an input.
        """
        last = len(self._operations) - 1
        found = self._stages({last}, patience)
        if patience and last and len(found) == 1 and self._try_stage(found[last], target, patience):
            return
        if self._reduction:
            (operand,) = self._operands[last]
            if operand >= 0:
                stored = self._values[operand] = self._new(operand)
                earlier = Run(self._instructions[:-1], self._inputs, [stored], self._name)
                earlier.store_leanly(stored, patience)
            self._one_by_one([last], target, set())
            return
        overlaps = any(isinstance(x, View) and x.overlaps(target) for x in self._inputs)
        stored = self._new(last) if overlaps else target
        nbytes = [prod(self._shapes[k]) * self._dtypes[k].itemsize for k in range(last)]
        count = -(-stages.most_held(self._operands, nbytes) // _LEAN_BYTES)
        for piece, *inputs in _pieces(count, stored, self._inputs):
            Run(self._instructions, inputs, [piece], self._name).store({last: piece}, patience)
        if overlaps:
            with named(self._name_of([last])):
                elementwise.copy(target, stored)

    def _stages(self, kept: set[int], patience: Patience | None) -> dict[int, list[int]]:
        count = len(self._operations)
        if patience is None or count == 1:
            return {k: [k] for k in range(count)}
        sizes = [prod(self._shapes[k]) for k in range(count)]
        costly = [self._is_costly(k) for k in range(count)]
        return stages.split(self._operands, kept, sizes, costly, self._fits)

    def _in_stages(
        self, targets: dict[int, View], kept: set[int], patience: Patience | None
    ) -> None:
        found = self._stages(kept, patience)
        reads = {k: self._reads(ops) for k, ops in found.items()}
        last_read = {j: k for k, own in reads.items() for j in own}
        for k, ops in found.items():
            done_with = {j for j in reads[k] if last_read[j] == k and j not in kept}
            if not (len(ops) > 1 and patience and self._try_stage(ops, targets.get(k), patience)):
                self._one_by_one(ops, targets.get(k), done_with)
            for j in done_with:
                self._values.pop(j, None)

    def _try_stage(self, ops: Sequence[int], target: View | None, patience: Patience) -> bool:
        last = ops[-1]
        if self._reduction and last == len(self._operations) - 1:
            assert target
            inputs, element = self._traced(ops[:-1], self._operands[last])
            with named(self._name_of(ops)):
                if self._reduction.try_fused(target, element, inputs, patience):
                    return True
            if len(ops) == 2 or not self._try_stage(ops[:-1], None, patience):
                return False
            self._one_by_one([last], target, set(self._operands[last]))
            return True
        target = target or self._new(last)
        if fused := self._try_fused(ops, {last: target}, patience):
            self._values[last] = target
        return fused

    def _try_fused(self, ops: Sequence[int], targets: dict[int, View], patience: Patience) -> bool:
        inputs, computation = self._traced(ops, list(targets))
        with named(self._name_of(ops)):
            return elementwise.launch(computation, list(targets.values()), inputs, patience)

    def _one_by_one(self, ops: Sequence[int], target: View | None, done_with: set[int]) -> None:
        """Run a stage op by op. Each temporary goes after its last use, as in the program."""
        last_use = {j: k for k in ops for j in self._operands[k]}
        for k in ops:
            function = self._operations[k].function
            self._values[k] = target if target and k == ops[-1] else self._new(k)
            with named(self._name_of([k])):
                run = elementwise.apply if isinstance(function, Row) else type(function).run
                run(function, self._values[k], *(self._values[j] for j in self._operands[k]))
            for j in self._operands[k]:
                if last_use[j] == k and (j in ops or j in done_with):
                    self._values.pop(j, None)

    def _new(self, k: int) -> View:
        return allocate(self._context, self._shapes[k], self._dtypes[k])

    def _reads(self, ops: Sequence[int]) -> list[int]:
        """Return what some ops read from outside themselves, in the order of first use."""
        inside = set(ops)
        return list(dict.fromkeys(j for k in ops for j in self._operands[k] if j not in inside))

    def _traced(self, ops: Sequence[int], results: Sequence[int]) -> tuple[list[Any], Computation]:
        """Return the inputs of some ops, and the computation of some of their values."""
        reads = self._reads(ops)
        places = {j: place for place, j in enumerate((*reads, *ops))}
        calls = tuple(
            (self._operations[k].function, self._dtypes[k], *map(places.get, self._operands[k]))
            for k in ops
        )
        dtypes, outputs = tuple(map(self._dtypes.get, reads)), tuple(map(places.get, results))
        return [self._values[j] for j in reads], _computation(dtypes, calls, outputs)

    def _is_costly(self, k: int) -> bool:
        row = self._operations[k].function
        return (
            isinstance(row, Row)
            and row.function([self._dtypes[j] for j in self._operands[k]]).is_costly
        )

    def _fits(self, k: int, reads: Iterable[int], outputs: int = 1) -> bool:
        arrays, scalars, dense, shape = outputs, 0, self._dense_targets, self._shapes[k]
        for j in reads:
            value = self._values.get(j)
            if j < 0 and not isinstance(value, View):
                scalars += 1
            else:
                arrays += 1
                own = self._shapes[j]
                dense = dense and own in (shape, ()) and (value is None or value.contiguous)
        device = self._context.capabilities
        if arrays > _MOST_GPU_ARRAYS and not device.cpu_shape:
            return False
        return has_room(device, arrays, scalars, None if dense else len(shape))

    def _name_of(self, ops: Sequence[int]) -> str:
        names = list(dict.fromkeys(self._operations[k].name for k in ops))
        listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if names[_MOST_NAMED:] else "")
        return self._name or (listed if len(ops) == 1 else f"fused {listed}")


def _pieces(count: int, target: View, inputs: Sequence[Any]) -> Iterator[list[Any]]:
    """Cut a target and the inputs that broadcast to it into about so many pieces."""
    if count <= 1 or not target.shape:
        yield [target, *inputs]
        return
    extent = max(target.shape)
    axis, step = target.shape.index(extent) - len(target.shape), max(extent // count, 1)
    for start in range(0, extent, step):
        key = ..., slice(start, start + step), *[slice(None)] * ~axis
        yield [
            layout.index(x, key) if len(x.shape) >= -axis and x.shape[axis] > 1 else x
            for x in (target, *inputs)
        ]


@lru_cache(_MOST_COMPUTATIONS)
def _computation(
    dtypes: tuple[DType, ...], calls: tuple[tuple[Any, ...], ...], outputs: tuple[int, ...]
) -> Computation:
    """Each call has a row, the dtype of its value, and its operands' places after the inputs."""
    inputs = tuple(Input(dtype, ()) for dtype in dtypes)
    values: list[Expression] = list(inputs)
    for row, dtype, *operands in calls:
        values.append(cast(row(*(values[k] for k in operands)), dtype))
    return Computation("fused", inputs, tuple(values[k] for k in outputs))
