"""The sums of products that a convolution and both its gradients come down to."""

from collections.abc import Sequence
from math import gcd, inf, prod
from typing import NamedTuple

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, by_name, ceil_div
from gpuhal.engines.matmul.engine import split_depth, tile_for_gpu
from gpuhal.engines.reduce.engine import Fold, product, reduce, reduce_expression
from gpuhal.engines.walk import Axis
from gpuhal.expressions.rows import Row
from gpuhal.hal import Capabilities
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.network.conv.windows import WORKSPACE_BYTES
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import View, allocate

ADD = Row("conv_add", "T a, T b", "a + b")

_TILES = OpKernel(__file__, "tiles.h", "contract_tiles")
_STENCIL = OpKernel(__file__, "stencil.h", "contract_stencil")

_AXES = 4  # the most that rows, columns or terms run over: three of space, and one more
_TABLE = {"AXES": _AXES, "TABLE": walk.table_length(2, _AXES)}
_LEAST_LINES_ON_CPU, _LEAST_LINES_ON_GPU = 3, 8  # with fewer, most of a tile would lie idle
_LEAST_STENCIL_TERMS, _MOST_STENCIL_TERMS = 8, 512
_CPU_RUN = 256

_VECTOR_BYTES = 64
_BLOCK_ROWS, _BLOCK_PANELS, _STRIPS, _PANELS, _DEPTH = 6, 4, 96, 8, 256


class _Lines(NamedTuple):
    """An operand as the rows or the columns of a product, with strides in it and in the result."""

    view: View
    axes: list[Axis]
    biased: bool

    @property
    def extent(self) -> int:
        return prod(axis.extent for axis in self.axes)


def contract(y: View, a: View, b: View, bias: View | None = None) -> None:
    """Store `bias[g, i]` plus the sum over K of `a[g, i, K] * b[g, J, K]` in `y[g, i, J]`.

    J and K are up to four axes each. None is empty, and `y` overlaps nothing. The others have the
    dtype that arithmetic on `y` runs in, and `bias` is contiguous.
    """
    on_cpu = y.context.capabilities.cpu_shape
    lines = min(y.shape[1], prod(y.shape[2:]))
    if lines >= (_LEAST_LINES_ON_CPU if on_cpu else _LEAST_LINES_ON_GPU):
        _by_tiles(y, a, b, bias)
    elif prod(a.shape[2:]) <= _MOST_STENCIL_TERMS:
        if y.shape[0] > 1 and y.strides[0] == y.dtype.itemsize:
            a = _groups_last(a)  # as the results have them, so that both are read as vectors
        _by_stencil(y, *_spread(y, a, b), bias and _bias_over(y, bias))
    else:
        sums = allocate(y.context, y.shape, a.dtype)
        _long_sums(sums, *_spread(y, a, b))
        _finish(y, sums, bias)


def _groups_last(a: View) -> View:
    last = len(a.shape) - 1
    moved = elementwise.contiguous(layout.permute(a, [*range(1, last + 1), 0]))
    return layout.permute(moved, [last, *range(last)])


def _long_sums(y: View, a: View, b: View) -> None:
    """Sum `a * b` over the axes that `y` lacks: over some by a stencil, and then over the rest."""
    rank, axes = len(y.shape), range(len(a.shape))
    nearness = [abs(s) if n > 1 and s else inf for n, s in zip(a.shape, a.strides, strict=True)]
    # The results of a stencil should run along the axis on which `a` has its neighbours.
    nearest, first, terms = min(axes, key=nearness.__getitem__), [], 1
    for axis in sorted(axes[rank:], key=nearness.__getitem__):
        if axis != nearest and terms * a.shape[axis] <= _MOST_STENCIL_TERMS:
            first.append(axis)
            terms *= a.shape[axis]
    if terms < _LEAST_STENCIL_TERMS or a.nbytes // terms > WORKSPACE_BYTES:
        element = product(a.dtype, False, y.context.capabilities.cpu_shape)
        reduce_expression(y, element, [a, b], Fold("SUM"), tuple(axes[rank:]))
        return
    kept = [axis for axis in axes if axis not in first]
    # The axes that only `b` runs along come next, so that its values are still in the cache.
    order = sorted(kept, key=lambda k: (k == nearest, nearness[k] == inf, -nearness[k]))
    dense = allocate(y.context, tuple(a.shape[axis] for axis in order), a.dtype)
    _by_stencil(dense, layout.permute(a, order + first), layout.permute(b, order + first), None)
    partial = layout.permute(dense, [*map(order.index, kept)])
    reduce(y, partial, Fold("SUM"), tuple(range(rank, len(kept))), a.dtype)


