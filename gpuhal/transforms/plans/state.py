"""Finding what would make a plan's replays differ from calls of its function.

A function may keep an array that it has made. That is harmless if it is a record for later, or a
constant that is cached. If the next call goes on from it, every replay would repeat the first
step. Only calling the function again tells these apart.
"""

import gc
import warnings
from weakref import ref

from gpuhal.dispatch.pending import flush_every_device
from gpuhal.dispatch.recorder import StandIn
from gpuhal.hal import UnsupportedError
from gpuhal.runtime.device import open_contexts
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.text import printable
from gpuhal.transforms.plans.recording import Call, Recording

Made = list[tuple[ref[Allocation], bool]]
"""The memory that a recording made, and whether the same values would be there at every call."""


def made_by(recording: Recording) -> Made:
    """Return what a recording made, without keeping it alive."""
    recorder = recording.recorder
    varying = {*recording.buffers, *recording.inherited}
    varying |= {recorder.locate(feed.view)[0] for feed in recorder.feeds.values()}
    varying |= {b for b in recorder.buffers.values() if b.role == "captured" and b.written}
    for step in recorder.steps:
        if any(each.buffer in varying for each in step.slices):
            varying.update(each.buffer for each in step.slices if each.written)

    def varies(allocation: Allocation) -> bool:
        return (
            isinstance(allocation, StandIn)
            or allocation in recording.inherited.values()
            or recorder.buffers.get(allocation.block) in varying
        )

    return [
        (each, not any(map(varies, recording.unlaunched.get(memory.block, [memory]))))
        for each in recorder.made
        if (memory := each())
    ]


def _kept(made: Made) -> dict[Allocation, bool]:
    return {memory: constant for each, constant in made if (memory := each())}


def require_stateless(call: Call, made: Made) -> None:
    """Refuse a function whose later calls depend on the arrays that earlier ones have kept."""
    if _kept(made):
        gc.collect(1)  # what only a young reference cycle holds is no reason for another call
    if not _kept(made):
        return
    later, used_constant = _record_again(call, made)
    # A count that starts at zero passes for a constant, until it is seen to be replaced.
    if used_constant and _kept(later):
        _record_again(call, made + later)


def _record_again(call: Call, made: Made) -> tuple[Made, bool]:
    """Return what one more call makes, and whether it reads any of the constants in `made`."""
    kept = _kept(made)
    try:
        recording = Recording(call, kept)
    except Exception as error:
        error.add_note(
            f"{printable(call.name)} keeps an array that it makes, so it was called again to see "
            "whether it goes on from that."
        )
        raise
    used = {each.buffer for step in recording.recorder.steps for each in step.slices}
    used.update(recording.recorder.locate(view)[0] for view in recording.results())
    inherited = {b: memory for b, memory in recording.inherited.items() if b in used}
    if any(buffer.written or not kept[memory] for buffer, memory in inherited.items()):
        raise UnsupportedError(
            f"cannot record {printable(call.name)}: it keeps an array that it makes or is given, "
            "and its next call goes on from that, which no replay would. Make the array before "
            "recording, and update it in place, as in `w -= step`"
        )
    return made_by(recording), bool(inherited)


class OtherThreads:
    """Notices work that really runs while a function is recorded, which is another thread's."""

    def __init__(self) -> None:
        flush_every_device()
        self._ticks = {m.queue: m.tick for context in open_contexts for m in context.marks()}

    def warn_of_writes(self, recording: Recording) -> None:
        """Warn if such work wrote to an array that the function takes, uses or returns."""
        views = [*(each._view for each in recording.stand_ins), *recording.results()]
        captured = recording.recorder.captured.keys() - recording.recorder.tables
        blocks = [*captured, *(view.block for view in views)]
        if any(b.writer and b.written > self._ticks.get(b.writer, 0) for b in blocks):
            warnings.warn(
                f"another thread wrote to an array of {printable(recording.recorder.name)} while "
                "it was recorded. If the function handed that work over, no replay will repeat it",
                RuntimeWarning,
                stacklevel=4,
            )
