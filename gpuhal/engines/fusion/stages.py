"""Splitting an expression into stages, each of which is one kernel and stores its value."""

from collections import Counter
from collections.abc import Callable, Sequence

_MOST_OPS = 256  # in one kernel, so that it compiles in a second or two


def split(
    operands: Sequence[Sequence[int]],
    stored: set[int],
    sizes: Sequence[int],
    costly: Sequence[bool],
    fits: Callable[[int, set[int]], bool],
) -> dict[int, list[int]]:
    """Return the ops of each stage in order, by its last op, with the stages in order too.

    Op `k` has `operands[k]`, of which a negative one is an input, and it has `sizes[k]` elements.
    The ops in `stored` end stages, and so do as few others as need be. `fits` says whether the
    kernel of an op can read some inputs and values of earlier stages.
    """
    stored = set(stored)
    while True:
        count = len(stored)
        stages = _gather(operands, stored, sizes, costly, fits)
        if len(stored) == count:
            # A costly op that several stages need is computed once, by a stage of its own.
            uses = Counter(k for ops in stages.values() for k in ops)
            if shared := [k for k, times in uses.items() if times > 1 and costly[k]]:
                stored.add(max(shared))
            else:
                return stages


def _gather(
    operands: Sequence[Sequence[int]],
    stored: set[int],
    sizes: Sequence[int],
    costly: Sequence[bool],
    fits: Callable[[int, set[int]], bool],
) -> dict[int, list[int]]:
    """Gather ops into stages. If this adds to `stored`, the earlier stages may be out of date."""
    ops: list[set[int]] = []
    reads: list[set[int]] = []
    for k, own in enumerate(operands):
        for j in own:  # what is broadcast would be computed again for each element
            if j >= 0 and sizes[j] < sizes[k] and any(costly[each] for each in ops[j]):
                stored.add(j)
        while True:
            inlined = [j for j in own if j >= 0 and j not in stored]
            gathered = {k}.union(*(ops[j] for j in inlined))
            read = {j for j in own if j not in inlined}.union(*(reads[j] for j in inlined))
            if not inlined or (len(gathered) <= _MOST_OPS and fits(k, read)):
                break
            stored.add(max(inlined, key=lambda j: (len(reads[j]), len(ops[j]))))
        ops.append(gathered)
        reads.append(read)
    return {k: sorted(ops[k]) for k in sorted(stored)}


def most_held(operands: Sequence[Sequence[int]], nbytes: Sequence[int]) -> int:
    """Return the most bytes that values hold at once, op by op. The last op's do not count."""
    last_use = {j: k for k, own in enumerate(operands) for j in own}
    held = most = 0
    for k, size in enumerate(nbytes):
        held += size
        most = max(most, held)
        held -= sum(nbytes[j] for j in set(operands[k]) if j >= 0 and last_use[j] == k)
    return most
