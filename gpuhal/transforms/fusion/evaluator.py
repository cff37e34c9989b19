"""Turning a trace into kernels of the elementwise engine, and launching them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands, registry
from gpuhal.dispatch.graph import Operation
from gpuhal.dispatch.op import Op
from gpuhal.engines import elementwise
from gpuhal.engines.fusion import evaluator as fusion
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Form, View, allocate, dense_strides
from gpuhal.transforms.fusion.trace import Node


class Evaluator:
    """Computes some nodes of a path as the op called `name`, with a kernel for each shape."""

    def __init__(self, name: str, results: Sequence[Node], context: Context) -> None:
        self._context = context
        guarded = [node for node in _needed(results) if node.guard]
        self._guards = [(s, last) for s in guarded if isinstance(last := s.operands[-1], Node)]
        computed = [*results, *(last for _, last in self._guards if last.ufunc)]
        self._count = len(results)
        self._forms = [
            Form(context, node.shape, dense_strides(node.shape, node.dtype.itemsize), node.dtype)
            for node in computed
        ]
        self._kernels = [
            _Kernel(
                name, {k: node for k, node in enumerate(computed) if node.shape == shape}, context
            )
            for shape in dict.fromkeys(node.shape for node in computed)
        ]
        self._op = Op(name, self._run)

    def run(self, outs: list[Array] | None, arrays: list[Array], numbers: list[Any]) -> list[Array]:
        """Return the results, which are in `outs` if that is given."""
        results: list[Array] = self._op.run_body((outs, arrays, numbers), {})
        return results

    def _run(
        self, outs: list[Array] | None, arrays: list[Array], numbers: list[Any]
    ) -> list[Array]:
        targets = list(outs) if outs else []
        if len(targets) < len(self._forms):
            queue = self._context.queue()
            targets += [wrap(form.allocate(queue)) for form in self._forms[len(targets) :]]
        if outs and self._count > 1 and any(operands.overlapping([out._view for out in outs])):
            raise ValueError("fuse: the arrays in out overlap")
        if outs and (len(self._kernels) > 1 or self._guards):  # then some are read after a write
            written = [out._view for out in outs]
            arrays = [wrap(elementwise.apart_from(array._view, *written)) for array in arrays]
        for kernel in self._kernels:
            kernel.run(targets, arrays, numbers)
        if not self._guards:
            return targets
        hidden = iter(targets[self._count :])
        for node, last in self._guards:
            values = next(hidden) if last.ufunc else arrays[last.place]
            if node.guard and 0 not in node.shape:
                node.guard(values._view, [each._view for each in targets[: self._count]])
        return targets[: self._count]


class _Kernel:
    """Computes nodes of one shape. `results` has each one's place among the targets."""

    def __init__(self, name: str, results: dict[int, Node], context: Context) -> None:
        self._results = results
        self._nodes = _needed(list(results.values()))
        self._reads: dict[Node, int] = {}
        self._numbers: dict[int, DType] = {}
        involved = set()
        for node in self._nodes:
            assert node.function
            involved |= {node.dtype, *node.function.inputs}
            for operand, dtype in zip(node.operands, node.function.inputs, strict=True):
                if isinstance(operand, int):
                    self._numbers[operand] = dtype
                elif not operand.ufunc:
                    self._reads[operand] = operand.place
                    involved.add(operand.dtype)
        self._places = list(self._reads.values())
        native = context.capabilities.float64 or not any(map(dtypes.needs_float64, involved))
        self._fused = self._evaluator(name) if native else None

    def _evaluator(self, name: str) -> fusion.Evaluator:
        inputs: list[Node | int] = [*self._reads, *self._numbers]
        places = {each: ~k for k, each in enumerate(inputs)}
        places |= {node: k for k, node in enumerate(self._nodes)}
        instructions = [
            (Operation(name, node.row, node.dtype), *map(places.get, node.operands))
            for node in self._nodes
        ]
        return fusion.Evaluator(instructions, [places[x] for x in self._results.values()], name)

    def run(self, targets: list[Array], arrays: list[Array], numbers: list[Any]) -> None:
        if self._fused is None or registry.current_mode() == "force":
            self._unfused(targets, arrays, numbers)
            return
        views = [arrays[place]._view for place in self._places]
        inputs: list[Any] = [(x.allocation, x.offset, x.form or x.find_form()) for x in views]
        inputs += [dtype.type(numbers[place]) for place, dtype in self._numbers.items()]
        self._fused([targets[place]._view for place in self._results], inputs, at_once=True)

    def _unfused(self, targets: list[Array], arrays: list[Array], numbers: list[Any]) -> None:
        """Run op by op, so that just the ops that would be emulated alone are emulated."""
        views = {node: arrays[place]._view for node, place in self._reads.items()}
        context = targets[0]._view.context
        last_use = {operand: node for node in self._nodes for operand in node.operands}
        kept = set(self._results.values())
        for node in self._nodes:
            assert node.ufunc
            assert node.function
            sources: list[View | np.ndarray[Any, Any]] = [
                views[x] if isinstance(x, Node) else np.asarray(numbers[x], self._numbers[x])
                for x in node.operands
            ]
            views[node] = allocate(context, node.shape, node.dtype)
            node.ufunc.launch(node.ufunc.row, node.function, views[node], sources)
            for operand in node.operands:
                if isinstance(operand, Node) and last_use[operand] is node and operand not in kept:
                    views.pop(operand, None)
        for place, node in self._results.items():
            elementwise.copy(targets[place]._view, views[node])


def _needed(results: Sequence[Node]) -> list[Node]:
    """Return the ops' nodes that the results depend on, in order."""
    found: set[Node] = set()
    waiting: list[Node | int] = list(results)
    while waiting:
        node = waiting.pop()
        if isinstance(node, Node) and node.ufunc and node not in found:
            found.add(node)
            waiting += node.operands
    return sorted(found, key=lambda node: node.place)
