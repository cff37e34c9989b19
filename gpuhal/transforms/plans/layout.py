"""Giving a finished recording its memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gpuhal.runtime import transfer
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.view import View, allocate
from gpuhal.transforms.plans import arena
from gpuhal.transforms.plans.recorder import Recorder
from gpuhal.transforms.plans.thunks import Buffer, Slice, Thunk


class Layout:
    """A plan's thunks, and the memory that is the same for every replay. It keeps that alive."""

    def __init__(self, recorder: Recorder, context: Context) -> None:
        thunks, constants = list(recorder.thunks), recorder.constants
        lasting = [recorder.locate(feed.view)[0] for feed in recorder.feeds.values()]
        if nbytes := recorder.slots.nbytes:
            lasting.append(recorder.slots)
            clearing = Slice(recorder.slots, 0, nbytes, True), recorder.constant(bytes(nbytes))
            thunks.insert(0, Thunk("clear checks", "copy", clearing))
        self.thunks = tuple(_without_staging(thunks, constants, lasting))
        self.scratch_bytes = arena.assign(self.thunks, lasting)
        used = [*lasting, *(each.buffer for thunk in self.thunks for each in thunk.slices)]
        self.buffers = list(dict.fromkeys(used))
        self.captured = {b: buffer for b, buffer in recorder.buffers.items() if buffer.views}
        self.places: dict[Buffer, tuple[Block, int]] = {}
        self.reads: list[Block] = []
        self.writes: list[Block] = []
        self._owned: list[View] = []

        for number, (block, buffer) in enumerate(self.captured.items()):
            buffer.name = f"captured{number}"
            buffer.views = [
                *{(v.offset, v.shape, v.strides, v.dtype): v for v in buffer.views}.values()
            ]
            self.places[buffer] = block, 0
            (self.writes if buffer.written else self.reads).append(block)
        if self.scratch_bytes:
            self.scratch = allocate(context, (self.scratch_bytes,), UINT8)
            self.writes.append(self._place("scratch", self.scratch))
        packed = bytearray()
        for number, buffer in enumerate(b for b in self.buffers if b.role == "constant"):
            buffer.name, buffer.start = f"constant{number}", len(packed)
            packed += constants[buffer].ljust(arena.aligned(buffer.nbytes), b"\0")
        if packed:
            uploaded = transfer.from_host(context, np.frombuffer(packed, UINT8), UINT8)
            self.reads.append(self._place("constant", uploaded))

    def _place(self, role: str, view: View) -> Block:
        self._owned.append(view)
        self.places |= {b: (view.block, b.start) for b in self.buffers if b.role == role}
        return view.block


def _without_staging(
    thunks: list[Thunk], constants: dict[Buffer, bytes], lasting: list[Buffer]
) -> Iterable[Thunk]:
    """Let thunks read a constant itself, in place of a temporary that is only ever a copy of it."""
    writes = Counter(each.buffer for thunk in thunks for each in thunk.slices if each.written)
    originals: dict[Buffer, Buffer] = {}
    for thunk in thunks:
        if thunk.kind == "copy" and thunk.slices[1].buffer in constants:
            target, source = (each.buffer for each in thunk.slices)
            temporary = target.role == "scratch" and target not in lasting
            if temporary and writes[target] == 1 and target.nbytes == source.nbytes:
                originals[target] = source
                continue
        slices = (replace(s, buffer=originals.get(s.buffer, s.buffer)) for s in thunk.slices)
        yield replace(thunk, slices=tuple(slices))
