"""Scatter's three algorithms. Each gives the right result on any device; they differ in speed.

Each has a general kernel for all sizes, widths and layouts, to serve until a tuned one is ready.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpuhal.engines import walk
from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.engines.sort import engine, order
from gpuhal.engines.walk import Axis, Walk
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing.keys import (
    CORE_CACHE_BYTES,
    CPU_GRAIN,
    FETCHED_BYTES,
    MOST_AHEAD,
    ZERO_DIVISOR,
    general,
    rows_ahead,
)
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
_SCALARS_PER_THREAD = 8
_LEAST_CARRIED = 1 << 16
_CPU_DRAFT_TILE, _GPU_DRAFT_TILE = 4096, 2


@dataclass(frozen=True, slots=True)
class Job:
    """`ref[keys[i]] = op(ref[keys[i]], updates[i])`, with contiguous int32 or int64 keys."""

    report: View
    ref: View
    keys: View
    updates: View
    op: str

    def strides(self) -> tuple[Shape, Shape]:
        """Return the strides of ref and updates, in elements."""
        return walk.element_strides(self.ref), walk.element_strides(self.updates)

    def launch(
        self, kernel: Variant, plan: Walk, work: int, grain: int, *last: View, **scalars: Any
    ) -> None:
        """Launch over a walk of ref and updates. The kernel's `last` arrays follow those."""
        ordered = by_name(
            kernel,
            wide=self.keys.dtype is INT64,
            bound=self.ref.shape[0],
            key_stride=self.strides()[0][0],
            rank=plan.rank,
            axes=plan.table,
            **scalars,
        )
        for views in plan.launches((self.ref, self.updates)):
            kernel.over(work, grain, (self.report, *views, *last), *ordered)


def _operator(dtype: DType, op: str) -> dict[str, object]:
    """Return T and COMBINE of owners.h, alike for dtypes that the op treats alike."""
    if op == "update":
        return {"T": bits_name(dtype.itemsize)}
    return {"T": _arithmetic_type(dtype, op), "COMBINE": f"hal_{op}"}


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


def _owners_defines(stored: DType, updates: DType, op: str) -> dict[str, object]:
    defines = _operator(updates, op)
    sizes = {
        "TABLE": walk.table_length(2),
        "MOST_AHEAD": MOST_AHEAD,
        "FETCHED_BYTES": FETCHED_BYTES,
    }
    return {"R": defines["T"] if stored is updates else stored, **defines, **sizes}


def tuned_owners(
    updates: View, stored: DType, index: DType, op: str, width: int = 0
) -> Variant | None:
    """Return the tuned kernel of `by_owners`, if it is ready, for a target of dtype `stored`."""
    if not updates.context.capabilities.cpu_shape:  # a GPU has no quick memory for the ring
        return None
    defines = _owners_defines(stored, updates.dtype, op)
    return _OWNERS.if_ready(updates.context, I=index, WIDTH=width, **defines)


