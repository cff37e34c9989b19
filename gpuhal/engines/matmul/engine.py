"""Matrix products on the device: by tiles, or where those would lie idle by other kernels.

The reduce kernel for dot products is the general kernel here too, so one compile serves all sizes.
"""

from dataclasses import dataclass
from math import prod

from gpuhal.dispatch import vendor_libraries
from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above
from gpuhal.engines.matmul import few_rows, small
from gpuhal.engines.matmul.library import FEW_RESULTS, try_library
from gpuhal.engines.reduce.engine import dot, product
from gpuhal.engines.reduce.planning import Ending, Planner, merged_axes
from gpuhal.engines.reduce.variants import Variants
from gpuhal.engines.walk import Axis
from gpuhal.hal import Capabilities
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.program import group_size, has_many_registers
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import UINT32, UINT64, DType
from gpuhal.runtime.view import Form, Shape, View, allocate, dense_strides

_MULTIPLY = OpKernel(__file__, "tiles.h", "multiply")

_LEAST_PART = 256
_LONGEST_PART = 8192  # bounds the rounding error of a running sum
_LEAST_TILED = 2048  # multiplications; a CPU's general kernel is as quick for fewer
# With more multiplications than these, the general kernel would take longer than the compiler.
_MOST_UNTILED_ON_CPU, _MOST_UNTILED_ON_GPU = 2**26, 2**38

_CPU_BLOCK_ROWS = 6
_CPU_BLOCK_BYTES = 64
_CPU_STRIPS = 43
_CPU_PANELS = 16
_CPU_DEPTH = 256


@dataclass(frozen=True, slots=True)
class _Plan:
    parts: int
    batch: walk.Walk | None
    """The walk over the matrices, if `first` launches the tiles and not the general kernel."""
    first: Launches
    adding: list[Launches]
    """The launches that add up the parts."""


def reads_as_stored(x: View, dtype: DType, multiplications: int) -> bool:
    """Say whether a product in `dtype` does better to read an operand of narrow floats than a copy.

    A copy pays if it is small, which saves a kernel, or if a library will use each value often.
    """
    if not dtypes.is_narrow(x.dtype) or dtypes.wide(x.dtype) is not dtype:
        return False
    is_reused = multiplications > few_rows.MOST_ROWS * x.size
    for_library = is_reused and vendor_libraries.usable(x.context, "product", dtype)
    return x.size >= few_rows.LEAST_WEIGHTS and not for_library


