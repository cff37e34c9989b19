"""An elementwise op: a row, with what makes it take arrays, numbers, `out=` and traced values."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import POSITIONAL, Op, function_of
from gpuhal.dispatch.operands import Readable, Source, Traced
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.expressions.nodes import Function
from gpuhal.expressions.rows import Code, Headers, Row
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import DType, HostArray, Kind
from gpuhal.runtime.view import Shape, View, allocate

_Declaration = TypeVar("_Declaration", bound=Callable[..., Array])

Guard = Callable[[Source, Sequence[View]], None]
"""Checks the values of a call's last operand, given that and the outputs."""


class Ufunc:
    """Calls a row on operands that broadcast and promote. `gh.support` knows a `listed` one."""

    def __init__(self, row: Row, *, listed: bool = True) -> None:
        self.row, self.name = row, row.name
        self.labels = [f"{row.name}: {parameter}" for parameter in row.parameters]
        self.implementation = Implementation(
            row.name, self._on_device, self._on_host, moves=row.raw, row=row
        )
        if listed:
            register(self.implementation)

    def __call__(
        self,
        *given: Readable,
        out: Array | None = None,
        dtype: DType | None = None,
        casts: bool = False,
    ) -> Array:
        """Return the result, cast to `dtype` if that is given, in `out` if that is.

        `out` must have the result's shape and dtype. With `casts` it need not: as for NumPy's
        ufuncs, the result broadcasts to it, and is cast by the rule `same_kind`.
        """
        for value in (*given, out):
            if isinstance(value, Traced):
                traced: Array = value._record(self, given, out, dtype, casts)
                return traced
        context = operands.context_for(self.name, *given, out)
        values = list(map(operands.weak_or_source, given, self.labels))
        kinds = list(map(operands.kind_of, values))
        function = self.row.function(kinds)
        sources = list(map(operands.as_input, values, function.inputs, self.labels))
        shape = self.broadcast([source.shape for source in sources])
        if casts:
            target = operands.writable(out, f"{self.name}: out")
            operands.require_castable(shape, function.result, target, self.name)
        else:
            target = operands.output(out, context, shape, dtype or function.result, self.name)
        if target.size and (guard := self.guard(kinds)):
            guard(sources[-1], [target])
        self.launch(function, target, sources, self.special(given))
        return result(out, target)

    def broadcast(self, shapes: Sequence[Shape]) -> Shape:
        """Return the shape that the operands broadcast to."""
        return layout.broadcast_shape(
            self.name, **dict(zip(self.row.parameters, shapes, strict=True))
        )

    def launch(
        self,
        function: Function,
        target: View,
        sources: Sequence[Source],
        special: Row | None = None,
    ) -> None:
        """Run the row's function on operands that have been checked."""
        context, dtype = target.context, function.dtype
        inputs = [
            casting.for_kernel(*pair, context)
            for pair in zip(sources, function.inputs, strict=True)
        ]
        written = target
        only_cast = dtypes.needs_float64(target.dtype) and not dtypes.needs_float64(dtype)
        if only_cast and not context.capabilities.float64:  # the rest need not be emulated
            written = allocate(context, target.shape, function.result)
        moves = function.raw and written.dtype is dtype
        moves = moves and tuple(each.dtype for each in inputs) == function.inputs
        execution.run(
            self.implementation,
            dtype,
            (written,),
            inputs,
            moves,
            function=function,
            special=special,
        )
        if written is not target:
            casting.assign(target, written)

    def _on_device(
        self, target: View, *inputs: Any, function: Function, special: Row | None
    ) -> None:
        if not (special and elementwise.apply(special, target, *inputs, wait=False)):
            elementwise.apply(self.row, target, *inputs)

    def _on_host(self, out: HostArray, *inputs: Any, function: Function, special: object) -> None:
        assert self.row.host
        widens = not (self.row.raw or self.row.ufunc)  # NumPy's ufuncs do that by themselves
        pairs = zip(inputs, function.inputs, strict=True)
        values = [np.asarray(value).astype(dtype) for value, dtype in pairs]
        if widens:
            values = [x.astype(dtypes.wide(x.dtype), copy=False) for x in values]
        computed = np.asarray(self.row.host(*values))
        casting.cast_on_host(out, computed.astype(function.result, copy=False))

    @cached_property
    def into(self) -> Callable[..., Array]:
        """`into(out, *operands)` is a call with `casts`, as an op of its own."""

        def body(out: Array, *given: Readable) -> Array:
            return self(*given, out=out, casts=True)

        return function_of(Op(self.name, body, POSITIONAL, self.classify), body)

    # What follows is for a subclass whose kernel or errors depend on an operand's value.

    def classify(self, number: Any) -> object:
        """Return all that a call may decide by a number among its operands; see `Op`."""
        return type(number)

    def special(self, given: Sequence[Readable]) -> Row | None:
        """Return a quicker row with the same bits for these operands, if there is one."""
        return None

    def guard(self, kinds: Sequence[Kind]) -> Guard | None:
        """Return what must check the last operand's values, for operands of these kinds."""
        return None


def row(
    signature: np.ufunc | str,
    code: Code,
    host: Callable[..., Any] | None = None,
    *,
    headers: Headers = (),
    raw: bool = False,
    kind: type[Ufunc] = Ufunc,
) -> Callable[[_Declaration], _Declaration]:
    """Define an elementwise op by a `Row` of these arguments.

    The function that this decorates gives the op its name, its docstring and its parameters: the
    operands, and `out`. It needs no body. The op has its `Ufunc` as the attribute `ufunc`.
    """

    def define(declaration: Any) -> Any:
        ufunc = kind(
            Row(declaration.__name__.lstrip("_"), signature, code, host, headers=headers, raw=raw)
        )
        names = declaration.__code__.co_varnames[: declaration.__code__.co_argcount]

        def body(*given: Readable, **keywords: Any) -> Any:
            declaration(*given, **keywords)  # Python checks the arguments
            named = [keywords[name] for name in names[len(given) :]] if keywords else ()
            return ufunc(*given, *named, out=keywords.get("out"))

        function: Any = function_of(Op(ufunc.name, body, POSITIONAL, ufunc.classify), declaration)
        function.ufunc = ufunc
        return function

    return define
