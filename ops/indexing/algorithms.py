"""Scatter's three algorithms. Each gives the right result on any device; they differ in speed.

Each has a general kernel for all sizes, widths and layouts, to serve until a tuned one is ready.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpuhal.engines import walk
from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.engines.sort import engine, order
from gpuhal.engines.walk import Axis, Walk
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing import keys
from gpuhal.ops.indexing.keys import CORE_CACHE_BYTES, INDEXING_GRAIN, ZERO_DIVISOR
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import C_NAMES, INT32, INT64, DType, bits_name
from gpuhal.runtime.view import Shape, View, allocate

_PASSES = {"ref": 0, "updates": 3}  # each update reads and writes one element of ref
_OWNERS = OpKernel(__file__, "owners.h", "scatter_by_owners", _PASSES)
_RUNS = OpKernel(__file__, "runs.h", "scatter_sorted_runs", _PASSES)
_SCALARS = OpKernel(__file__, "runs.h", "scatter_sorted_scalars", _PASSES)
_ATOMIC = OpKernel(__file__, "scatter.h", "scatter_atomically", _PASSES)
_ZERO = OpKernel(__file__, "scatter.h", "find_zero_divisor")
_DRAFT = OpKernel(__file__, "draft.h", "copy_draft")

_RANGE_BYTES = 512  # owners' ranges are long enough that they seldom share a cache line
_SHORT_LINE, _MANY_UPDATES = 4, 1 << 17  # which are worth a kernel for their width
_IN_FLIGHT, _ATOMICS_IN_FLIGHT = 8, 4
_LONG_RUN = 4  # from which a search for each key's run costs less than idle threads do
_PER_THREAD, _LEAST_CARRIED = 8, 1 << 16  # for slices of one element
_CPU_DRAFT_TILE, _GPU_DRAFT_TILE = 4096, 2


@dataclass(frozen=True, slots=True)
class Job:
    """`ref[keys[i]] = op(ref[keys[i]], updates[i])`, with contiguous int32 or int64 keys."""

    report: View
    ref: View
    keys: View
    updates: View
    op: str
    rounds: bool
    """Whether each result is cast to the dtype of `ref`, which that of `updates` need not be."""

    def strides(self) -> tuple[Shape, Shape]:
        """Return the strides of ref and updates, in elements."""
        return walk.element_strides(self.ref), walk.element_strides(self.updates)

    def launch(self, kernel: Variant, plan: Walk, grain: int, *keys: View, **scalars: Any) -> None:
        """Launch a task for each step of a walk of ref and updates, and for each of any owners."""
        scalars |= {"bound": self.ref.shape[0], "key_stride": self.strides()[0][0]}
        scalars |= {"steps": plan.steps, "rank": plan.rank, "axes": plan.table}
        tasks = plan.steps * scalars.get("owners", 1)
        ordered = by_name(kernel, wide=self.keys.dtype is INT64, **scalars)
        for views in plan.launches((self.ref, self.updates)):
            kernel.over(tasks, grain, (self.report, *views, *keys), *ordered)


def _operator(updates: DType, stored: DType, op: str, rounds: bool) -> dict[str, object]:
    """Return the defines of combining.h, alike for dtypes that the op treats alike."""
    if op == "update":
        return dict.fromkeys("TR", bits_name(updates.itemsize))
    types: dict[str, object] = {"T": updates, "R": stored}
    if updates is stored:
        types = dict.fromkeys("TR", _arithmetic_type(stored, op))
    return types | {"COMBINE": f"hal_{op}", "ROUNDS": rounds}


def _arithmetic_type(dtype: DType, op: str) -> str:
    wraps = dtype.kind == "i" and op in ("add", "sub", "mul")
    return bits_name(dtype.itemsize) if wraps else C_NAMES[dtype]


@lru_cache(256)
def _lines(shape: Shape, strides: tuple[Shape, Shape]) -> tuple[Axis, Walk]:
    """Split a slice into its innermost line, if that lies between keys' slices, and the rest."""
    axes = walk.merge(shape[1:], [own[1:] for own in strides])
    inside = axes and (abs(axes[0].strides[0]) < abs(strides[0][0]) or shape[0] == 1)
    line = axes.pop(0) if inside else Axis(1, (1, 1))
    return line, walk.plan(axes, 2, narrow=False)


def _owners_defines(updates: DType, stored: DType, op: str, rounds: bool) -> dict[str, object]:
    defines = _operator(updates, stored, op, rounds)
    return defines | keys.PREFETCHING | {"TABLE": walk.table_length(2)}


def tuned_owners(
    x: View, stored: DType, index: DType, op: str, width: int = 0, *, rounds: bool = False
) -> Variant | None:
    """Return the tuned kernel, if it is ready, that applies updates `x` to an array of `stored`."""
    defines = _owners_defines(x.dtype, stored, op, rounds)
    return _OWNERS.if_ready(x.context, I=index, WIDTH=width, **defines)


