"""Sorting one long row in a launch for each byte, on GPUs where a group may wait for another.

This is Adinets and Merrill's Onesweep. One launch first counts the digits of all passes. In each
pass a group draws a tile as a ticket, and learns where its keys go by decoupled look-back: it
publishes its counts, adds up those of earlier tiles back to one that has published its prefix, and
then publishes its own prefix. So it waits only for groups that are already running. Neighbouring
tiles are written at about the same time, so cache lines are whole before they leave the cache.
"""

from typing import Any, NamedTuple

from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.engines.sort.order import DIGITS
from gpuhal.kernels.program import group_size, groups_may_wait
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT32, UINT64
from gpuhal.runtime.view import View, allocate

_CLEAR = OpKernel(__file__, "onesweep.h", "clear_statuses")
_COUNT = OpKernel(__file__, "onesweep.h", "count_all_digits")
_PLACE = OpKernel(__file__, "onesweep.h", "place_by_look_back", {"statuses": 0})

_LONGEST = 2**29  # a status has 30 bits for a place, and the last tile's padding counts
_COUNTING_GROUPS_PER_UNIT = 6


def suits(keys: View) -> bool:
    """Say whether Onesweep can sort these keys."""
    return groups_may_wait(keys.context.capabilities) and keys.shape[-1] == keys.size <= _LONGEST


class Onesweep(NamedTuple):
    """The kernels for one kind of keys, and how many keys a tile has."""

    clear: Variant
    histogram: Variant
    place: Variant
    tile: int

    def __call__(self, buffers: tuple[View, ...], passes: int, **scalars: Any) -> None:
        """Sort, given the first arrays and the last scalars of `place_by_look_back`."""
        keys = buffers[4]
        tiles = ceil_div(keys.size, self.tile)
        # In 32-bit words, there are 4 for the maxima, 8 for the tickets, then totals and statuses.
        first_status = 12 + passes * DIGITS
        words = allocate(keys.context, (first_status + passes * tiles * DIGITS,), UINT32)
        maxima, tickets = words.dense((2,), 0, UINT64), words.dense((8,), 16)
        totals = words.dense((passes, DIGITS), 48)
        statuses = words.dense((passes, tiles, DIGITS), 4 * first_status)
        self.clear.over(words.size // 4, 1, (words,), words.size // 4)
        groups = min(tiles, keys.context.capabilities.compute_units * _COUNTING_GROUPS_PER_UNIT)
        counted = keys.size, passes, scalars["ordering"]
        self.histogram.in_groups(groups, (maxima, totals, keys), *counted)
        _, *placed = by_name(self.place, **{"pass": 0}, length=keys.size, **scalars)
        for number in range(passes):
            views = *buffers, maxima, totals, tickets, statuses
            self.place.in_groups(tiles, views, number, *placed)


def if_ready(context: Context, items: int, carries: bool, **key_type: object) -> Onesweep | None:
    """Return the sort whose threads take `items` keys each, unless it is still being compiled."""
    defines = {**key_type, "I": UINT32, "ITEMS": items, "DIGITS": DIGITS}
    clear = _CLEAR.if_ready(context, T=UINT32, I=UINT32, ITEMS=1, DIGITS=DIGITS, CARRIES=False)
    histogram = _COUNT.if_ready(context, CARRIES=False, **defines)
    place = _PLACE.if_ready(context, CARRIES=carries, **defines)
    if not (clear and histogram and place):
        return None
    return Onesweep(clear, histogram, place, items * group_size(context.capabilities))
