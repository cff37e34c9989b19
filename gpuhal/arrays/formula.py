"""Elementwise functions as data, which run one to a kernel or are traced into a fused one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpuhal.arrays import casting, dispatch, operands
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.operands import Readable, Source
from gpuhal.dispatch.registry import Op, current_mode, register
from gpuhal.engines.elementwise import Elementwise
from gpuhal.kernels import shortcuts
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, C_NAMES, PYTHON_SCALARS, DType, HostArray, of_kinds
from gpuhal.runtime.view import Shape, View, allocate, writable_view

Kind = DType | type
"""What promotion sees of an operand: its dtype, or the type of a weak Python number."""

Section = tuple[Path, ...]
"""Headers that are read in a row, once in a kernel."""

# Below this, casting an operand by a copy costs less than a kernel for each pair of dtypes would.
_LEAST_CAST_AS_READ = 1024

_remembered = partial(shortcuts.remembered, state=current_mode, floats_travel=True)


@dataclass(frozen=True)
class Loop:
    """A formula for some dtypes."""

    inputs: tuple[DType, ...]
    """What each operand is cast to."""
    computed: DType
    """The dtype of `out` in the code."""
    code: str
    """C statements that set `out` from the parameters, as `Elementwise` takes them."""
    host: Callable[..., Any]
    """Returns the same from NumPy arrays."""
    headers: tuple[Section, ...] = ()
    raw: bool = False
    """The code only moves values, and sees them as they are stored."""
    guard: Callable[[Source, Sequence[View]], None] | None = None
    """Checks the values of the last operand, given it and the outputs."""
    cast_to: DType | None = None

    @property
    def dtype(self) -> DType:
        """`T` in the code."""
        return self.computed if self.raw else self.inputs[0]

    @property
    def result(self) -> DType:
        """The dtype that is stored."""
        return self.computed if self.cast_to is None else self.cast_to


class Traced:
    """What formulas know of the values that `gh.fuse` traces."""

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        """A NumPy dtype."""
        raise NotImplementedError

    def _record(self, formula: "Formula", casts: bool, out: Any, values: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _with_trailing_axes(self, count: int) -> "Traced":
        raise NotImplementedError


class Formula:
    """An elementwise function. `rule` takes each operand's `Kind`, and returns a `Loop` or raises.

    `call(out, *operands)` runs it as an op does, with a shortcut for repeated calls, and `apply`
    without. `into(out, *operands)` lets the result broadcast and cast `same_kind` to `out`.
    `parameters` are the operands' names in C, and in messages unless `shown` has others.
    """

    def __init__(
        self,
        op: Op,
        parameters: str,
        rule: Callable[..., Loop],
        general: "Formula | None" = None,
        *,
        shown: str | None = None,
    ) -> None:
        self.op = op
        self.name = op.name
        self.parameters = tuple(parameters.split(", "))
        self.general = general
        """If this is only for some value of the last operand, the formula that takes any."""
        self._shown = (shown or parameters).split(", ")
        self.labels = [f"{op.name}: {parameter}" for parameter in self._shown]
        self._rule = rule
        self._loops: dict[tuple[object, ...], Loop] = {}
        self.apply: Callable[..., Array] = partial(self._run, False)

    @cached_property
    def call(self) -> Callable[..., Array]:
        return _remembered(self.apply)

    @cached_property
    def into(self) -> Callable[..., Array]:
        return _remembered(partial(self._run, True))

    def loop(self, kinds: Sequence[Kind]) -> Loop:
        """Return the loop for operands of these kinds."""
        key = tuple(map(id, kinds))  # a dtype equals its Python type, which promotes differently
        if key not in self._loops:
            self._loops[key] = self._rule(*kinds)
        return self._loops[key]

    def shape(self, shapes: Sequence[Shape]) -> Shape:
        """Return the shape that the operands broadcast to."""
        return layout.broadcast_shape(self.name, **dict(zip(self._shown, shapes, strict=True)))

    def stored_in(self, loop: Loop, shape: Shape, out_shape: Shape, dtype: DType) -> Loop:
        """Return the loop of `into`, if its result may be stored in such an array."""
        layout.require_broadcast(shape, out_shape, f"{self.name}: the result")
        if loop.result is dtype:
            return loop
        dtypes.require_same_kind(loop.result, dtype, f"{self.name}: out")
        return replace(loop, cast_to=dtype)

    def _run(self, casts: bool, out: Array | None, *values: Readable) -> Any:
        for value in (*values, out):
            if isinstance(value, Traced):
                return value._record(self, casts, out, values)
        context = operands.context_for(self.name, *values, out)
        given = [
            value if type(value) in PYTHON_SCALARS else operands.source(value, label)
            for value, label in zip(values, self.labels, strict=True)
        ]
        loop = self.loop([kind_of(value) for value in given])
        sources = [
            np.asarray(weak_scalar(value, dtype, label)) if type(value) in PYTHON_SCALARS else value
            for value, dtype, label in zip(given, loop.inputs, self.labels, strict=True)
        ]
        shape = self.shape([source.shape for source in sources])
        if casts:
            target = writable_view(out, f"{self.name}: out")
            loop = self.stored_in(loop, shape, target.shape, target.dtype)
        else:
            target = operands.output(out, context, shape, loop.result, self.name)
        if out is None and target.size < _LEAST_CAST_AS_READ:
            sources = list(map(operands.converted, sources, loop.inputs))
        self.launch(loop, target, sources)
        return result(out, target)

    def launch(self, loop: Loop, target: View, sources: Sequence[Source]) -> None:
        """Run a loop on operands that have been checked."""
        context, dtype = target.context, loop.dtype
        if loop.guard and target.size:
            loop.guard(sources[-1], [target])
        inputs = [
            operands.elementwise_operand(source, context, wanted)
            for source, wanted in zip(sources, loop.inputs, strict=True)
        ]
        written = target
        only_cast = dtypes.needs_float64(target.dtype) and not dtypes.needs_float64(dtype)
        if only_cast and not context.capabilities.float64:  # the rest need not be emulated
            written = allocate(context, target.shape, loop.computed)
        moves = loop.raw and written.dtype is dtype
        moves = moves and all(x.dtype == own for x, own in zip(inputs, loop.inputs, strict=True))
        dispatch.run(self.op, dtype, (written,), inputs, moves, formula=self, loop=loop)
        if written is not target:
            casting.assign(target, written)


def described(value: Readable, what: str) -> Array | Traced | HostArray:
    """Return an operand as something with a shape and a dtype, which a formula still takes."""
    if isinstance(value, Array | Traced):
        return value
    host = dtypes.host_array(value, what)
    return host.astype(dtypes.supported(host.dtype, what), copy=False)


def kind_of(value: Any) -> Kind:
    """Return the kind of a Python number, a source or a traced value."""
    if type(value) in PYTHON_SCALARS:
        return BOOL if type(value) is bool else type(value)
    on_host = isinstance(value, np.ndarray | np.generic)
    return dtypes.supported(value.dtype, "an operand") if on_host else value.dtype


def promote(*kinds: Kind) -> DType:
    """Return the dtype that NumPy promotes operands of these kinds to."""
    samples = [kind() if isinstance(kind, type) else kind for kind in kinds]
    return dtypes.supported(np.result_type(*samples), "promote")


def weak_scalar(value: Any, dtype: DType, what: str) -> np.generic:
    """Return a Python number as a loop's input. Where that is bool, any number is true or not."""
    return np.bool_(value) if dtype is BOOL else dtypes.scalar(value, dtype, what)


