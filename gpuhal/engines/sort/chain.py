"""Sorting one long row in a launch for each byte, on GPUs where a group may wait for another.

One launch first counts all the digits, on a *board*. In each pass a group draws one tile as a
ticket, and *posts* how many of its keys have each digit. It adds up the posts before its own, back
to one that gives a place, and then posts a place too. So it waits only for groups that are already
running. This is Adinets and Merrill's Onesweep. Neighbouring tiles are written at about the same
time, so cache lines are whole before they leave the cache.
"""

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.engines.launching import ceil_div
from gpuhal.kernels.program import group_size, groups_may_wait
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime.dtypes import UINT32, bits_name
from gpuhal.runtime.view import View, allocate

_TALLY = OpKernel(__file__, "chain.h", "tally_digits", {"words": 0})
_PLACE = OpKernel(__file__, "chain.h", "place_in_chain", {"words": 0})

_DIGITS = 256
_BOARD_WORDS = 4 + 8 + 8 * _DIGITS  # the size of chain.h's Board
_LONGEST = 2**29  # a post has 30 bits for a place, and the last tile's padding counts
_TALLIES_PER_UNIT = 6


def suits(keys: View) -> bool:
    """Say whether `sort` serves these keys."""
    return groups_may_wait(keys.context.capabilities) and keys.shape[-1] == keys.size <= _LONGEST


def sort(
    buffers: tuple[View, ...],
    flags: tuple[bool, ...],
    order: bytes,
    passes: int,
    *,
    items: int,
    carries: bool,
) -> None:
    """Sort, given the first arrays and the flags of `place_in_chain`, and a thread's keys."""
    keys = buffers[4]
    context, device = keys.context, keys.context.capabilities
    tiles = ceil_div(keys.size, items * group_size(device))
    board = allocate(context, (_BOARD_WORDS + passes * tiles * _DIGITS,), UINT32)
    elementwise.copy(board, np.uint32(0))
    integers = keys.dtype.kind != "f"
    defines = {
        "T": bits_name(keys.dtype.itemsize),
        "ITEMS": items,
        "INTEGERS": integers,
    }
    tallies = min(tiles, device.compute_units * _TALLIES_PER_UNIT)
    _TALLY.variant(context, **defines).in_groups(tallies, (board, keys), keys.size, passes, order)
    place = _PLACE.variant(context, I=UINT32, CARRIES=carries, **defines)
    for number in range(passes):
        place.in_groups(tiles, (*buffers, board), keys.size, number, *flags, order)
