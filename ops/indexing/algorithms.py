"""Scatter's three algorithms. Each gives the right result on any device; they differ in speed."""

from dataclasses import dataclass
from functools import lru_cache

from gpuhal.engines import walk
from gpuhal.engines.sort import engine, order
from gpuhal.engines.walk import Axis, Walk
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.indexing.keys import CORE_CACHE_BYTES, CPU_GRAIN, ZERO_DIVISOR, rows_ahead
from gpuhal.runtime.dtypes import C_NAMES, INT32, DType, bits_name
from gpuhal.runtime.view import Shape, View, allocate

_PASSES = {"ref": 0, "updates": 3}  # each update reads and writes one element of ref
_OWNERS = OpKernel(__file__, "owners.h", "scatter_by_owners", _PASSES)
_RUNS = OpKernel(__file__, "runs.h", "scatter_sorted_runs", _PASSES)
_SCALARS = OpKernel(__file__, "runs.h", "scatter_sorted_scalars", _PASSES)
_ATOMIC = OpKernel(__file__, "scatter.h", "scatter_atomically", _PASSES)
_ZERO = OpKernel(__file__, "scatter.h", "find_zero_divisor")

_RANGE_BYTES = 512  # owners' ranges are long enough that they seldom share a cache line
_SHORT_LINE, _MANY_UPDATES = 4, 1 << 17  # which are worth a kernel for their width
_IN_FLIGHT, _ATOMICS_IN_FLIGHT = 8, 4
_LONG_RUN = 4  # from which a search for each key's run costs less than idle threads do
_SCALARS_PER_THREAD = 8
_LEAST_CARRIED = 1 << 16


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

    def defines(self) -> dict[str, object]:
        """Return the defines of owners.h, alike for dtypes that the op treats alike."""
        dtype = self.updates.dtype
        if self.op == "update":
            return {"T": bits_name(dtype.itemsize), "I": self.keys.dtype}
        return {
            "T": _arithmetic_type(dtype, self.op),
            "I": self.keys.dtype,
            "COMBINE": f"hal_{self.op}",
        }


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