def by_owners(job: Job, *, raises: bool) -> None:
    """Give each core some of the keys. With `raises` this checks them, too late to spare `ref`."""
    ref, updates, count, strides = job.ref, job.updates, job.keys.size, job.strides()
    (width, steps), plan = _lines(ref.shape, strides)
    cores = ref.context.capabilities.compute_units
    line_bytes = width * ref.dtype.itemsize
    # Every owner reads every key. That pays for wide lines, or if ref is too large for the cache.
    shared = line_bytes >= 32 or ref.nbytes > CORE_CACHE_BYTES
    owners = min(ceil_div(cores, plan.steps), ceil_div(count * width, CPU_GRAIN)) if shared else 1
    ahead = rows_ahead(2 * line_bytes) if shared or width > 1 else 0
    short = width <= _SHORT_LINE and (width == 1 or steps == (1, 1))
    known = width if ahead and short and count >= _MANY_UPDATES else 0
    kernel = tuned_owners(updates, ref.dtype, job.keys.dtype, job.op, known)
    if not kernel and ref.dtype is not updates.dtype:  # a wider draft is made only if this is ready
        kernel = tuned_owners(updates, ref.dtype, job.keys.dtype, job.op)
    defines = _owners_defines(ref.dtype, updates.dtype, job.op)
    kernel = kernel or _OWNERS.variant(ref.context, **general(job.keys.dtype), **defines)
    job.launch(
        kernel,
        plan,
        plan.steps * owners,
        max(CPU_GRAIN // (count * width), 1),
        job.keys,
        count=count,
        update_stride=strides[1][0],
        any_width=width,
        ref_step=steps[0],
        update_step=steps[1],
        lines=plan.steps,
        owners=owners,
        range_bits=(_RANGE_BYTES // line_bytes).bit_length(),
        ahead=ahead,
        raises=raises,
    )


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
    ref, updates, context = job.ref, job.updates, job.ref.context
    count, bound, index = job.keys.size, ref.shape[0], job.keys.dtype
    on_cpu, defines, strides = (
        context.capabilities.cpu_shape,
        _operator(ref.dtype, job.op),
        job.strides(),
    )
    fits_tiles = index is INT32 and ref.dtype.itemsize <= 8 and not on_cpu
    scalars = fits_tiles and ref.size == bound and job.op != "update"
    tiled = scalars and _SCALARS.if_ready(
        context, I=index, PER_THREAD=_SCALARS_PER_THREAD, **defines
    )
    # Sorting the updates themselves, where that can be done, saves reading them at random.
    carried = tiled and count >= _LEAST_CARRIED and updates.contiguous and ref.dtype.itemsize == 4
    alike = not strides[1][0]
    keys = allocate(context, (count,), index)
    moved = keys if alike else allocate(context, (count,), index)
    bits, payload = (bound - 1 + any_dropped).bit_length(), updates if carried else None
    engine.sort_rows(job.keys, order.table(index), keys, None if alike else moved, bits, payload)
    if tiled:
        tiles = ceil_div(count, _SCALARS_PER_THREAD * group_size(context.capabilities))
        views = job.report, ref, moved if carried else updates, keys, moved
        tiled.in_groups(tiles, views, count, bound, strides[0][0], strides[1][0], alike or carried)
        return

    lanes = _lanes(ref.shape, strides, ref.dtype.itemsize)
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
        kernel = _RUNS.variant(
            context, **general(index), Index=INT64, LANES=1, IN_FLIGHT=1, **defines
        )
    sizes = {"key_count": count, "update_stride": strides[1][0], "steps": plan.steps}
    job.launch(kernel, plan, plan.steps, 256, keys, moved, by_key=by_key, **sizes)


def has_atomics(ref: View, op: str) -> bool:
    """Say whether `atomically` serves this op and dtype on this device."""
    size = ref.dtype.itemsize
    wide_enough = size == 4 or (size == 8 and ref.context.capabilities.atomic64)
    return wide_enough and ref.dtype.kind in "iuf" and op in ("add", "sub", "min", "max")


def _each_update(job: Job, kernel: OpKernel, count: int, **defines: object) -> tuple[Variant, Walk]:
    """Return a kernel, and its walk over the elements of the first `count` updates."""
    context, shape, strides = job.ref.context, job.ref.shape, job.strides()
    steps, defines["TABLE"] = (0, strides[1][0], 1), walk.table_length(3)
    index = _elements(
        shape, strides, Axis(job.keys.size, steps), 1, not context.capabilities.cpu_shape
    ).index
    tuned = kernel.if_ready(context, I=job.keys.dtype, Index=index, **defines)
    plan = _elements(shape, strides, Axis(count, steps), 1, bool(tuned) and index is INT32)
    return tuned or kernel.variant(context, **general(job.keys.dtype), Index=INT64, **defines), plan


def atomically(job: Job, *, raises: bool) -> None:
    """Apply all updates at once, in no order. With `raises`, check the keys as `by_owners` does."""
    count, apart = job.keys.size, ceil_div(job.keys.size, _ATOMICS_IN_FLIGHT)
    atomic = f"hal_atomic_{'add' if job.op == 'sub' else job.op}"
    defines = {"T": _arithmetic_type(job.ref.dtype, job.op), "ADDS": job.op in ("add", "sub")}
    kernel, plan = _each_update(
        job, _ATOMIC, apart, ATOMIC=atomic, IN_FLIGHT=_ATOMICS_IN_FLIGHT, **defines
    )
    jump = apart * job.strides()[1][0] if count > 1 else 0
    sizes = {"count": count, "apart": apart, "jump": jump, "steps": plan.steps}
    job.launch(
        kernel,
        plan,
        plan.steps,
        CPU_GRAIN,
        job.keys,
        negate=job.op == "sub",
        raises=raises,
        **sizes,
    )


def find_zero_divisor(job: Job) -> None:
    """Report an integer update of zero."""
    kernel, plan = _each_update(job, _ZERO, job.keys.size, T=bits_name(job.updates.dtype.itemsize))
    scalars = (
        job.keys.dtype is INT64,
        job.ref.shape[0],
        ZERO_DIVISOR,
        plan.steps,
        plan.rank,
        plan.table,
    )
    for _, updates in plan.launches((job.ref, job.updates)):
        kernel.over(plan.steps, CPU_GRAIN, (job.report, updates, job.keys), *scalars)


def _draft_tile(ref: View) -> int:
    return _CPU_DRAFT_TILE if ref.context.capabilities.cpu_shape else _GPU_DRAFT_TILE


def draft_kernel(ref: View, stored: DType) -> Variant | None:
    """Return the kernel of `copy_draft`, if it is ready, for a draft of the dtype `stored`."""
    raw = bits_name(stored.itemsize)
    types = {"T": raw, "D": raw} if stored is ref.dtype else {"T": ref.dtype, "D": stored}
    return _DRAFT.if_ready(ref.context, TILE=_draft_tile(ref), TABLE=walk.table_length(3), **types)


def copy_draft(kernel: Variant, report: View, ref: View, draft: View, *, commits: bool) -> None:
    """Copy `ref` into its draft or, if this `commits` and no error is reported, copy it back."""
    strides, size = [walk.element_strides(ref), walk.element_strides(draft)], _draft_tile(ref)
    tiling = walk.tile(ref.shape, strides, size, on_cpu=True)  # which counts in 64 bits
    plan = tiling.walk
    scalars = commits, plan.steps, tiling.width, plan.rank, tiling.step_table(), plan.table
    for views in plan.launches((ref, draft)):
        kernel.over(
            plan.steps, 2 * CPU_GRAIN // min(size, tiling.width), (report, *views), *scalars
        )
