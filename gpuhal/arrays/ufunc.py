"""An elementwise op: a row, with what makes it take arrays, numbers, `out=` and traced values."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpuhal.arrays import casting, copies, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import aliases, operands
from gpuhal.dispatch.fusion_mode import fuses
from gpuhal.dispatch.graph import Operation, operation_of
from gpuhal.dispatch.op import POSITIONAL, Op, noting_scalar
from gpuhal.dispatch.operands import Readable, Source, Traced
from gpuhal.dispatch.pending import PendingWork, any_pending
from gpuhal.dispatch.registry import Implementation, current_mode, register
from gpuhal.dispatch.scalars import Scalar
from gpuhal.engines import elementwise
from gpuhal.engines.fusion.evaluator import evaluator_of
from gpuhal.expressions.nodes import Function
from gpuhal.expressions.rows import Code, Headers, Row
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.activity import ACTIVITY, recording
from gpuhal.runtime.block import WATCHED
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import NUMBERS, DType, HostArray, Kind
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.view import Form, Shape, View, allocate, dense_form

_Declaration = TypeVar("_Declaration", bound=Callable[..., Array])

Guard = Callable[[Source, Sequence[View]], None]
"""Checks the values of a call's last operand, given that and the outputs."""


_Deferral = tuple[Operation, Sequence[tuple[int, Scalar]], Form]
"""What a call does, the place and the conversion of each number, and the result's form."""

_MOST_DEFERRALS = 256  # for each op


class CheckedCall(NamedTuple):
    """A call's device and function, the check of its last operand, its operands and its shape."""

    context: Context
    function: Function
    guard: Guard | None
    sources: list[Any]
    shape: Shape


def pending_work(context: Context, queue: Queue) -> PendingWork:
    """Return the pending work of a queue's device, or of the plan that the queue records."""
    with context.lock:
        pool: Any = queue.pool
        if pool.pending is None:
            in_plan = pool is not context.pool
            pool.pending = PendingWork(pool, context.lock, evaluator_of, in_plan=in_plan)
        work: PendingWork = pool.pending
        return work


