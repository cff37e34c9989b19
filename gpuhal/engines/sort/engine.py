"""The sort engine: a stable sort of each row of keys, by one of three algorithms.

Very short rows are ranked by comparing. Rows that one group can hold get a radix sort in a single
launch. Long ones get three launches for each byte of the keys, in which no group waits for another.
Where one may, a single long row takes the quicker way of chain.py.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

from gpuhal.engines.sort import chain
from gpuhal.hal import Capabilities
from gpuhal.kernels.program import group_size, has_many_registers
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT32, UINT64, DType, bits_name
from gpuhal.runtime.view import View, allocate

_COMPARING = OpKernel(__file__, "rows.h", "sort_by_comparing")
_TILES = OpKernel(__file__, "rows.h", "sort_tiles")
_SERIALLY = OpKernel(__file__, "rows.h", "sort_serially")
_COUNT = OpKernel(__file__, "radix.h", "count_digits")
_SCAN = OpKernel(__file__, "radix.h", "scan_counts")
_PLACE = OpKernel(__file__, "radix.h", "place_by_digit")

_DIGITS = 256
_SCAN_WIDTH = 8
_COMPARED_SPAN = 1024
_COMPARED_PER_BYTE = 32  # in longer rows, a radix sort does less work
# Keys for a thread. Rows of a power of two fill tiles of 16; with 12, more groups fit a unit.
_TILE_ITEMS, _MOST_ITEMS = 16, 12
_CHAIN_ITEMS = 16
_GROUPS_PER_UNIT = 3
_CPU_GRAIN = 16384
_LONGEST_SPAN = 2**30  # a group counts in 32 bits
_LONGEST_NARROW = 2**31


@dataclass(frozen=True, slots=True)
class _Job:
    keys: View
    values: View | None
    origins: View | None
    order: bytes
    length: int

    def wants(self, place_bytes: int = 4) -> tuple[bool, bool, bool]:
        """Return the kernels' `keeps`, `carries` and `wide`."""
        origins = self.origins
        wide = origins is not None and origins.dtype.itemsize > place_bytes
        return self.values is not None, origins is not None, wide


def sort_rows(
    keys: View, order: bytes, values: View | None, origins: View | None, bits: int = 64
) -> None:
    """Sort along the last axis, into `values` and `origins`: the keys, and where each one was.

    All are contiguous, of one shape, and apart. Keys have up to 8 bytes, and `order` is their
    `order.table`. Origins are int64, or int32 if that holds them. Only the low `bits` differ.
    """
    if not keys.size:
        return
    job = _Job(keys, values, origins, order, keys.shape[-1])
    capabilities, width = keys.context.capabilities, keys.dtype.itemsize
    rows = keys.size // job.length
    if job.length <= _COMPARED_PER_BYTE * min(width, 2 if capabilities.cpu_shape else 4):
        _in_groups(job, _COMPARING, _COMPARED_SPAN, ITEMS=1, MOST_SPAN=_COMPARED_SPAN)
        return
    if capabilities.cpu_shape:
        enough = rows >= 4 * capabilities.compute_units and job.length < _LONGEST_SPAN
        if enough or job.length <= 2 * _CPU_GRAIN:
            _serially(job)
            return
    else:
        items = _items(capabilities, width + 2, _TILE_ITEMS)
        if job.length <= (tile := items * group_size(capabilities)):
            _in_groups(job, _TILES, min(tile, _DIGITS * job.length), ITEMS=items)
            return
    _by_passes(job, bits)


def sort_pairs(
    keys: View, payload: View, order: bytes, values: View, carried: View, bits: int
) -> None:
    """Like `sort_rows` for one row below 2^31, with a 4-byte payload in place of the origins."""
    _by_passes(_Job(keys, values, carried, order, keys.size), bits, payload)


