"""Giving a finished recording its memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gpuhal.dispatch.recorder import Recorder
from gpuhal.runtime import transfer
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.steps import Buffer, Slice, Step
from gpuhal.runtime.view import View, allocate
from gpuhal.transforms.plans import arena


class Layout:
    """A plan's steps, and the memory that is the same for every replay. It keeps that alive."""

    def __init__(self, recorder: Recorder, context: Context) -> None:
        steps, constants = list(recorder.steps), recorder.constants
        lasting = [recorder.locate(feed.view)[0] for feed in recorder.feeds.values()]
        if nbytes := recorder.slots.nbytes:
            recorder.slots.written = True
            lasting.append(recorder.slots)
            clearing = Slice(recorder.slots, 0, nbytes, True), recorder.constant(bytes(nbytes))
            steps.insert(0, Step("clear checks", "copy", clearing, plan=recorder.name))
        self.steps = tuple(_without_staging(steps, constants, lasting))
        self.scratch_bytes = arena.assign(self.steps, lasting)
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
            packed += constants[buffer].ljust(arena.aligned(buffer.nbytes), b"\0")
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
