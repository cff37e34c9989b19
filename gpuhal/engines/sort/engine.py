"""The sort engine: a stable sort of each row of keys.

Very short rows are ranked by comparing. Rows that one group can hold get a radix sort in a single
launch. Long ones get three launches for each byte of the keys, in which no group waits for another;
where one may, a single long row takes the quicker way of onesweep.h. Until those kernels are
compiled, a general one sorts any shape: a radix sort on a CPU, and a merge sort on a GPU.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gpuhal.engines.launching import by_name, ceil_div, log_above
from gpuhal.engines.sort.order import DIGITS, table
from gpuhal.hal import Capabilities
from gpuhal.kernels.program import group_size, groups_may_wait, has_many_registers
from gpuhal.kernels.trials import Trial
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT32, UINT8, UINT32, UINT64, DType, bits_name
from gpuhal.runtime.view import View, allocate

_COMPARING = OpKernel(__file__, "rows.h", "sort_by_comparing")
_TILES = OpKernel(__file__, "rows.h", "sort_tiles")
_SERIALLY = OpKernel(__file__, "rows.h", "sort_serially")
_MERGE = OpKernel(__file__, "merge.h", "merge_runs")
_COUNT = OpKernel(__file__, "radix.h", "count_digits")
_SCAN = OpKernel(__file__, "radix.h", "scan_counts")
_PLACE = OpKernel(__file__, "radix.h", "place_by_digit")
_CLEAR = OpKernel(__file__, "onesweep.h", "clear_statuses")
_COUNT_ALL = OpKernel(__file__, "onesweep.h", "count_all_digits")
_LOOK_BACK = OpKernel(__file__, "onesweep.h", "place_by_look_back", {"statuses": 0})

_SCAN_WIDTH = 8
_COMPARED_SPAN = 1024
_COMPARED_PER_BYTE = 32  # in longer rows, a radix sort does less work
# Keys for a thread. Rows of a power of two fill tiles of 16; with 12, more groups fit a unit.
_TILE_ITEMS, _MOST_ITEMS, _ONESWEEP_ITEMS, _MERGED_ITEMS = 16, 12, 16, 8
_GROUPS_PER_UNIT, _COUNTING_GROUPS_PER_UNIT = 3, 6
_TRIAL_TILES_PER_UNIT = 10  # more groups than can run at once
_CPU_GRAIN = 16384
_LONGEST_SPAN = 2**30  # a group counts in 32 bits
_LONGEST_NARROW = 2**31
_LONGEST_ONESWEEP = 2**29  # a status has 30 bits for a place, and the last tile's padding counts


@dataclass(frozen=True, slots=True)
class _Job:
    keys: View
    order: bytes
    values: View | None
    origins: View | None
    payload: View | None
    passes: int

    def defines(self) -> dict[str, object]:
        return {"T": bits_name(self.keys.dtype.itemsize), "DIGITS": DIGITS}

    def wants(self, place_bytes: int = 4) -> tuple[bool, bool, bool]:
        """Return the kernels' `keeps`, `carries` and `wide`."""
        wide = self.origins is not None and self.origins.dtype.itemsize > place_bytes
        return self.values is not None, self.origins is not None, wide

    def buffers(self, place: DType) -> tuple[View, ...]:
        """Allocate the first arrays of `place_by_digit`. Others stand in for any that is unused."""
        keys, origins, context = self.keys, self.origins, self.keys.context
        values = self.values or (origins if self.passes <= 2 else None)
        values = values or allocate(context, keys.shape, keys.dtype)
        spare = allocate(context, keys.shape, keys.dtype) if self.passes > 1 else values
        spares = allocate(context, keys.shape, place) if origins and self.passes > 1 else spare
        return values, origins or values, spare, spares, keys, self.payload or keys


