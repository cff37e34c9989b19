"""Scanning long lines in one pass, on GPUs where a group may wait for another.

A group scans one *tile* of a line, and posts the tile's total on a *board*. Tiles come in *windows*
of one for each thread, and the last in a window posts the total of the whole line so far instead.
What precedes a tile is then always the same few posts, added in the same order, so results repeat.

Groups draw their tiles as tickets, so one waits only for groups that are already running.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.engines.launching import Launches, ceil_div
from gpuhal.kernels.program import group_size, groups_may_wait
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT64, UINT64, DType
from gpuhal.runtime.view import Shape, View, allocate

_CHAIN = OpKernel(__file__, "chain.h", "scan_chain", {"board": 0})

_THREAD_BYTES = 128  # many, since a group has no loads in flight while it waits
_MOST_PACKS = 8
_MANY_TILES = 4  # in a line, so that a last one that is nearly empty wastes little


@dataclass(frozen=True, slots=True)
class Chain:
    """The launches for one layout."""

    launches: Launches
    board_words: int
    """0 if each line is one tile."""
    packs_fit: bool
    pack: int
    sizes: tuple[int, int]
    tables: tuple[Any, ...]

    def __call__(self, y: View, x: View) -> None:
        """Scan `x` into `y`, which is the same view or apart from it."""
        board = y
        if self.board_words:
            board = allocate(y.context, (self.board_words,), UINT64)
            elementwise.copy(board, np.uint64(0))
        aligned = not any(view.offset % (self.pack * view.dtype.itemsize) for view in (y, x))
        self.launches((y, board, x), (*self.sizes, self.packs_fit and aligned, *self.tables))


def defines(types: dict[str, DType], *, product: bool) -> dict[str, Any]:
    """Return all that chain.h expects, given the types of values.h."""
    pack = 16 // max(types["T"].itemsize, types["R"].itemsize)
    packs = min(_THREAD_BYTES // (pack * types["W"].itemsize), _MOST_PACKS)
    return {**types, "Index": INT64, "PRODUCT": product, "PACK": pack, "PACKS": packs}


def plan(
    context: Context,
    lines: int,
    length: int,
    steps: tuple[Shape, Shape],
    types: dict[str, DType],
    *,
    product: bool,
) -> Chain | None:
    """Return the chain, if one suits. `steps` has x's and y's strides, between lines and along."""
    device, wide = context.capabilities, types["W"].itemsize
    if not groups_may_wait(device) or wide < 4:  # shuffles move whole words
        return None
    chosen = defines(types, product=product)
    pack = chosen["PACK"]
    tile = chosen["PACKS"] * pack * group_size(device)
    if length % tile and length < _MANY_TILES * tile:
        return None
    tiles = ceil_div(length, tile)
    return Chain(
        Launches.of(_CHAIN.variant(context, **chosen), device, lines * tiles),
        1 + lines * tiles * wide // 4 if tiles > 1 else 0,
        all(between % pack == 0 and along == 1 for between, along in steps),
        pack,
        (length, tiles),
        tuple(np.array(own, INT64).tobytes() for own in steps),
    )
