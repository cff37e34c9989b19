"""Turning a trace into kernels of the elementwise engine, and launching them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import registry
from gpuhal.engines import elementwise
from gpuhal.engines.elementwise import Elementwise
from gpuhal.hal import UnsupportedError
from gpuhal.kernels import shortcuts
from gpuhal.ops.fusion.trace import Step
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import C_NAMES, DType
from gpuhal.runtime.view import Form, View, allocate, dense_strides

_MOST_OPERANDS = 58  # a kernel has 64 parameters, and the engine needs the rest
_engine = lru_cache(256)(Elementwise)


class Ending:
    """Computes some steps of a path: by one kernel, or by one for each shape among them."""

    def __init__(self, results: Sequence[Step], context: Context) -> None:
        self._context = context
        guarded = [step for step in _needed(results) if step.loop and step.loop.guard]
        self._guards = [(s, last) for s in guarded if isinstance(last := s.operands[-1], Step)]
        computed = [*results, *(last for _, last in self._guards if last.formula)]
        self._count = len(results)
        self._forms = [
            Form(context, step.shape, dense_strides(step.shape, step.dtype.itemsize), step.dtype)
            for step in computed
        ]
        self._kernels = [
            _Kernel({k: step for k, step in enumerate(computed) if step.shape == shape}, context)
            for shape in dict.fromkeys(step.shape for step in computed)
        ]

    def run(self, outs: list[Array] | None, arrays: list[Array], numbers: list[Any]) -> list[Array]:
        """Return the results, which are in `outs` if that is given."""
        targets = list(outs) if outs else []
        if len(targets) < len(self._forms):
            queue = self._context.queue()
            targets += [wrap(form.allocate(queue)) for form in self._forms[len(targets) :]]
        if outs and self._count > 1:
            for first, second in combinations(outs, 2):
                if first._view.overlaps(second._view):
                    raise ValueError("fuse: the arrays in out overlap")
        if outs and (len(self._kernels) > 1 or self._guards):  # then some are read after a write
            written = [out._view for out in outs]
            arrays = [wrap(elementwise.apart_from(array._view, *written)) for array in arrays]
        for kernel in self._kernels:
            kernel.run(targets, arrays, numbers)
        if not self._guards:
            return targets
        hidden = iter(targets[self._count :])
        for step, last in self._guards:
            values = next(hidden) if last.formula else arrays[last.place]
            if step.loop and step.loop.guard and 0 not in step.shape:
                step.loop.guard(values._view, [each._view for each in targets[: self._count]])
        return targets[: self._count]


class _Kernel:
    """Computes steps of one shape. `results` has each one's place among the targets."""

    def __init__(self, results: dict[int, Step], context: Context) -> None:
        self._results = results
        self._steps = _needed(list(results.values()))
        self._reads: dict[Step, int] = {}
        self._numbers: dict[int, DType] = {}
        involved = set()
        for step in self._steps:
            assert step.loop
            involved |= {step.dtype, *step.loop.inputs}
            for operand, dtype in zip(step.operands, step.loop.inputs, strict=True):
                if isinstance(operand, int):
                    self._numbers[operand] = dtype
                elif not operand.formula:
                    self._reads[operand] = operand.place
                    involved.add(operand.dtype)
        self._places = list(self._reads.values())
        native = context.capabilities.float64 or not any(map(dtypes.needs_float64, involved))
        fits = len(results) + len(self._reads) + len(self._numbers) <= _MOST_OPERANDS
        self._engine = self._describe() if native and fits else None
        self._launch = shortcuts.remembered(self._fused, floats_travel=True)

    def run(self, targets: list[Array], arrays: list[Array], numbers: list[Any]) -> None:
        if self._engine and registry.current_mode() != "force":
            try:
                return self._launch(
                    *map(targets.__getitem__, self._results),
                    *map(arrays.__getitem__, self._places),
                    *map(numbers.__getitem__, self._numbers),
                )
            except UnsupportedError:  # its arguments take more bytes than the device allows
                pass
        return self._unfused(targets, arrays, numbers)

    def _fused(self, *given: Any) -> None:
        assert self._engine
        count = len(given) - len(self._numbers)
        scalars = zip(given[count:], self._numbers.values(), strict=True)
        views = [array._view for array in given[:count]]
        self._engine(*views, *(dtype.type(value) for value, dtype in scalars))

    def _unfused(self, targets: list[Array], arrays: list[Array], numbers: list[Any]) -> None:
        """Run op by op, so that just the ops that would be emulated alone are emulated."""
        views = {step: arrays[place]._view for step, place in self._reads.items()}
        context = targets[0]._view.context
        last_use = {operand: step for step in self._steps for operand in step.operands}
        kept = set(self._results.values())
        for step in self._steps:
            assert step.formula
            assert step.loop
            sources: list[View | np.ndarray[Any, Any]] = [
                views[x] if isinstance(x, Step) else np.asarray(numbers[x], self._numbers[x])
                for x in step.operands
            ]
            views[step] = allocate(context, step.shape, step.dtype)
            step.formula.launch(replace(step.loop, guard=None), views[step], sources)
            for operand in step.operands:
                if isinstance(operand, Step) and last_use[operand] is step and operand not in kept:
                    views.pop(operand, None)
        for place, step in self._results.items():
            elementwise.copy(targets[place]._view, views[step])

    def _describe(self) -> Elementwise:
        names: dict[Step | int, tuple[str, DType]] = {}
        names |= {step: (f"array{k}", step.dtype) for k, step in enumerate(self._reads)}
        names |= {at: (f"number{k}", own) for k, (at, own) in enumerate(self._numbers.items())}
        inputs = ", ".join(f"{C_NAMES[dtype]} {name}" for name, dtype in names.values())
        code = []
        for k, step in enumerate(self._steps):
            names[step] = f"value{k}", step.dtype
            code.append(_statements(step, f"value{k}", [names[each] for each in step.operands]))
        results = list(enumerate(self._results.values()))
        code += [f"result{k} = {names[step][0]};" for k, step in results]
        outputs = ", ".join(f"{C_NAMES[step.dtype]} result{k}" for k, step in results)
        sections = dict.fromkeys(s for step in self._steps if step.loop for s in step.loop.headers)
        headers = tuple(path for section in sections for path in section)
        return _engine("fused", outputs, inputs, " ".join(code), raw=True, header=headers)