@cache
def _items(capabilities: Capabilities, item_bytes: int, most: int) -> int:
    """Return how many keys a GPU's thread takes, if each needs this much local memory."""
    threads = group_size(capabilities)
    room = min(capabilities.local_memory_bytes, 48 << 10)
    if capabilities.subgroup_size > 1:
        room -= 4 * _DIGITS * (threads // capabilities.subgroup_size + 3)
        return min(room // (threads * item_bytes), most)
    room -= 14 * min(capabilities.max_group_size, 1024) + 12 * _DIGITS  # the scans' scratch
    return min(max(room // (threads * (item_bytes + 4)), 1), 9) - 1 | 1


def _in_groups(job: _Job, kernel: OpKernel, most: int, **defines: int) -> None:
    keys, length = job.keys, job.length
    variant = kernel.variant(keys.context, T=bits_name(keys.dtype.itemsize), I=UINT32, **defines)
    span = most // length * length
    written = job.values or job.origins
    assert written
    views = written, job.origins or written, keys
    scalars = keys.size, length, -(-(2**31) // length), span, *job.wants(), job.order
    variant.in_groups(-(-keys.size // span), views, *scalars)


def _serially(job: _Job) -> None:
    keys, context, length = job.keys, job.keys.context, job.length
    kernel = _SERIALLY.variant(context, T=bits_name(keys.dtype.itemsize), I=UINT32)
    rows = keys.size // length
    threads = kernel.groups_for(rows, -(-_CPU_GRAIN // length))
    values = job.values or allocate(context, (threads, length), keys.dtype)
    spare_keys = allocate(context, (threads, length), keys.dtype)
    spare_origins = allocate(context, (threads, length), UINT32) if job.origins else spare_keys
    views = values, job.origins or values, spare_keys, spare_origins, keys
    kernel.in_groups(threads, views, rows, length, *job.wants(), job.order)


@dataclass(frozen=True, slots=True)
class _Passes:
    """How the passes over long rows are launched."""

    count: Variant
    scan: Variant | None
    deal: Variant
    span: int
    groups: int
    scanners: int


@lru_cache(256)
def _plan(
    context: Context, rows: int, length: int, width: int, place: DType, carries: bool, floats: bool
) -> _Passes:
    capabilities = context.capabilities
    types: dict[str, object] = {"T": bits_name(width), "I": place, "ITEMS": 1}
    tile = _CPU_GRAIN
    if not capabilities.cpu_shape:
        items = _items(capabilities, width + carries * place.itemsize, _MOST_ITEMS)
        types["ITEMS"], tile = items, items * group_size(capabilities)
    wanted = max(capabilities.compute_units * _GROUPS_PER_UNIT // rows, 1)
    span = min(-(-length // (tile * wanted)), _LONGEST_SPAN // tile) * tile
    groups = -(-length // span)
    integers = not floats and capabilities.subgroup_size > 1  # elsewhere it is not worth a variant
    return _Passes(
        _COUNT.variant(context, **types),
        _SCAN.variant(context, T=UINT64, I=place, ITEMS=1) if groups > 1 else None,
        _PLACE.variant(context, CARRIES=carries, INTEGERS=integers, **types),
        span,
        groups,
        rows * _DIGITS // min(_SCAN_WIDTH, group_size(capabilities)),
    )


def _by_passes(job: _Job, bits: int, payload: View | None = None) -> None:
    keys, context, length = job.keys, job.keys.context, job.length
    rows, width = keys.size // length, keys.dtype.itemsize
    passes = min(-(-max(bits, 1) // 8), width)
    place = UINT32 if length < _LONGEST_NARROW else UINT64
    keeps, carries, wide = job.wants(place.itemsize)
    # Buffers that no pass writes need only stand in their places.
    values = job.values or (
        allocate(context, keys.shape, keys.dtype) if passes > 2 else job.origins
    )
    assert values
    spare = allocate(context, keys.shape, keys.dtype) if passes > 1 else values
    spare_origins = allocate(context, keys.shape, place) if carries and passes > 1 else spare
    buffers = values, job.origins or values, spare, spare_origins, keys, payload or keys
    flags = keeps, wide, payload is not None
    if place is UINT32 and chain.suits(keys):
        most = _CHAIN_ITEMS if has_many_registers(context.capabilities) else _MOST_ITEMS
        items = _items(context.capabilities, width + carries * place.itemsize, most)
        chain.sort(buffers, flags, job.order, passes, items=items, carries=carries)
        return

    plan = _plan(context, rows, length, width, place, carries, keys.dtype.kind == "f")
    span, groups = plan.span, plan.groups
    counts = allocate(context, (rows, groups, _DIGITS), place)
    totals = allocate(context, (rows, _DIGITS), place) if plan.scan else counts
    ranges = allocate(context, (rows, groups, 2), UINT64)
    counted, dealt = (counts, ranges, values, spare, keys), (*buffers, counts, totals, ranges)
    for number in range(passes):
        plan.count.in_groups(rows * groups, counted, length, span, groups, number, job.order)
        if plan.scan:
            plan.scan.in_groups(plan.scanners, (counts, totals, ranges), groups, number)
        plan.deal.in_groups(rows * groups, dealt, length, span, groups, number, *flags, job.order)
