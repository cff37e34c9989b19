"""A schedule is recorded steps that can run again on other arrays and other numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from operator import add, itemgetter
from typing import Any

from gpuhal.dispatch.batching import Batcher
from gpuhal.hal import GraphDriver
from gpuhal.runtime.activity import ACTIVITY, Timer, announce, timed_by
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.queue import Queue, Work
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.steps import Buffer, Step, issue
from gpuhal.runtime.view import Form, View


def _picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    """Return a quick function from a list to the sequence of what is in these places."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Schedule:
    """Steps, and where each of their buffers comes from.

    A run is given the `arguments`, and allocates the `new` buffers with their forms. The `fixed`
    ones are the same for all runs, and the owner keeps them alive. `check` is the buffer of a slot
    that a run borrows from its queue, and the function that describes an error in it.
    """

    def __init__(
        self,
        context: Context,
        steps: Sequence[Step],
        arguments: Sequence[Buffer],
        new: Mapping[Buffer, Form],
        fixed: Mapping[Buffer, tuple[Block, int]] = {},
        check: tuple[Buffer, Describe] | None = None,
    ) -> None:
        self.steps = tuple(steps)
        self._context = context
        self._new = list(new.values())
        self._describe = check and check[1]
        self._moving = [*arguments, *new, *([check[0]] if check else [])]
        self._fixed = fixed
        written = {block for buffer, (block, _) in fixed.items() if buffer.written}
        self._fixed_blocks = list(dict.fromkeys(block for block, _ in fixed.values()))
        self._written = [buffer.written or buffer in new for buffer in self._moving]
        self._written += [block in written for block in self._fixed_blocks]
        """For each block of a run, whether it is written."""
        self._batcher: Batcher | None = None
        self._unoptimised = [(s.kernel, s.nbytes) for s in steps if s.kernel and s.kernel.awaited]
        # Most schedules only launch kernels on moving buffers, which needs no command objects.
        plain = not fixed and all(step.kernel for step in self.steps)
        self._launches = [self._prepared(step) for step in self.steps] if plain else []
        self._latest: tuple[object, object, Any] = None, None, None

    def bind(self, graphs: GraphDriver | None) -> None:
        """Run from now on as a batch or as graphs, which pays if there are many steps and runs."""
        self._launches = []
        self._batcher = Batcher(self._context.driver, graphs, self.steps, self._fixed, self._moving)

    def prepare(self, views: list[View]) -> Queue:
        """Add a run's new buffers to a list of views, and return the queue to run on."""
        queue = self._context.queue()
        if self._unoptimised:
            self._count_launches()
        for form in self._new:
            views.append(form.allocate(queue))
        return queue

    def _count_launches(self) -> None:
        """Let quick builds get hot. A batch holds their handles, so it must follow a change."""
        counted = self._unoptimised
        for kernel, nbytes in counted:
            kernel.count_launch(nbytes)
        remaining = [(kernel, nbytes) for kernel, nbytes in counted if kernel.awaited]
        if self._batcher and len(remaining) < len(counted):
            self.bind(self._batcher.graphs)
        self._unoptimised = remaining

    def run(
        self, queue: Queue, blocks: list[Block], offsets: list[int], numbers: Sequence[Any] = ()
    ) -> None:
        """Queue the steps, with no other thread's work between them. The caller must then pace.

        The two lists, which it keeps, say where the arguments lie and then the new buffers.
        """
        report = None
        if self._describe:
            block, offset = queue.open_report()
            blocks.append(block)
            offsets.append(offset)
            report = offset, self._describe
        timers = self._announce(queue) if ACTIVITY.get().observers else None
        if self._launches and not timers:
            latest = self._latest
            if latest[0] != offsets or latest[1] != numbers:
                self._latest = latest = offsets, numbers, self._packed(offsets, numbers)
            work = latest[2]
        else:
            moving = list(zip(blocks, offsets, strict=True))
            blocks += self._fixed_blocks
            if self._batcher and not timers:
                work = self._batcher.work(moving)
            else:
                places = {**self._fixed, **dict(zip(self._moving, moving, strict=True))}
                commands = [step.command(places, numbers) for step in self.steps]
                work = partial(self._one_by_one, commands, timers or [[]] * len(commands))
        queue.submit(work, len(self.steps), blocks, self._written, report)

    def written_blocks(self, views: Sequence[View]) -> list[Block]:
        """Return the blocks that a run writes, if it borrows no slot."""
        blocks = [view.block for view in views] + self._fixed_blocks
        return list(compress(blocks, self._written))

    def _announce(self, queue: Queue) -> list[list[Timer]] | None:
        """Tell the observers of every step. Return each one's timers, if there are any."""
        outer = ACTIVITY.get().op
        steps = [replace(step, op=outer) for step in self.steps] if outer else self.steps
        timers = [announce(step, queue) for step in steps]
        return timers if any(timers) else None

    def _one_by_one(
        self, commands: list[Any], timers: list[list[Timer]], stream: Any, _: object
    ) -> None:
        for command, own in zip(commands, timers, strict=True):
            with timed_by(own):
                issue(self._context.driver, stream, command)
        commands.clear()  # the queue holds this function, and must not keep the buffers alive

    def _prepared(self, step: Step) -> tuple[Step, Callable[[Sequence[Any]], Any], Sequence[int]]:
        """Return a launch, what picks its buffers from a run's, and its offsets within those."""
        pick = _picker([self._moving.index(each.buffer) for each in step.slices])
        shifts = [each.offset for each in step.slices]
        return step, pick, shifts if any(shifts) else ()

    def _packed(self, offsets: Sequence[int], numbers: Sequence[Any]) -> Work:
        """Return what launches the steps on any buffers that have these offsets."""
        launches: list[tuple[Any, ...]] = []
        for step, pick, shifts in self._launches:
            kernel: Any = step.kernel
            starts = map(add, pick(offsets), shifts) if shifts else pick(offsets)
            scalars = step.scalars_with(numbers) if step.variables else step.scalars
            launches.append((kernel, step.grid, step.block, pick, kernel.pack(*starts, *scalars)))
        driver = self._context.driver

        def work(stream: Any, buffers: Sequence[Any]) -> None:
            for kernel, grid, block, pick, arguments in launches:
                driver.launch(stream, kernel.handle, grid, block, pick(buffers), arguments)

        return work
