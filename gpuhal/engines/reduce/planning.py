"""Working out a reduction's launches from the layout of its operands."""

from collections.abc import Sequence
from math import gcd, prod
from typing import Any, Literal, NamedTuple

from gpuhal.engines import walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above
from gpuhal.engines.reduce import splits
from gpuhal.engines.reduce.splits import Split
from gpuhal.engines.reduce.variants import EVERY_OPERAND, Mode, Variants
from gpuhal.engines.walk import Axis
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT32, INT64
from gpuhal.runtime.view import Form, Shape, dense_strides

_LEAST_TUNED = 1024  # elements; a CPU's general variant is as quick for fewer
_SHORTEST_LINE, _LEAST_BY_LINES, _STREAMS = 32, 16384, 4
_LONGEST_SHORT_ROW, _LEAST_SHORT_ROWS = 16, 1 << 14
_PREFETCHED_BYTES = 2048


class Ending(NamedTuple):
    """What is done to a fold's final state. These are arguments of the kernel."""

    divisor: float = 1
    root: bool = False
    mirror: bool = False
    """Whether a fold that compares finds the greatest value, and not the least."""


class Order(NamedTuple):
    """All that decides the order in which values are folded, and so the bits of a result."""

    way: Literal["lines", "short rows", "tiles"]
    split: Split
    parts: int = 1
    per_part: int = 1
    in_packs: bool = False
    """Whether a GPU's team takes a span's values in packs, and not one by one."""