class Ufunc:
    """Calls a row on operands that broadcast and promote. `gh.support` knows a `listed` one."""

    def __init__(self, row: Row, *, listed: bool = True, name: str = "") -> None:
        self.row, self.name = row, name or row.name
        self._deferrals: dict[tuple[object, ...], _Deferral | None] = {}
        self.labels = [f"{self.name}: {parameter}" for parameter in row.parameters]
        self.implementation = Implementation(
            self.name, self._on_device, self._on_host, moves=row.raw, row=row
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
        if (deferred := self.deferred(given, out, dtype, casts)) is not None:
            return deferred
        context, function, guard, sources, shape = self.checked(given, out, casts)
        if casts:
            target = operands.writable(out, f"{self.name}: out")
        else:
            target = operands.output(out, context, shape, dtype or function.result, self.name)
        if target.size and guard:
            guard(sources[-1], [target])
        self.launch(self.special(given) or self.row, function, target, sources)
        return result(out, target)

    def checked(self, given: Sequence[Readable], out: Array | None, casts: bool) -> CheckedCall:
        """Check the operands, and an `out` that the result is cast to."""
        context = operands.context_for(self.name, *given, out)
        values = list(map(operands.weak_or_source, given, self.labels))
        kinds = list(map(operands.kind_of, values))
        function = self.row.function(kinds)
        sources = list(map(operands.as_input, values, function.inputs, self.labels))
        shape = self.broadcast([source.shape for source in sources])
        if casts:
            target = operands.writable(out, f"{self.name}: out")
            operands.require_castable(shape, function.result, target, self.name)
        return CheckedCall(context, function, self.guard(kinds), sources, shape)

    def deferred(
        self,
        given: Sequence[Readable],
        out: Array | None = None,
        dtype: DType | None = None,
        casts: bool = False,
    ) -> Array | None:
        """Make a call as pending work, or fuse it with its operands into `out`.

        Return None if it must run at once and alone, or has to raise.
        """
        if not fuses() or not (out is None or any_pending((*given, out))):
            return None
        if current_mode() == "force" or (ACTIVITY.get().recorder and not recording()):
            return None
        key: list[object] = [dtype, casts]
        taken: list[Any] = []
        for value in given:
            if type(value) is Array:
                taken.append(view := value._view)
                key.append(view.form or view.find_form())
            elif type(value) in NUMBERS:
                taken.append(value)
                key.append(self.classify(value))
            elif type(value) is np.ndarray and not value.shape and value.dtype.type in NUMBERS:
                taken.append(value[()])
                key.append(self.classify(taken[-1]))
            else:
                return None
        if out is not None:
            if type(out) is not Array:
                return None
            key.append(out._view.form or out._view.find_form())
            if WATCHED:
                aliases.release(out)
        try:
            deferral = self._deferrals.get(known := tuple(key))
            if deferral is None and known not in self._deferrals:
                if len(self._deferrals) >= _MOST_DEFERRALS:
                    self._deferrals.clear()
                deferral = self._deferrals[known] = self._deferral(given, out, dtype, casts)
            if deferral is None:
                return None
            operation, scalars, form = deferral
            for place, scalar in scalars:
                taken[place] = scalar.repeat(taken[place])
        except (OverflowError, TypeError, ValueError):
            return None
        queue = form.context.queue()
        pending: Any = queue.pool.pending or pending_work(form.context, queue)
        if out is not None:
            return out if pending.overwrite(queue, operation, taken, out._view) else None
        made = queue.pool.could_hold(form.nbytes) and pending.defer(queue, operation, taken, form)
        return wrap(made) if made else None

    def _deferral(
        self, given: Sequence[Readable], out: Array | None, dtype: DType | None, casts: bool
    ) -> _Deferral | None:
        """Check a call as `__call__` does, and return what defers it and later ones like it."""
        values = [x[()] if type(x) is np.ndarray else x for x in given]
        marked = [x if type(x) is Array else Scalar(x, place) for place, x in enumerate(values)]
        if all(type(x) is Scalar for x in (*marked, out) if x is not None):
            return None  # its device is whichever is current
        context, function, guard, sources, shape = self.checked(marked, out, casts)
        stored = function.result if dtype is None else dtype
        if out is not None:
            if not casts:
                operands.output(out, context, shape, stored, self.name)
            shape, stored = out.shape, out.dtype
        involved = (stored, function.result, *function.inputs, *(x.dtype for x in sources))
        emulated = not context.capabilities.float64 and any(map(dtypes.needs_float64, involved))
        if guard or emulated or 0 in shape:
            return None
        pairs: Iterable[Any] = enumerate(zip(sources, function.inputs, strict=True))
        scalars = [(k, x.astype(own)) for k, (x, own) in pairs if not isinstance(x, View)]
        operation = operation_of(self.name, self.special(given) or self.row, stored)
        return operation, scalars, dense_form(context, shape, stored)

    def broadcast(self, shapes: Sequence[Shape]) -> Shape:
        """Return the shape that the operands broadcast to."""
        return layout.broadcast_shape(
            self.name, **dict(zip(self.row.parameters, shapes, strict=True))
        )

    def launch(
        self,
        row: Row,
        function: Function,
        target: View,
        sources: Sequence[Source],
    ) -> None:
        """Run its row, or a `special` one, on operands that have been checked."""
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
            row=row,
        )
        if written is not target:
            casting.assign(target, written)

    def _on_device(self, target: View, *inputs: Any, function: Function, row: Row) -> None:
        elementwise.apply(row, target, *inputs)

    def _on_host(self, out: HostArray, *inputs: Any, function: Function, row: Row) -> None:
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

        call = Op(self.name, body, POSITIONAL, self.classify).call

        def into(out: Array, *given: Readable) -> Array:
            deferred = self.deferred(given, out, None, True)
            stored: Array = call((out, *given), {}) if deferred is None else deferred
            return stored

        return into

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


ASTYPE = Ufunc(elementwise.COPY, listed=False, name="astype")
ASSIGN = Ufunc(elementwise.COPY, listed=False, name="setitem")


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

        call, count = Op(ufunc.name, body, POSITIONAL, ufunc.classify).call, len(names)

        @wraps(declaration)
        def function(*given: Readable, **keywords: Any) -> Any:
            if keywords and copies.MISTAKABLE:
                copies.check_assignment(keywords.get("out"))
            if len(given) == count and len(keywords) == ("out" in keywords):
                deferred = ufunc.deferred(given, keywords.get("out"))
                if deferred is not None:
                    if deferred._view.shape:
                        return deferred
                    return noting_scalar(deferred, given, keywords)
            return noting_scalar(call(given, keywords), given, keywords)

        vars(function)["ufunc"] = ufunc
        return function

    return define