def operation(name: str, kinds: str, **traits: Any) -> Op:
    """Register the op of some formulas, for the dtypes of these NumPy kinds."""
    return register(replace(unregistered(name, kinds), **traits))


def unregistered(name: str, kinds: str) -> Op:
    """Return the op of some formulas, under a name that another op has in the registry."""
    return Op(name, _on_device, _on_host, of_kinds(kinds))


def _on_device(target: View, *inputs: Any, formula: Formula, loop: Loop) -> None:
    _engine(formula.name, formula.parameters, loop)(target, *inputs, dtype=loop.dtype)


def _on_host(out: HostArray, *inputs: Any, formula: Formula, loop: Loop) -> None:
    values = [np.asarray(x).astype(own) for x, own in zip(inputs, loop.inputs, strict=True)]
    casting.cast_on_host(out, np.asarray(loop.host(*values)).astype(loop.computed, copy=False))


@cache
def _engine(name: str, parameters: tuple[str, ...], loop: Loop) -> Elementwise:
    types = ["T" if own is loop.dtype else C_NAMES[own] for own in (loop.computed, *loop.inputs)]
    inputs = ", ".join(map(" ".join, zip(types[1:], parameters, strict=True)))
    headers = tuple(path for section in loop.headers for path in section)
    return _shared_engine(name, f"{types[0]} out", inputs, loop.code, raw=loop.raw, header=headers)


_shared_engine = cache(Elementwise)