def merged_axes(operands: Sequence[Form], axes: Sequence[int], *, numbered: bool) -> list[Axis]:
    """Return some axes, with the fastest first for the operand that stores the most elements.

    Each has a stride in each operand, and then one in C order if they are `numbered`, or else 0.
    """
    shape = tuple(operands[0].shape[axis] for axis in axes)
    strides = [tuple(x.strides[axis] // x.dtype.itemsize for axis in axes) for x in operands]
    strides.append(dense_strides(shape, 1) if numbered else (0,) * len(axes))
    found = walk.merge(shape, [strides[leading(operands)], *strides])
    found.sort(key=lambda axis: axis.strides[0] == 0)
    return [Axis(n, steps[1:]) for n, steps in found] or [Axis(1, (0,) * len(strides))]


def leading(operands: Sequence[Form]) -> int:
    """Return which operand sets the order. That is the first of those that store the most."""
    stored = [prod(n for n, s in zip(x.shape, x.strides, strict=True) if s) for x in operands]
    return stored.index(max(stored))


def _mask(flags: Sequence[bool]) -> int:
    return EVERY_OPERAND if all(flags) else sum(flag << k for k, flag in enumerate(flags))


def _reading(steps: Shape, contiguous: Sequence[bool]) -> dict[str, int]:
    """Return the defines by which `along` of access.h moves the operands."""
    strided = [step != 0 and not each for step, each in zip(steps, contiguous, strict=True)]
    return {"CONTIGUOUS": _mask(contiguous), "STRIDED": _mask(strided)}


class Planner:
    """Plans the launches over kept and reduced axes, as `merged_axes` gives them."""

    def __init__(
        self, variants: Variants, ending: Ending, kept: list[Axis], reduced: list[Axis]
    ) -> None:
        self._variants, self._device = variants, variants.device
        self._ending, self._kept, self._reduced = ending, kept, reduced
        self.outputs = prod(axis.extent for axis in kept)
        self._size = self.outputs * prod(axis.extent for axis in reduced)
        self._ordered = any(axis.strides[-1] for axis in reduced)
        every = [*kept, *reduced]
        self._index = INT32 if not self._device.cpu_shape and walk.fits_32_bits(every) else INT64

    def order(self, lead: int, starts: Shape) -> Order:
        """Return the order that suits the layout, where operand `lead` matters most.

        `starts` has each operand's offset in elements, of which only the alignment matters.
        """
        variants, device, kept, reduced = self._variants, self._device, self._kept, self._reduced
        length = reduced[0].extent
        long = length >= _SHORTEST_LINE and self._size >= _LEAST_BY_LINES
        if self._in_lines() and long and variants.by_lines:
            wanted = splits.parts_for_cpu(device, 1, self._size)
            parts = ceil_div(wanted * _STREAMS, self.outputs) if wanted > 1 else 1
            return Order("lines", Split(True, 0, 0, 1, 0, 1), parts)
        many_short = length <= _LONGEST_SHORT_ROW and self.outputs >= _LEAST_SHORT_ROWS
        if many_short and len(kept) == 1 and self._end_to_end():
            width = splits.CPU_STRIDED_TILE if device.cpu_shape else 1
            split = Split(not device.cpu_shape, 0, 0, width, 0, variants.run)
            return Order("short rows", split, 1, _LONGEST_SHORT_ROW)

        led = [
            [Axis(n, (strides[lead], *strides[:-1])) for n, strides in axes]
            for axes in (kept, reduced)
        ]
        if device.cpu_shape:
            split = splits.for_cpu(led[0], led[1], variants.stored, variants.widest)
        else:
            split = splits.for_gpu(led[0], led[1], variants.stored, variants.widest, device)
        tiles = self._steps(kept, split.columns, split.tile_width)
        spans = self._steps(reduced, split.rows, split.run << split.log_team)
        groups = ceil_div(tiles, max(group_size(device) >> split.log_team, 1))
        per_part = splits.spans_in_part(device, groups, spans, self._size)
        in_packs = not device.cpu_shape and split.along_rows and all(self._packable(split, starts))
        return Order("tiles", split, ceil_div(spans, per_part), per_part, in_packs)

    def fold(self, order: Order, starts: Shape) -> Launches:
        """Return the launches that fold each part."""
        if order.way == "lines":
            return self._by_lines(order)
        walkable = self._device.cpu_shape or len(self._kept) == 1
        if order.way == "short rows" and self._end_to_end() and walkable:
            return self._by_short_rows(order, starts)
        return self._on_cpu(order) if self._device.cpu_shape else self._on_gpu(order, starts)

    def merge(self, order: Order, variant: Variant | None = None) -> list[Launches]:
        """Return the launches that merge the parts, by a variant for tiles or the general one."""
        if order.parts == 1:
            return []
        variant = variant if variant and order.way == "tiles" else self._variants.general()
        return self._merging(variant, Mode.MERGE_STATES, order.parts)

    def multiply_in_order(self, parts: int, part_depth: int, block: int) -> Launches:
        """Return the launches of matmul/in_order.h."""
        variant, split = self._variants.general(), Split(False, 0, 0, 1, 0, block)
        groups = variant.groups_for(self.outputs * parts, ceil_div(CPU_GRAIN // 4, part_depth))
        return self._launches(variant, Mode.MULTIPLY_IN_ORDER, groups, split, parts, part_depth)

    def add_sums(self, parts: int) -> list[Launches]:
        """Return the launches that add up the parts of a matrix product."""
        tuned = None if self._device.cpu_shape else self._tuned_across(EVERY_OPERAND)
        return self._merging(tuned or self._variants.general(), Mode.ADD_SUMS, parts)

    def _in_lines(self) -> bool:
        return len(self._reduced) == 1 and set(self._reduced[0].strides[:-1]) == {1}

    def _end_to_end(self) -> bool:
        steps = set(self._kept[0].strides[:-1]) - {0}
        return self._in_lines() and steps == {self._reduced[0].extent}

    def _by_lines(self, order: Order) -> Launches:
        steps = self._reduced[0].strides[:-1]
        tuned = self._variants.tuned(STREAMS=_STREAMS, **_reading(steps, [s == 1 for s in steps]))
        variant = tuned or self._variants.general()
        groups = self._cpu_groups(variant, ceil_div(self.outputs * order.parts, _STREAMS))
        return self._launches(variant, Mode.FOLD_LINES, groups, order.split, order.parts)

    def _by_short_rows(self, order: Order, starts: Shape) -> Launches:
        variants, on_cpu, length = self._variants, self._device.cpu_shape, self._reduced[0].extent
        at_once = 64 if on_cpu else min(ceil_div(64, length * variants.stored), 4)
        tuned = variants.tuned(
            LENGTH=length,
            ROWS=at_once,
            PACK=1 if on_cpu else gcd(length, 16 // variants.stored, *starts),
            CONTIGUOUS=_mask([step != 0 for step in self._kept[0].strides[:-1]]),
            Position=INT32,
        )
        if tuned is None:
            return self._in_tiles(variants.general(), order, False)
        if on_cpu:
            split = order.split._replace(tile_width=at_once)
            return self._in_tiles(tuned, order._replace(split=split), False)
        groups = ceil_div(self.outputs, at_once * group_size(self._device))
        return self._launches(tuned, Mode.FOLD_TILES, groups, order.split, 1)

    def _on_cpu(self, order: Order) -> Launches:
        variants, split = self._variants, order.split
        along = self._reduced[split.rows]
        across = self._kept[split.columns]
        lane_steps = (along if split.along_rows else across).strides[:-1]
        contiguous = 1 in lane_steps and set(lane_steps) <= {0, 1}
        mask = _mask([step == 1 or not contiguous for step in lane_steps])
        position = INT32 if self._ordered and self._size < 2**30 else INT64
        tuned = None
        if self._size >= _LEAST_TUNED and (mask != EVERY_OPERAND or position is INT32):
            tuned = variants.tuned(CONTIGUOUS=mask, Position=position)
        contiguous &= tuned is not None or mask == EVERY_OPERAND

        # The hardware is slow to fetch ahead of short spans that lie end to end.
        side_by_side = 1 if split.along_rows else min(split.tile_width, across.extent)
        short = side_by_side * variants.stored << split.log_team <= _PREFETCHED_BYTES // 2
        gapless = side_by_side in along.strides[:-1]
        lookahead = _PREFETCHED_BYTES // variants.stored if short and gapless else 0
        if split.along_rows and along.extent < lookahead:  # whole columns, if they are short
            lookahead = (lookahead // along.extent + 1) * max(across.strides[:-1], key=abs)
            lookahead = lookahead if abs(lookahead) < 2**31 else 0
        lookahead *= not self._by_members(split)
        return self._in_tiles(tuned or variants.general(), order, contiguous, lookahead)

    def _by_members(self, split: Split) -> bool:
        """Say whether a CPU's team has rows with gaps between them; see cpu.h."""
        if not self._device.cpu_shape or split.along_rows or not split.log_team:
            return False
        (width, steps), along = self._kept[split.columns], self._reduced[split.rows]
        return any(width * a != b for a, b in zip(steps[:-1], along.strides, strict=False))

    def _packable(self, split: Split, starts: Shape) -> list[bool]:
        """Say for each operand whether a GPU can read its packs by wide loads."""
        packing = self._reduced[split.rows] if split.along_rows else self._kept[split.columns]
        pack = 16 // self._variants.stored if split.along_rows else split.tile_width
        return [
            start % pack == 0
            and all(
                axis.strides[k] == 1 if axis is packing else axis.strides[k] % pack == 0
                for axis in (*self._kept, *self._reduced)
            )
            for k, start in enumerate(starts)
        ]

    def _on_gpu(self, order: Order, starts: Shape) -> Launches:
        variants, split = self._variants, order.split
        packable = self._packable(split, starts)
        if split.along_rows:
            steps = self._reduced[split.rows].strides[:-1]
            reading = _reading(steps, packable) if order.in_packs else {}
            tuned = variants.tuned(
                Index=self._index, Position=self._index, RUN=split.run, **reading
            )
            contiguous = order.in_packs
        else:
            tuned = self._tuned_across(_mask(packable) or EVERY_OPERAND)
            contiguous = tuned is not None and any(packable)
            order = order if tuned else order._replace(split=split._replace(tile_width=1))
        return self._in_tiles(tuned or variants.general(), order, contiguous)

    def _tuned_across(self, mask: int) -> Variant | None:
        width = splits.gpu_tile_width(self._variants.widest)
        return self._variants.tuned(
            Index=self._index,
            Position=self._index,
            RUN=splits.GPU_RUN_ACROSS,
            ACROSS=True,
            LANES=width,
            PACK=width,
            CONTIGUOUS=mask,
        )

    def _in_tiles(
        self, variant: Variant, order: Order, contiguous: bool, lookahead: int = 0
    ) -> Launches:
        _, split, parts, per_part, _ = order
        tiles = self._steps(self._kept, split.columns, split.tile_width)
        if self._device.cpu_shape:
            groups = self._cpu_groups(variant, tiles * parts)
        else:
            groups = ceil_div(tiles << split.log_team, group_size(self._device)) * parts
        return self._launches(
            variant, Mode.FOLD_TILES, groups, split, parts, per_part, contiguous, lookahead
        )

    def _merging(self, variant: Variant, mode: Mode, parts: int) -> list[Launches]:
        """Return the launches that merge each output's parts, by a team on a GPU."""
        if parts == 1:
            return []
        threads, width = group_size(self._device), min(int(variant.program.defines["LANES"]), 256)
        log_team, tiles = log_above(min(ceil_div(parts, 2), threads)), ceil_div(self.outputs, width)
        if self._device.cpu_shape:
            groups = variant.groups_for(tiles, ceil_div(CPU_GRAIN, parts * width))
        else:
            groups = ceil_div(tiles << log_team, threads)
        still = (0,) * self._variants.operands
        flat = [Axis(self.outputs, (*still, 1))], [Axis(1, (*still, 0))]
        split = Split(False, 0, 0, width, log_team, 1)
        merger = Planner(self._variants, self._ending, *flat)
        return [merger._launches(variant, mode, groups, split, parts)]

    def _cpu_groups(self, variant: Variant, tasks: int) -> int:
        return variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, self._size))

    @staticmethod
    def _steps(axes: list[Axis], at: int, size: int) -> int:
        """Return the steps in a walk that takes `size` elements of one axis at a time."""
        return (
            prod(axis.extent for axis in axes) // axes[at].extent * ceil_div(axes[at].extent, size)
        )

    def _launches(
        self,
        variant: Variant,
        mode: Mode,
        groups: int,
        split: Split,
        parts: int,
        per_part: int = 1,
        contiguous: bool = False,
        lookahead: int = 0,
    ) -> Launches:
        narrow = variant.program.defines["Index"] == "i32"
        across, along = self._kept[split.columns], self._reduced[split.rows]
        span_rows = split.run << split.log_team
        tiles = _tiled(self._kept, split.columns, split.tile_width, narrow=narrow)
        spans = _tiled(self._reduced, split.rows, span_rows, narrow=narrow)
        ending: dict[str, Any] = self._ending._asdict()
        if not dtypes.is_float(self._variants.types["F"]):  # only floats are ever divided
            ending["divisor"] = 1
        return Launches.of(
            variant,
            self._device,
            groups,
            **ending,
            **self._variants.scalars,
            mode=mode.value,
            outputs=self.outputs,
            parts=parts,
            per_part=per_part,
            along_rows=split.along_rows,
            by_members=mode is Mode.FOLD_TILES and self._by_members(split),
            contiguous=contiguous,
            lookahead=lookahead,
            log_team=split.log_team,
            tile_width=split.tile_width,
            span_rows=span_rows,
            tiles=tiles.steps,
            kept_rank=tiles.rank,
            kept=tiles.first_axes(self._variants.most_axes),
            columns=across.extent,
            column_steps=across.strides,
            spans=spans.steps,
            reduced_rank=spans.rank,
            reduced=spans.first_axes(self._variants.most_axes),
            rows=along.extent,
            row_steps=along.strides,
        )


def _tiled(axes: list[Axis], at: int, size: int, *, narrow: bool) -> walk.Walk:
    """Return a walk in steps of `size` along one axis, whose last operand is the place on it."""
    tiled = walk.in_tiles(axes, at, size)
    return walk.plan(tiled, len(tiled[0].strides), narrow=narrow)