def sort_rows(
    keys: View,
    order: bytes,
    values: View | None,
    origins: View | None,
    bits: int = 64,
    payload: View | None = None,
) -> None:
    """Sort along the last axis, into `values` and `origins`: the keys, and where each one was.

    All are contiguous, of one shape, and apart. Keys have up to 8 bytes, and `order` is their
    `order.table`. Origins are int64, or int32 if that holds them. Only the low `bits` differ.
    On a GPU, a 4-byte `payload` can move with one row of keys, in place of int32 origins.
    """
    if not keys.size:
        return
    device, width, length = keys.context.capabilities, keys.dtype.itemsize, keys.shape[-1]
    job = _Job(keys, order, values, origins, payload, min(ceil_div(max(bits, 1), 8), width))
    if not payload and length <= _COMPARED_PER_BYTE * min(width, 2 if device.cpu_shape else 4):
        done = _in_groups(job, _COMPARING, _COMPARED_SPAN, ITEMS=1, MOST_SPAN=_COMPARED_SPAN)
    elif device.cpu_shape:
        enough_rows = keys.size // length >= 4 * device.compute_units and length < _LONGEST_SPAN
        done = not enough_rows and length > 2 * _CPU_GRAIN and _by_passes(job)
    else:
        items = _items(device, width + 2, _TILE_ITEMS)
        if not payload and length <= (tile := items * group_size(device)):
            done = _in_groups(job, _TILES, min(tile, DIGITS * length), ITEMS=items)
        elif (
            groups_may_wait(device)
            and length == keys.size <= _LONGEST_ONESWEEP
            and _ONESWEEP_TRIAL.passes(keys.context)
        ):
            done = _by_onesweep(job)
        else:
            done = _by_passes(job)
    if not done:
        (_serially if device.cpu_shape and length < 2**32 else _by_merging)(job)


def _sort_a_long_row(context: Context) -> list[View]:
    """Sort bytes. That takes one pass, so a wrong place cannot lead to an overrun in the next."""
    device = context.capabilities
    length = device.compute_units * _TRIAL_TILES_PER_UNIT * _ONESWEEP_ITEMS * group_size(device) - 1
    host = np.random.default_rng(0).integers(DIGITS, size=length, dtype=UINT8)
    keys, values = (transfer.from_host(context, host, UINT8) for _ in range(2))
    origins = transfer.from_host(context, host, INT32)
    sort_rows(keys, table(UINT8), values, origins)
    return [values, origins]


_ONESWEEP_TRIAL = Trial("The sort by decoupled look-back", _LOOK_BACK.text, _sort_a_long_row)


