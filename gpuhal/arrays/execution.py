"""Running an op whose arguments have been checked: on its device, or else on the host."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from gpuhal.arrays import host
from gpuhal.dispatch import registry
from gpuhal.dispatch.registry import Implementation
from gpuhal.engines import elementwise
from gpuhal.runtime.activity import refuse_if_recording, timed_on_host
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, needs_float64
from gpuhal.runtime.view import View, allocate


class DeferredError(Exception):
    """Raised by a host implementation, around an error that its kernel would report.

    The outputs are still stored, and the cause is raised by the next wait, as on the device.
    """


def admit(op: Implementation, dtype: DType, context: Context, moves: bool = False) -> bool:
    """Raise or warn as running the op would, and say whether it would be emulated."""
    float64 = not moves and needs_float64(dtype)
    if emulated := registry.must_emulate(op, dtype, context.device, float64):
        refuse_if_recording("is emulated on the host")
    return emulated


def run(
    op: Implementation,
    dtype: DType,
    outputs: Sequence[View],
    inputs: Sequence[object],
    moves: bool = False,
    /,
    **keywords: Any,
) -> None:
    """Run `op` computing in `dtype`. `moves` says that this call, unlike some, only moves data."""
    if admit(op, dtype, outputs[0].context, moves):
        assert op.host
        emulate(
            op.host, [*outputs, *inputs], dict.fromkeys(range(len(outputs)), op.in_place), keywords
        )
    elif op.dense:
        _run_densely(op, outputs, inputs, keywords)
    else:
        op.native(*outputs, *inputs, **keywords)


def _run_densely(
    op: Implementation, outputs: Sequence[View], inputs: Sequence[object], keywords: dict[str, Any]
) -> None:
    stand_in = (
        elementwise.copied if op.in_place else lambda y: allocate(y.context, y.shape, y.dtype)
    )
    written = [each if each.contiguous else stand_in(each) for each in outputs]
    read = [
        elementwise.apart_from(elementwise.contiguous(x), *written) if isinstance(x, View) else x
        for x in inputs
    ]
    op.native(*written, *read, **keywords)
    for output, dense in zip(outputs, written, strict=True):
        if dense is not output:
            elementwise.copy(output, dense)


def emulate(
    function: Callable[..., object],
    arguments: Sequence[object],
    written: dict[int, bool],
    keywords: dict[str, Any],
) -> None:
    """Call `function` on host copies of the views, in stream order, and store what it writes.

    `written` has the positions of the outputs, and for each whether it is read as well.
    """
    refuse_if_recording("is emulated on the host")
    views = {place: value for place, value in enumerate(arguments) if isinstance(value, View)}
    context = views[next(iter(written))].context
    context.queue()  # refuses a forked child before it can wait for the lock
    # Between reading an output and storing it, no other thread may write to it.
    with context.lock if any(written.values()) else nullcontext():
        values: list[Any] = list(arguments)
        for place, view in views.items():
            needed = written.get(place, True)
            values[place] = host.fetch(view) if needed else np.empty(view.shape, view.dtype)
        found = None
        try:
            with np.errstate(all="ignore"), timed_on_host("emulated", ""):
                function(*values, **keywords)
        except DeferredError as deferred:
            found = deferred.args[0]
        for place in written:
            host.start_upload(views[place], values[place])
        if found:
            context.queue().defer(found, [views[place].block for place in written])