def by_owners(job: Job, *, raises: bool) -> None:
    """Give each core some of the keys. With `raises` this checks them, too late to spare `ref`."""
    ref, updates, count, strides = job.ref, job.updates, job.keys.size, job.strides()
    (width, steps), plan = _lines(ref.shape, strides)
    cores = ref.context.capabilities.compute_units
    line_bytes = width * ref.dtype.itemsize
    # Every owner reads every key. That pays for wide lines, or if ref is too large for the cache.
    shared = line_bytes >= 32 or ref.nbytes > CORE_CACHE_BYTES
    owners = (
        min(ceil_div(cores, plan.steps), ceil_div(count * width, INDEXING_GRAIN)) if shared else 1
    )
    ahead = keys.rows_ahead(2 * line_bytes) if shared or width > 1 else 0
    short = width <= _SHORT_LINE and (width == 1 or steps == (1, 1))
    known = width if ahead and short and count >= _MANY_UPDATES else 0
    index, kernel = job.keys.dtype, None
    widened = ref.dtype is not updates.dtype and not job.rounds
    if ref.context.capabilities.cpu_shape and keys.worth_tuning(updates.size):
        kernel = tuned_owners(updates, ref.dtype, index, job.op, known, rounds=job.rounds)
    if widened and not kernel:  # a float32 draft of float16 is made only once this one is ready
        kernel = tuned_owners(updates, ref.dtype, index, job.op)
    defines = _owners_defines(updates.dtype, ref.dtype, job.op, job.rounds) | keys.general(index)
    kernel = kernel or _OWNERS.variant(ref.context, **defines)
    line = {"any_width": width, "ref_step": steps[0], "update_step": steps[1], "ahead": ahead}
    ranges = {"owners": owners, "range_bits": (_RANGE_BYTES // line_bytes).bit_length()}
    scalars = {"count": count, "update_stride": strides[1][0], "raises": raises} | line | ranges
    job.launch(kernel, plan, max(INDEXING_GRAIN // (count * width), 1), job.keys, **scalars)


@lru_cache(256)
def _elements(
    shape: Shape, strides: tuple[Shape, Shape], counter: Axis, lanes: int, may_narrow: bool
) -> Walk:
    """Walk the slices' elements `lanes` at a time, for each step of a counter.

    The axes that lie between two keys' slices go first, so that neighbouring threads coalesce.
    """
    axes = [Axis(n, (*own, 0)) for n, own in walk.merge(shape[1:], [s[1:] for s in strides])]
    place = sum(abs(axis.strides[0]) < abs(strides[0][0]) or shape[0] == 1 for axis in axes)
    if lanes > 1:
        axes[0] = Axis(axes[0].extent // lanes, (lanes, lanes, 0))
    axes.insert(place, counter)
    return walk.plan(axes, 3, narrow=may_narrow and walk.fits_32_bits(axes), keep=place)


@lru_cache(256)
def _lanes(shape: Shape, strides: tuple[Shape, Shape], itemsize: int) -> int:
    """Return how many elements of a slice fit in 16 bytes if all packs align alike, else 1."""
    lanes = 16 // itemsize
    inner, *outer = walk.merge(shape[1:], [own[1:] for own in strides]) or [Axis(1, ())]
    others = [strides[0][0], strides[1][0], *(stride for axis in outer for stride in axis.strides)]
    whole = inner.strides == (1, 1) and not any(n % lanes for n in (inner.extent, *others))
    return lanes if whole else 1


def by_sorting(job: Job, *, any_dropped: bool) -> None:
    """Sort the keys, which are resolved, and apply each run in order."""
    ref, updates, context, strides = job.ref, job.updates, job.ref.context, job.strides()
    count, bound, index = job.keys.size, ref.shape[0], job.keys.dtype
    on_cpu, itemsize = context.capabilities.cpu_shape, updates.dtype.itemsize
    defines = _operator(updates.dtype, ref.dtype, job.op, job.rounds)
    fits_tiles = index is INT32 and itemsize <= 8 and not on_cpu
    scalars = fits_tiles and ref.size == bound and job.op != "update"
    tiled = scalars and _SCALARS.if_ready(context, I=index, PER_THREAD=_PER_THREAD, **defines)
    # Sorting the updates themselves, where that can be done, saves reading them at random.
    carried = tiled and count >= _LEAST_CARRIED and updates.contiguous and itemsize == 4
    alike = not strides[1][0]
    ordered = allocate(context, (count,), index)
    moved = ordered if alike else allocate(context, (count,), index)
    bits, payload = (bound - 1 + any_dropped).bit_length(), updates if carried else None
    engine.sort_rows(job.keys, order.table(index), ordered, None if alike else moved, bits, payload)
    if tiled:
        tiles = ceil_div(count, _PER_THREAD * group_size(context.capabilities))
        views = job.report, ref, moved if carried else updates, ordered, moved
        tiled.in_groups(tiles, views, count, bound, strides[0][0], strides[1][0], alike or carried)
        return

    lanes = _lanes(ref.shape, strides, max(itemsize, ref.dtype.itemsize))
    if not (walk.is_aligned(ref, lanes) and walk.is_aligned(updates, lanes)):
        lanes = 1
    by_key = _LONG_RUN * bound <= count
    counter = Axis(bound if by_key else count, (0, 0, 1))
    plan = _elements(ref.shape, strides, counter, lanes, not on_cpu)
    defines["TABLE"] = walk.table_length(3)
    in_flight = _IN_FLIGHT if lanes <= 4 else 4  # narrow elements take a register each
    tuned = {"I": index, "Index": plan.index, "LANES": lanes, "IN_FLIGHT": in_flight}
    if scalars or not (kernel := _RUNS.if_ready(context, **tuned, **defines)):
        plan = _elements(ref.shape, strides, counter, 1, False)
        defines |= keys.general(index)
        kernel = _RUNS.variant(context, Index=INT64, LANES=1, IN_FLIGHT=1, **defines)
    sizes = {"key_count": count, "update_stride": strides[1][0], "by_key": by_key}
    job.launch(kernel, plan, 256, ordered, moved, **sizes)


def has_atomics(ref: View, op: str) -> bool:
    """Say whether `atomically` serves this op and dtype on this device."""
    size = ref.dtype.itemsize
    wide_enough = size == 4 or (size == 8 and ref.context.capabilities.atomic64)
    return (
        wide_enough and dtypes.like(ref.dtype).kind in "iuf" and op in ("add", "sub", "min", "max")
    )


def _each_update(job: Job, kernel: OpKernel, count: int, **defines: object) -> tuple[Variant, Walk]:
    """Return a kernel, and its walk over the elements of the first `count` updates."""
    context, shape, strides = job.ref.context, job.ref.shape, job.strides()
    steps, on_cpu = (0, strides[1][0], 1), context.capabilities.cpu_shape
    index = _elements(shape, strides, Axis(job.keys.size, steps), 1, not on_cpu).index
    defines["TABLE"] = walk.table_length(3)
    if tuned := kernel.if_ready(context, I=job.keys.dtype, Index=index, **defines):
        return tuned, _elements(shape, strides, Axis(count, steps), 1, index is INT32)
    general = kernel.variant(context, Index=INT64, **keys.general(job.keys.dtype), **defines)
    return general, _elements(shape, strides, Axis(count, steps), 1, False)


def atomically(job: Job, *, raises: bool) -> None:
    """Apply all updates at once, in no order. With `raises`, check the keys as `by_owners` does."""
    count, apart = job.keys.size, ceil_div(job.keys.size, _ATOMICS_IN_FLIGHT)
    defines = {"T": _arithmetic_type(job.ref.dtype, job.op), "IN_FLIGHT": _ATOMICS_IN_FLIGHT}
    defines["ATOMIC"] = f"hal_atomic_{'add' if job.op == 'sub' else job.op}"
    kernel, plan = _each_update(job, _ATOMIC, apart, ADDS=job.op in ("add", "sub"), **defines)
    jump = apart * job.strides()[1][0] if count > 1 else 0
    spacing = {"count": count, "apart": apart, "jump": jump}
    job.launch(
        kernel, plan, INDEXING_GRAIN, job.keys, negate=job.op == "sub", raises=raises, **spacing
    )


def find_zero_divisor(job: Job) -> None:
    """Report an integer update of zero."""
    kernel, plan = _each_update(job, _ZERO, job.keys.size, T=bits_name(job.updates.dtype.itemsize))
    scalars = job.ref.shape[0], ZERO_DIVISOR, plan.steps, plan.rank, plan.table
    for _, updates in plan.launches((job.ref, job.updates)):
        views = job.report, updates, job.keys
        kernel.over(plan.steps, INDEXING_GRAIN, views, job.keys.dtype is INT64, *scalars)


def draft_copier(ref: View, stored: DType) -> Callable[[View, View, bool], None] | None:
    """Return `copy(report, draft, commits)` for a draft of `stored`, if its kernel is ready."""
    raw = bits_name(stored.itemsize)
    types = {"T": raw, "D": raw} if stored is ref.dtype else {"T": ref.dtype, "D": stored}
    size = _CPU_DRAFT_TILE if ref.context.capabilities.cpu_shape else _GPU_DRAFT_TILE
    if not (kernel := _DRAFT.if_ready(ref.context, TILE=size, TABLE=walk.table_length(3), **types)):
        return None

    def copy(report: View, draft: View, commits: bool) -> None:
        strides = walk.element_strides(ref), walk.element_strides(draft)
        tiling = walk.tile(ref.shape, strides, size, on_cpu=True)  # which counts in 64 bits
        plan, grain = tiling.walk, 2 * INDEXING_GRAIN // min(size, tiling.width)
        scalars = commits, plan.steps, tiling.width, plan.rank, tiling.step_table(), plan.table
        for views in plan.launches((ref, draft)):
            kernel.over(plan.steps, grain, (report, *views), *scalars)

    return copy