def by_owners(job: Job, *, raises: bool) -> None:
    """Give each core some of the keys. With `raises` this checks them, too late to spare `ref`."""
    ref, count = job.ref, job.keys.size
    strides = job.strides()
    (width, steps), plan = _lines(ref.shape, strides)
    cores = ref.context.capabilities.compute_units
    line_bytes = width * ref.dtype.itemsize
    # Every owner reads every key. That pays for wide lines, or if ref is too large for the cache.
    shared = line_bytes >= 32 or ref.nbytes > CORE_CACHE_BYTES
    owners = min(-(-cores // plan.steps), -(-count * width // CPU_GRAIN)) if shared else 1
    range_bits = (_RANGE_BYTES // line_bytes).bit_length()
    defines = job.defines()
    stored = defines["T"] if ref.dtype is job.updates.dtype else ref.dtype
    ahead = rows_ahead(2 * line_bytes) if shared or width > 1 else 0
    short = width <= _SHORT_LINE and (width == 1 or steps == (1, 1))
    known = width if ahead and short and count >= _MANY_UPDATES else 0
    kernel = _OWNERS.variant(
        ref.context, R=stored, WIDTH=known, TABLE=walk.table_length(2), **defines
    )
    sizes = count, ref.shape[0], strides[0][0], strides[1][0], width, *steps, plan.steps
    grain = max(CPU_GRAIN // (count * width), 1)
    for views in plan.launches((ref, job.updates)):
        scalars = *sizes, owners, range_bits, ahead, raises, plan.rank, plan.table
        kernel.over(plan.steps * owners, grain, (job.report, *views, job.keys), *scalars)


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
    ref, count, bound = job.ref, job.keys.size, job.ref.shape[0]
    on_cpu = ref.context.capabilities.cpu_shape
    keys = allocate(ref.context, (count,), job.keys.dtype)
    bits = (bound - 1 + any_dropped).bit_length()
    fits_tiles = keys.dtype is INT32 and ref.dtype.itemsize <= 8
    if ref.size == bound and job.op != "update" and fits_tiles and not on_cpu:
        _sorted_scalars(job, keys, bits)
        return
    origins = allocate(ref.context, (count,), keys.dtype)
    engine.sort_rows(job.keys, order.table(keys.dtype), keys, origins, bits)
    strides = job.strides()
    lanes = _lanes(ref.shape, strides, ref.dtype.itemsize)
    if not (walk.is_aligned(ref, lanes) and walk.is_aligned(job.updates, lanes)):
        lanes = 1
    by_key = _LONG_RUN * bound <= count
    counter = Axis(bound if by_key else count, (0, 0, 1))
    plan = _elements(ref.shape, strides, counter, lanes, not on_cpu)
    in_flight = _IN_FLIGHT if lanes <= 4 else 4  # narrow elements take a register each
    sizes = {"LANES": lanes, "IN_FLIGHT": in_flight, "TABLE": walk.table_length(3)}
    kernel = _RUNS.variant(ref.context, Index=plan.index, **sizes, **job.defines())
    scalars = count, bound, strides[0][0], strides[1][0], by_key, plan.steps, plan.rank, plan.table
    for views in plan.launches((ref, job.updates)):
        kernel.over(plan.steps, 256, (job.report, *views, keys, origins), *scalars)


def _sorted_scalars(job: Job, keys: View, bits: int) -> None:
    """Sort the updates themselves where that can be done, which saves reading them at random."""
    ref, updates, count, table = job.ref, job.updates, keys.size, order.table(INT32)
    alike = not updates.strides[0]
    carried = count >= _LEAST_CARRIED and updates.contiguous and updates.dtype.itemsize == 4
    moved = keys if alike else allocate(ref.context, (count,), INT32)
    if carried:
        engine.sort_pairs(job.keys, updates, table, keys, moved, bits)
    else:
        engine.sort_rows(job.keys, table, keys, None if alike else moved, bits)
    kernel = _SCALARS.variant(ref.context, PER_THREAD=_SCALARS_PER_THREAD, **job.defines())
    tiles = -(-count // (_SCALARS_PER_THREAD * group_size(ref.context.capabilities)))
    views = job.report, ref, moved if carried else updates, keys, moved
    steps = (own[0] for own in job.strides())
    kernel.in_groups(tiles, views, count, ref.shape[0], *steps, alike or carried)


def has_atomics(ref: View, op: str) -> bool:
    """Say whether `atomically` serves this op and dtype on this device."""
    size = ref.dtype.itemsize
    wide_enough = size == 4 or (size == 8 and ref.context.capabilities.atomic64)
    return wide_enough and ref.dtype.kind in "iuf" and op in ("add", "sub", "min", "max")


def _each_update(job: Job, count: int) -> Walk:
    """Walk the elements of the first `count` updates, with indices wide enough for all."""
    strides, on_cpu = job.strides(), job.ref.context.capabilities.cpu_shape
    steps = 0, strides[1][0], 1
    whole = _elements(job.ref.shape, strides, Axis(job.keys.size, steps), 1, not on_cpu)
    return _elements(job.ref.shape, strides, Axis(count, steps), 1, whole.index is INT32)


def atomically(job: Job, *, raises: bool) -> None:
    """Apply all updates at once, in no order. With `raises`, check the keys as `by_owners` does."""
    ref, count, strides = job.ref, job.keys.size, job.strides()
    apart = -(-count // _ATOMICS_IN_FLIGHT)
    plan = _each_update(job, apart)
    kernel = _ATOMIC.variant(
        ref.context,
        T=_arithmetic_type(ref.dtype, job.op),
        I=job.keys.dtype,
        ATOMIC=f"hal_atomic_{'add' if job.op == 'sub' else job.op}",
        ADDS=job.op in ("add", "sub"),
        IN_FLIGHT=_ATOMICS_IN_FLIGHT,
        Index=plan.index,
        TABLE=walk.table_length(3),
    )
    flags = job.op == "sub", raises
    spacing = count, apart, apart * strides[1][0] if count > 1 else 0
    scalars = ref.shape[0], strides[0][0], *flags, *spacing, plan.steps, plan.rank, plan.table
    for views in plan.launches((ref, job.updates)):
        kernel.over(plan.steps, CPU_GRAIN, (job.report, *views, job.keys), *scalars)


def find_zero_divisor(job: Job) -> None:
    """Report an integer update of zero."""
    plan = _each_update(job, job.keys.size)
    kernel = _ZERO.variant(
        job.ref.context,
        T=bits_name(job.updates.dtype.itemsize),
        I=job.keys.dtype,
        Index=plan.index,
        TABLE=walk.table_length(3),
    )
    scalars = job.ref.shape[0], ZERO_DIVISOR, plan.steps, plan.rank, plan.table
    for _, updates in plan.launches((job.ref, job.updates)):
        kernel.over(plan.steps, CPU_GRAIN, (job.report, updates, job.keys), *scalars)