def _spread(y: View, a: View, b: View) -> tuple[View, View]:
    """Return `a` and `b` broadcast to the axes (g, i, J, K)."""
    shape, skipped = y.shape + a.shape[2:], (0,) * (len(y.shape) - 2)
    in_a, in_b = a.strides[:2] + skipped + a.strides[2:], (b.strides[0], 0, *b.strides[1:])
    return a.arranged(shape, in_a), b.arranged(shape, in_b)


def _bias_over(y: View, bias: View) -> View:
    return bias.arranged(y.shape, bias.strides + (0,) * (len(y.shape) - 2))


def _finish(y: View, sums: View, bias: View | None) -> None:
    if bias is None:
        elementwise.copy(y, sums)
    else:
        elementwise.apply(ADD, y, sums, _bias_over(y, bias))


def _table(axes: Sequence[Axis]) -> bytes:
    return walk.plan(axes, 2, narrow=False).first_axes(_AXES)


def _terms(a: View, b: View, count: int) -> list[Axis]:
    """Return the last axes with the strides of `a` and `b`, in the order in which `b` has them."""
    in_a, in_b = (walk.element_strides(x)[-count:] for x in (a, b))
    return _swapped(walk.merge(a.shape[-count:], (in_b, in_a)))


def _swapped(axes: Sequence[Axis]) -> list[Axis]:
    return [Axis(extent, strides[::-1]) for extent, strides in axes]


def _by_stencil(y: View, a: View, b: View, bias: View | None) -> None:
    """Sum `a * b` over the axes that `y` lacks. `bias` has the shape of `y`."""
    on_cpu, rank = y.context.capabilities.cpu_shape, len(y.shape)
    run, terms = _CPU_RUN if on_cpu else 1, prod(a.shape[rank:])
    views = y, a, b, bias or a
    strides = [walk.element_strides(view)[:rank] for view in views]
    tiling = walk.tile(y.shape, strides, run, on_cpu=on_cpu, narrow=False)
    sizes = {"RUN": run, "MOST_TERMS": _MOST_STENCIL_TERMS}
    sizes |= {"OPERANDS": 5, "RUNS_TABLE": walk.table_length(5)}
    kernel = _STENCIL.variant(y.context, Y=y.dtype, W=a.dtype, **sizes, **_TABLE)
    kernel.reuse = max(kernel.reuse, terms)
    runs = tiling.walk.steps
    scalars = by_name(
        kernel,
        runs=runs,
        width=tiling.width,
        terms=terms,
        biased=bias is not None,
        rank=tiling.walk.rank,
        steps=tiling.steps,
        axes=tiling.walk.table,
        depth=_table(_terms(a, b, len(a.shape) - rank)),
    )
    grain = ceil_div(4 * CPU_GRAIN * runs, y.size * terms)
    for each in tiling.walk.launches(views):
        kernel.over(kernel.looping(runs), grain, each, *scalars)


def _lines(y: View, a: View, b: View, biased: bool) -> tuple[_Lines, _Lines]:
    in_y, in_a, in_b = map(walk.element_strides, (y, a, b))
    of_b = _swapped(walk.merge(y.shape[2:], (in_y[2:], in_b[1 : len(y.shape) - 1])))
    return _Lines(a, [Axis(y.shape[1], (in_a[1], in_y[1]))], biased), _Lines(b, of_b, False)