@cache
def _items(capabilities: Capabilities, item_bytes: int, most: int) -> int:
    """Return how many keys a GPU's thread takes, if each needs this much local memory."""
    threads = group_size(capabilities)
    room = min(capabilities.local_memory_bytes, 48 << 10)
    if capabilities.subgroup_size > 1:
        room -= 4 * DIGITS * (threads // capabilities.subgroup_size + 3)
        return min(room // (threads * item_bytes), most)
    room -= 14 * min(capabilities.max_group_size, 1024) + 12 * DIGITS  # the scans' scratch
    return min(max(room // (threads * (item_bytes + 4)), 1), 9) - 1 | 1


def _in_groups(job: _Job, kernel: OpKernel, most: int, **defines: int) -> bool:
    """Give each group as many rows as fit in `most` keys. Say whether the kernel was ready."""
    keys, length = job.keys, job.keys.shape[-1]
    if not (variant := kernel.if_ready(keys.context, I=UINT32, **job.defines(), **defines)):
        return False
    span = most // length * length
    written = job.values or job.origins
    assert written
    scalars = keys.size, length, ceil_div(2**31, length), span, *job.wants(), job.order
    variant.in_groups(ceil_div(keys.size, span), (written, job.origins or written, keys), *scalars)
    return True


def _serially(job: _Job) -> None:
    keys, context, length = job.keys, job.keys.context, job.keys.shape[-1]
    kernel = _SERIALLY.variant(context, I=UINT32, **job.defines())
    rows = keys.size // length
    threads = kernel.groups_for(rows, ceil_div(_CPU_GRAIN, length))
    values = job.values or allocate(context, (threads, length), keys.dtype)
    spare_keys = allocate(context, (threads, length), keys.dtype)
    spare_origins = allocate(context, (threads, length), UINT32) if job.origins else spare_keys
    views = values, job.origins or values, spare_keys, spare_origins, keys
    kernel.in_groups(threads, views, rows, length, *job.wants(), job.order)


def _by_merging(job: _Job) -> None:
    keys, origins, context = job.keys, job.origins, job.keys.context
    kernel = _MERGE.variant(context, T=UINT64)
    values = job.values or allocate(context, keys.shape, keys.dtype)
    spare = allocate(context, keys.shape, keys.dtype)
    spare_origins = allocate(context, keys.shape, origins.dtype) if origins else spare
    targets = (values, origins or values), (spare, spare_origins)
    widths = keys.dtype.itemsize, origins.dtype.itemsize if origins else 0
    sources, levels = (keys, job.payload or keys), max(log_above(keys.shape[-1]), 1)
    for level in range(levels):
        written = targets[(levels - 1 - level) % 2]
        reads_origins = bool(origins and (level or job.payload))
        sizes = keys.size, keys.shape[-1], 1 << level, _MERGED_ITEMS
        scalars = *sizes, *widths, reads_origins, job.order
        kernel.over(ceil_div(keys.size, _MERGED_ITEMS), _CPU_GRAIN, written + sources, *scalars)
        sources = written


def _by_passes(job: _Job) -> bool:
    """Count, scan and place for each byte. Say whether the kernels were ready."""
    keys, context, device = job.keys, job.keys.context, job.keys.context.capabilities
    rows, length = keys.size // keys.shape[-1], keys.shape[-1]
    place = UINT32 if length < _LONGEST_NARROW else UINT64
    keeps, carries, wide = job.wants(place.itemsize)
    item_bytes = keys.dtype.itemsize + carries * place.itemsize
    items = 1 if device.cpu_shape else _items(device, item_bytes, _MOST_ITEMS)
    tile = _CPU_GRAIN if device.cpu_shape else items * group_size(device)
    wanted = max(device.compute_units * _GROUPS_PER_UNIT // rows, 1)
    span = min(ceil_div(length, tile * wanted), _LONGEST_SPAN // tile) * tile
    groups, width = ceil_div(length, span), min(_SCAN_WIDTH, group_size(device))
    # Without subgroups, a kernel for integers alone gains too little.
    integers = not dtypes.is_float(keys.dtype) and device.subgroup_size > 1
    defines = job.defines() | {"I": place, "ITEMS": items, "CARRIES": False}
    count = _COUNT.if_ready(context, **defines)
    mover = _PLACE.if_ready(context, **defines | {"CARRIES": carries, "INTEGERS": integers})
    defines |= {"T": UINT64, "ITEMS": 1, "WIDTH": width}
    scan = _SCAN.if_ready(context, **defines) if groups > 1 else None
    if not (count and mover and (scan or groups == 1)):
        return False

    values, _, spare, *_ = buffers = job.buffers(place)
    counts = allocate(context, (rows, groups, DIGITS), place)
    totals = allocate(context, (rows, DIGITS), place) if scan else counts
    ranges = allocate(context, (rows, groups, 2), UINT64)
    sizes = {"pass": 0, "length": length, "span": span, "groups": groups, "ordering": job.order}
    _, *counted = by_name(count, **sizes)
    _, *placed = by_name(mover, **sizes, keeps=keeps, wide=wide, has_payload=bool(job.payload))
    for number in range(job.passes):
        count.in_groups(rows * groups, (counts, ranges, values, spare, keys), number, *counted)
        if scan:
            scan.in_groups(rows * DIGITS // width, (counts, totals, ranges), number, groups)
        mover.in_groups(rows * groups, (*buffers, counts, totals, ranges), number, *placed)
    return True


def _by_onesweep(job: _Job) -> bool:
    """Sort one row in a launch for each byte. Say whether the kernels were ready."""
    keys, context, device = job.keys, job.keys.context, job.keys.context.capabilities
    keeps, carries, wide = job.wants()
    most = _ONESWEEP_ITEMS if has_many_registers(device) else _MOST_ITEMS
    items = _items(device, keys.dtype.itemsize + 4 * carries, most)
    integers = not dtypes.is_float(keys.dtype)
    defines = job.defines() | {"I": UINT32, "ITEMS": items, "INTEGERS": integers}
    clear = _CLEAR.if_ready(context, T=UINT32, I=UINT32, ITEMS=1, DIGITS=DIGITS, CARRIES=False)
    count = _COUNT_ALL.if_ready(context, CARRIES=False, **defines)
    mover = _LOOK_BACK.if_ready(context, CARRIES=carries, **defines)
    if not (clear and count and mover):
        return False

    # One buffer has 16 bytes for the maxima, 32 for the tickets, and then the totals and statuses.
    tiles, digits = ceil_div(keys.size, items * group_size(device)), job.passes * DIGITS
    words = allocate(context, (12 + (1 + tiles) * digits,), UINT32)
    maxima, tickets = words.dense((2,), 0, UINT64), words.dense((8,), 16)
    totals, statuses = words.dense((digits,), 48), words.dense((tiles, digits), 48 + 4 * digits)
    views = *job.buffers(UINT32), maxima, totals, tickets, statuses
    clear.over(words.size // 4, 1, (words,), words.size // 4)
    groups = min(tiles, device.compute_units * _COUNTING_GROUPS_PER_UNIT)
    count.in_groups(groups, (maxima, totals, keys), keys.size, job.passes, job.order)
    for number in range(job.passes):
        mover.in_groups(tiles, views, number, keys.size, keeps, wide, bool(job.payload), job.order)
    return True
