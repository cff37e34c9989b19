"""Giving temporaries places in one arena, by liveness."""

from bisect import insort
from collections.abc import Collection, Sequence

from gpuhal.runtime.steps import Buffer, Step

ALIGNMENT = 256  # as the pool's blocks have, so that kernels chosen for those run as fast


def aligned(nbytes: int) -> int:
    """Return the room that a buffer takes beside others."""
    return max(nbytes + -nbytes % ALIGNMENT, ALIGNMENT)


def assign(steps: Sequence[Step], lasting: Collection[Buffer]) -> int:
    """Set the start and name of each scratch buffer, and return the arena's size.

    A buffer is live from the first step that uses it to the last, or throughout if it is
    `lasting`. Each takes the tightest gap among those that are live when it begins.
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
        needed, reached, gaps = aligned(buffer.nbytes), 0, []
        for start, stop, _ in live:
            if start - reached >= needed:
                gaps.append((start - reached, reached))
            reached = stop
        buffer.start = min(gaps)[1] if gaps else reached
        buffer.name = f"scratch{numbers.setdefault(buffer.start, len(numbers))}"
        insort(live, (buffer.start, buffer.start + needed, last))
        size = max(size, buffer.start + needed)
    return size