def _needed(results: Sequence[Step]) -> list[Step]:
    """Return the formulas' steps that the results depend on, in order."""
    found: set[Step] = set()
    waiting: list[Step | int] = list(results)
    while waiting:
        step = waiting.pop()
        if isinstance(step, Step) and step.formula and step not in found:
            found.add(step)
            waiting += step.operands
    return sorted(found, key=lambda step: step.place)


def _cast(value: str, source: DType, target: DType) -> str:
    return value if source is target else f"hal_cast({C_NAMES[source]}, {C_NAMES[target]}, {value})"


def _statements(step: Step, name: str, operands: Sequence[tuple[str, DType]]) -> str:
    """Return C that declares a step's value, with the casts and the rounding of its own kernel."""
    formula, loop = step.formula, step.loop
    assert formula
    assert loop

    def seen(dtype: DType) -> str:
        return C_NAMES[dtype if loop.raw else dtypes.wide(dtype)]

    def through(conversion: str, dtype: DType, value: str) -> str:
        return value if loop.raw else f"{conversion}({C_NAMES[dtype]}, {value})"

    declared = [
        f"const {seen(dtype)} {parameter} = {through('hal_widen', dtype, _cast(*operand, dtype))};"
        for parameter, operand, dtype in zip(formula.parameters, operands, loop.inputs, strict=True)
    ]
    types = {"T": C_NAMES[loop.dtype], "W": seen(loop.dtype)}
    code = re.sub(r"\b[TW]\b", lambda found: types[found[0]], loop.code)
    stored = _cast(through("hal_narrow", loop.computed, "out"), loop.computed, step.dtype)
    body = f"{' '.join(declared)} {seen(loop.computed)} out; {code} {name} = {stored};"
    return f"{C_NAMES[step.dtype]} {name}; {{ {body} }}"
