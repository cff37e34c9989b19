"""Giving an op's kernels a slot to report errors in."""

from collections.abc import Iterable

from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT32
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import View


class Checked:
    """`with Checked(context, describe, outputs) as slot:` around launches that call `hal_report`.

    The slot is a 0-d view of its code, so later kernels of the op can see that it has failed.
    """

    __slots__ = ("_context", "_describe", "_offset", "_outputs", "_queue")

    def __init__(self, context: Context, describe: Describe, outputs: Iterable[View]) -> None:
        self._outputs = list(outputs)
        self._context = context
        self._describe = describe
        self._queue = context.queue()

    def __enter__(self) -> View:
        block, self._offset = self._queue.open_report()
        return View(self._context, Allocation(block), self._offset, (), (), UINT32, True)

    def __exit__(self, *_: object) -> None:
        self._queue.close_report(self._offset, self._describe, self._outputs)
