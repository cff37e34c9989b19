"""Launches whose arguments are set once: each has a kernel object of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from gpuhal.hal.driver import Command, CopyCommand
from gpuhal.platforms.opencl.errors import translate, translated

_enqueue: Any = cl.enqueue_nd_range_kernel


def cloned(kernel: Any, local_bytes: int = 0) -> Any:
    """Return a kernel with arguments of its own, and with this local memory or `kernel`'s."""
    clone: Any = cl.Kernel(kernel.program, kernel.function_name)
    clone.local_bytes = local_bytes or getattr(kernel, "local_bytes", 0)
    if clone.local_bytes:
        clone.set_arg(clone.num_args - 1, cl.LocalMemory(clone.local_bytes))
    return clone


class OpenCLBatch:
    """See `gpuhal.hal.Batch`. `copy` is the driver's, and `on_pocl` says that no flush is due."""

    @translated
    def __init__(
        self, commands: Sequence[Command], copy: Callable[..., None], on_pocl: bool
    ) -> None:
        self._copy = copy
        self._on_pocl = on_pocl
        self._steps: list[tuple[Any, Any, Any]] = []
        for place, command in enumerate(commands):
            if isinstance(command, CopyCommand):
                self._steps.append((None, command, None))
            else:
                self._steps.append((cloned(command.function), command.grid, command.block))
                self.rebind(place, command)

    def rebind(self, place: int, command: Command) -> None:
        if isinstance(command, CopyCommand):
            self._steps[place] = None, command, None
            return
        kernel = self._steps[place][0]
        try:
            for slot, buffer in enumerate(command.buffers):
                kernel.set_arg(slot, buffer)
            kernel._set_arg_buf(len(command.buffers), command.arguments)
        except cl.Error as error:
            raise translate(error) from error

    def __call__(self, stream: cl.CommandQueue, start: int, stop: int) -> None:
        try:
            for kernel, first, second in self._steps[start:stop]:
                if kernel is None:
                    self._copy(stream, *first)
                else:
                    _enqueue(stream, kernel, first, second, None, None, True)
            if not self._on_pocl:
                stream.flush()
        except cl.Error as error:
            raise translate(error) from error