def multiply(y: View, a: View, b: View) -> None:
    """Store `a @ b` in `y`. All have one dtype and one rank, of at least 2, and none is empty.

    The operands have been broadcast along the leading axes. One may be narrower than `y`, if
    `reads_as_stored` allows.
    """
    if not y.contiguous or y.overlaps(a) or y.overlaps(b):
        apart = allocate(y.context, y.shape, y.dtype)
        multiply(apart, a, b)
        elementwise.copy(y, apart)
        return
    *batch, rows, columns = y.shape
    depth = a.shape[-1]
    if batch and not any(s for n, s in zip(batch, b.strides, strict=False) if n > 1):
        # Against one matrix, a stack of matrices is as good as one tall one.
        tall = layout.reshape(a, (y.size // columns, depth))
        if tall is not None:
            single = b.arranged(b.shape[-2:], b.strides[-2:])
            multiply(y.dense((tall.shape[0], columns)), tall, single)
            return
    mixed = a.dtype is not b.dtype
    if few_rows.try_multiply(y, a, b) or (not mixed and try_library(y, a, b)):
        return
    is_small = not mixed and small.suits(y.context.capabilities, rows, columns, depth)
    plan = None
    if is_small or _fills_tiles(rows, columns):
        plan = _plan(a.form or a.find_form(), b.form or b.find_form())
    if plan is None:
        dot(y, *_as_vectors(a, b), conjugate=False)
        return
    if isinstance(plan, small.Plan):
        plan.run(y, a, b)
        return
    sums = y
    if plan.parts > 1:
        sums = allocate(y.context, (plan.parts, y.size), dtypes.wide(y.dtype))
    if plan.batch is None:
        plan.first(y, sums, a, b)
    else:
        for views in plan.batch.launches((sums, a, b)):
            plan.first(*views)
    for adding in plan.adding:  # which reads no elements, as a profile should show
        adding(y, sums, *((y if mixed else x).arranged((), ()) for x in (a, b)))


def _fills_tiles(rows: int, columns: int) -> bool:
    return min(rows, columns) > 1 and rows * columns > FEW_RESULTS


def _vector_layouts(a: View | Form, b: View | Form) -> tuple[Shape, Shape, Shape]:
    """Return the shape that has a pair of vectors for each result, and each operand's strides."""
    shape = (*a.shape[:-1], b.shape[-1], a.shape[-1])
    return shape, (*a.strides[:-1], 0, a.strides[-1]), (*b.strides[:-2], 0, *b.strides[:-3:-1])


def _as_vectors(a: View, b: View) -> tuple[View, View]:
    shape, in_a, in_b = _vector_layouts(a, b)
    return a.arranged(shape, in_a), b.arranged(shape, in_b)


def _tile_for_cpu(
    device: Capabilities, matrices: int, rows: int, columns: int, depth: int, wide: DType
) -> tuple[int, int, int, dict[str, int]]:
    """Return a tile's rows and columns, how many tasks fill the device, and the kernel's sizes."""
    block_columns = _CPU_BLOCK_BYTES // wide.itemsize
    work = matrices * rows * columns * depth
    wanted = min(2 * device.compute_units, ceil_div(work, 16 * CPU_GRAIN))
    across = ceil_div(columns, _CPU_PANELS * block_columns)
    down = ceil_div(rows, _CPU_STRIPS * _CPU_BLOCK_ROWS)
    down = max(down, min(ceil_div(wanted, matrices * across), rows // (8 * _CPU_BLOCK_ROWS)))
    sizes = {"BLOCK_ROWS": _CPU_BLOCK_ROWS, "BLOCK_COLUMNS": block_columns}
    sizes |= {"STRIPS": _CPU_STRIPS, "PANELS": _CPU_PANELS, "DEPTH": _CPU_DEPTH}
    tile_rows = ceil_div(rows, down * _CPU_BLOCK_ROWS) * _CPU_BLOCK_ROWS
    return tile_rows, ceil_div(columns, across * block_columns) * block_columns, wanted, sizes


def tile_for_gpu(
    device: Capabilities, matrices: int, rows: int, columns: int, depth: int, wide: DType
) -> tuple[int, int, int, dict[str, int]]:
    """Do the same for a GPU, with the largest tile that wastes little and fills the device."""
    side = 1 << log_above(group_size(device)) // 2
    # A thread's register tile has `own` rows and columns.
    own = min(32 // wide.itemsize, side, 8 if has_many_registers(device) else 4)
    while own > 2:
        tiles = matrices * ceil_div(rows, side * own) * ceil_div(columns, side * own)
        tasks = tiles * ceil_div(depth, 4 * _LEAST_PART)
        if 2 * min(rows, columns) > side * own and tasks >= device.compute_units:
            break
        own //= 2
    depth_at_once = min(8 if own == 8 else 16, side)
    many = matrices >= 16 * device.compute_units and has_many_registers(device)
    if many and (side, own) == (16, 2) and wide.itemsize <= 8:
        side, own = 8, 4  # the same tile, for which fewer threads have to find their places
    bundle = min(own, 16 // wide.itemsize)
    sizes = {"SIDE": side, "OWN": own, "DEPTH": depth_at_once}
    sizes |= {"BUNDLE": bundle, "BUNDLE_BYTES": bundle * wide.itemsize}
    return side * own, side * own, 2 * device.compute_units, sizes


def split_depth(device: Capabilities, depth: int, wanted: int) -> tuple[int, int]:
    """Cut sums of `depth` terms into about `wanted` parts, and return their count and length."""
    parts = max(min(wanted, depth // _LEAST_PART), 1)
    longest = _LONGEST_PART * (16 if device.cpu_shape else 1)  # a CPU sums in blocks already
    length = min(16 * ceil_div(depth, 16 * parts), longest)
    return ceil_div(depth, length), length


@plan_cache(1024)
def _plan(a: Form, b: Form) -> _Plan | small.Plan | None:
    """Work out the launches. Return None if plain dot products will do, as they do for integers."""
    context, device, mixed = a.context, a.context.capabilities, a.dtype is not b.dtype
    dtype = dtypes.wide(a.dtype) if mixed else a.dtype
    *batch, rows, depth = a.shape
    columns, matrices = b.shape[-1], prod(batch)
    wrapping = UINT64 if dtype.itemsize == 8 else UINT32
    wide = dtypes.wide(dtype) if dtypes.is_inexact(dtype) else wrapping
    choose = _tile_for_cpu if device.cpu_shape else tile_for_gpu
    tile_rows, tile_columns, wanted, sizes = choose(device, matrices, rows, columns, depth, wide)
    tiles = ceil_div(rows, tile_rows) * ceil_div(columns, tile_columns)
    parts, part_depth = split_depth(device, depth, wanted // (matrices * tiles))

    outputs, element = matrices * rows * columns, product(dtype, False, device.cpu_shape)
    variants = Variants(context, element, "SUM", dtype)
    flat = [Axis(outputs, (0, 0, 1))], [Axis(parts, (0, 0, 0))]
    adding = Planner(variants, Ending(), *flat).add_sums(parts) if parts > 1 else []
    shape, *strides = _vector_layouts(a, b)
    vectors = [Form(context, shape, s, x.dtype) for s, x in zip(strides, (a, b), strict=True)]
    kept = merged_axes(vectors, range(len(shape) - 1), numbered=True)

    stored = dtype if parts == 1 else dtypes.wide(dtype)
    types = {"W": wide, "F": dtypes.real_of(wide), "Y": stored}
    defines = {"A": a.dtype, "B": b.dtype, **types, **sizes, "TABLE": walk.table_length(3)}
    most = _MOST_UNTILED_ON_CPU if device.kind == "cpu" else _MOST_UNTILED_ON_GPU
    variant, reuse = None, min(rows, columns, depth) // 2
    # The general kernel takes operands of one dtype.
    must_wait = mixed or outputs * depth > most or len(kept) > variants.most_axes
    if not mixed and small.suits(device, rows, columns, depth):
        worth_it = must_wait or outputs * depth >= small.LEAST_WORK
        if worth_it and (tuned := small.plan(a, b, types | {"T": dtype}, wait=must_wait)):
            return tuned
    elif must_wait:
        variant = _MULTIPLY.variant(context, **defines)
        variant.optimise()
    elif outputs * depth >= _LEAST_TILED or not device.cpu_shape:
        variant = _MULTIPLY.if_ready(context, **defines)
    if variant is None:
        if not dtypes.is_inexact(dtype):
            return None
        contracted = merged_axes(vectors, [len(shape) - 1], numbered=False)
        planner = Planner(variants, Ending(), kept, contracted)
        block = _CPU_DEPTH if device.cpu_shape else part_depth
        first = planner.multiply_in_order(parts, part_depth, block)
        first.variant.reuse = max(first.variant.reuse, reuse)
        return _Plan(parts, None, first, adding)

    variant.reuse = max(variant.reuse, reuse)
    a_steps, b_steps = (tuple(s // x.dtype.itemsize for s in x.strides) for x in (a, b))
    in_batch = dense_strides(tuple(batch), rows * columns), a_steps[:-2], b_steps[:-2]
    stack = walk.plan(walk.merge(tuple(batch), in_batch), 3, narrow=False)
    groups = tasks = stack.steps * tiles * parts
    if device.cpu_shape:
        groups = variant.groups_for(tasks) if wanted > 1 else 1
    launches = Launches.of(
        variant,
        device,
        groups,
        sizes.get("SIDE", 1) ** 2,
        tasks=tasks,
        rows=rows,
        columns=columns,
        depth=depth,
        parts=parts,
        part_depth=part_depth,
        part_step=outputs,
        tile_rows=tile_rows,
        tile_columns=tile_columns,
        a_steps=a_steps[-2:],
        b_steps=b_steps[:-3:-1],
        rank=stack.rank,
        batch=stack.table,
    )
    return _Plan(parts, stack, launches, adding)