def _cost_on_cpu(rows: _Lines, columns: _Lines, terms: list[Axis]) -> float:
    """Estimate the cycles for one group. Only columns are packed, and stored as vectors."""
    lanes, fastest = _VECTOR_BYTES // rows.view.dtype.itemsize, columns.axes[0]
    down, across = ceil_div(rows.extent, _BLOCK_ROWS), ceil_div(columns.extent, lanes)
    runs = 1 if fastest.extent % lanes == 0 else 1 + lanes / fastest.extent
    by_squares = any(step == 1 and extent >= lanes for extent, (_, step) in terms[:1])
    to_pack = min(2 * runs * abs(fastest.strides[0]), lanes // 3 if by_squares else lanes)
    run = 1  # of results that are neighbours
    for extent, (_, stride) in columns.axes:
        run *= extent if stride == run else 1
    to_store = 2 + 2 * lanes * (0 if run % lanes == 0 else min(lanes / run, 1))
    depth = prod(axis.extent for axis in terms)
    packing = ceil_div(down, _STRIPS) * depth * to_pack
    return across * (down * _BLOCK_ROWS * depth / 2 + packing + rows.extent * to_store)


def _tile_for_cpu(
    device: Capabilities, groups: int, rows: int, columns: int, depth: int, wide: DType
) -> tuple[int, int, int, dict[str, int]]:
    """Return a tile's rows and columns, how many tasks fill the device, and the kernel's sizes."""
    lanes = _VECTOR_BYTES // wide.itemsize
    tall = _BLOCK_ROWS // 2 if 2 * rows <= _BLOCK_ROWS else _BLOCK_ROWS  # as for a colour image
    strips, panels = ceil_div(rows, tall), ceil_div(columns, lanes)
    wanted = min(
        2 * device.compute_units, ceil_div(groups * rows * columns * depth, 16 * CPU_GRAIN)
    )
    blocks = ceil_div(panels, _BLOCK_PANELS)
    down, across = ceil_div(strips, _STRIPS), ceil_div(panels, _PANELS)
    # More tiles across cost less than more down, each of which packs its columns again.
    across = max(across, min(ceil_div(wanted, groups * down), blocks))
    down = max(down, min(ceil_div(wanted, groups * across), strips // 8))
    if wanted > 1 and groups * across * down < 2 * wanted:  # so few tasks must be evenly shared
        step = device.compute_units // gcd(groups * across, device.compute_units)
        down = max(down, min(ceil_div(down, step) * step, strips // 8))
    sizes = {"BLOCK_ROWS": tall, "BLOCK_PANELS": _BLOCK_PANELS}
    sizes |= {"STRIPS": _STRIPS, "PANELS": _PANELS, "DEPTH": _DEPTH}
    tile_columns = ceil_div(blocks, across) * _BLOCK_PANELS * lanes
    return ceil_div(strips, down) * tall, tile_columns, wanted, sizes


def _by_tiles(y: View, a: View, b: View, bias: View | None) -> None:
    context, device, wide = y.context, y.context.capabilities, a.dtype
    groups, length = y.shape[0], prod(a.shape[2:])
    rows, columns = _lines(y, a, b, False)
    if device.cpu_shape:
        # In the order of `a`, large weights come from memory once, and not once for each tap.
        terms = _swapped(_terms(b, a, len(a.shape) - 2))
        swap = _cost_on_cpu(columns, rows, _swapped(terms)) < _cost_on_cpu(rows, columns, terms)
    else:  # neighbouring threads store neighbouring columns
        terms = _terms(a, b, len(a.shape) - 2)
        swap = abs(rows.axes[0].strides[1]) < abs(columns.axes[0].strides[1])
    down, across = (columns.extent, rows.extent) if swap else (rows.extent, columns.extent)
    choose = _tile_for_cpu if device.cpu_shape else tile_for_gpu
    tile_rows, tile_columns, wanted, sizes = choose(device, groups, down, across, length, wide)
    tiles = groups * ceil_div(down, tile_rows) * ceil_div(across, tile_columns)
    parts, part_length = split_depth(device, length, wanted // tiles)

    sums = y if parts == 1 else allocate(context, (parts, *y.shape), wide)
    first = y if parts == 1 else layout.index(sums, 0)
    rows, columns = _lines(first, a, b, bias is not None and parts == 1)
    if swap:
        rows, columns, terms = columns, rows, _swapped(terms)
    kernel = _TILES.variant(context, Y=sums.dtype, W=wide, **sizes, **_TABLE)
    kernel.reuse = max(kernel.reuse, min(down, across, length) // 2)
    tasks = launched = tiles * parts
    if device.cpu_shape:
        launched = kernel.groups_for(tasks) if wanted > 1 else 1
    group_steps = [walk.element_strides(x)[0] for x in (first, rows.view, columns.view)]
    Launches.of(
        kernel,
        device,
        launched,
        sizes.get("SIDE", 1) ** 2,
        tasks=tasks,
        groups=groups,
        row_count=down,
        column_count=across,
        length=length,
        part_length=part_length,
        part_step=y.size,
        tile_rows=tile_rows,
        tile_columns=tile_columns,
        bias_steps=(rows.biased, columns.biased),
        group_steps=(*group_steps, y.shape[1] if bias else 0),
        rows=_table(rows.axes),
        columns=_table(columns.axes),
        depth=_table(terms),
    )(sums, rows.view, columns.view, bias or a)
    if parts > 1:
        total = allocate(context, y.shape, wide)
        reduce(total, sums, Fold("SUM"), (0,), wide)
        _finish(y, total, bias)
