"""The memory that a plan keeps: its constants, and one arena that its temporaries share."""

from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from gpuhal.dispatch.recorder import Recorder
from gpuhal.runtime import transfer
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.steps import Buffer, Slice, Step
from gpuhal.runtime.view import View, allocate

_ALIGNMENT = 256  # the same as the pool's blocks, so that kernels chosen for those run as fast


class PlanMemory:
    """Allocates and owns the memory that every replay uses, and holds the steps that use it."""

    def __init__(self, recorder: Recorder, context: Context) -> None:
        steps, constants = list(recorder.steps), recorder.constants
        lasting = [recorder.locate(feed.view)[0] for feed in recorder.feeds.values()]
        if nbytes := recorder.slots.nbytes:
            recorder.slots.written = True
            lasting.append(recorder.slots)
            clearing = Slice(recorder.slots, 0, nbytes, True), recorder.constant(bytes(nbytes))
            steps.insert(0, Step("clear checks", "copy", clearing, plan=recorder.name))
        self.steps = tuple(_without_staging(steps, constants, lasting))
        self.scratch_bytes = _pack_arena(self.steps, lasting)
        used = [*lasting, *(each.buffer for step in self.steps for each in step.slices)]
        self.buffers = list(dict.fromkeys(used))
        self.captured: dict[Block, tuple[Buffer, list[View]]] = {}
        """The memory that the function closes over, with the arrays in it that are used."""
        self.places: dict[Buffer, tuple[Block, int]] = {}
        self._owned: list[View] = []

        for number, (block, views) in enumerate(recorder.captured.items()):
            buffer = recorder.buffers[block]
            buffer.name = f"captured{number}"
            distinct = {(v.offset, v.shape, v.strides, v.dtype): v for v in views}
            self.captured[block] = buffer, list(distinct.values())
            self.places[buffer] = block, 0
        if self.scratch_bytes:
            self.scratch = allocate(context, (self.scratch_bytes,), UINT8)
            self._place("scratch", self.scratch)
        packed = bytearray()
        for number, buffer in enumerate(b for b in self.buffers if b.role == "constant"):
            buffer.name, buffer.start = f"constant{number}", len(packed)
            packed += constants[buffer].ljust(_aligned(buffer.nbytes), b"\0")
        if packed:
            uploaded = transfer.from_host(context, np.frombuffer(packed, UINT8), UINT8)
            self._place("constant", uploaded)

    def _place(self, role: str, view: View) -> None:
        self._owned.append(view)
        self.places |= {b: (view.block, b.start) for b in self.buffers if b.role == role}


def _without_staging(
    steps: list[Step], constants: dict[Buffer, bytes], lasting: list[Buffer]
) -> Iterable[Step]:
    """Let steps read a constant itself, in place of a temporary that is only ever a copy of it."""
    writes = Counter(each.buffer for step in steps for each in step.slices if each.written)
    originals: dict[Buffer, Buffer] = {}
    for step in steps:
        if step.kind == "copy" and step.slices[1].buffer in constants:
            target, source = (each.buffer for each in step.slices)
            temporary = target.role == "scratch" and target not in lasting
            if temporary and writes[target] == 1 and target.nbytes == source.nbytes:
                originals[target] = source
                continue
        slices = (replace(s, buffer=originals.get(s.buffer, s.buffer)) for s in step.slices)
        yield replace(step, slices=tuple(slices))


def _aligned(nbytes: int) -> int:
    """Return the room that a buffer takes beside others."""
    return max(nbytes + -nbytes % _ALIGNMENT, _ALIGNMENT)


def _pack_arena(steps: Sequence[Step], lasting: Collection[Buffer]) -> int:
    """Set the start and name of each scratch buffer, and return the arena's size.

    A buffer is live from the first step that uses it to the last, or throughout if it is
    `lasting`. Each goes in the smallest gap that fits among the buffers live at its first use.
    """
    lives = dict.fromkeys(lasting, (0, len(steps)))
    for time, step in enumerate(steps):
        for each in step.slices:
            if each.buffer.role == "scratch":
                first, last = lives.get(each.buffer, (time, time))
                lives[each.buffer] = first, max(last, time)

    live: list[tuple[int, int, int]] = []  # start, stop and last use, by start
    numbers: dict[int, int] = {}
    size = 0
    for buffer, (first, last) in lives.items():
        live = [entry for entry in live if entry[2] >= first]
        needed, reached, gaps = _aligned(buffer.nbytes), 0, []
        for start, stop, _ in live:
            if start - reached >= needed:
                gaps.append((start - reached, reached))
            reached = stop
        buffer.start = min(gaps)[1] if gaps else reached
        buffer.name = f"scratch{numbers.setdefault(buffer.start, len(numbers))}"
        insort(live, (buffer.start, buffer.start + needed, last))
        size = max(size, buffer.start + needed)
    return size
