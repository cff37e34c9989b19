"""Attention on the device.

Operands have the axes (*batch, key head, head within it, length, width), with any strides, and have
been broadcast along all but the last two. Results are contiguous, and none is empty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from gpuhal.arrays import casting
from gpuhal.engines import walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above
from gpuhal.hal import UnsupportedError
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, DType
from gpuhal.runtime.view import Shape, View, allocate, dense_strides

_BY_QUERY = OpKernel(__file__, "by_query.h", "attend_by_query")
_BY_KEY = OpKernel(__file__, "by_key.h", "attend_by_key")

_MASK_KINDS = {"BOOL_MASK": 1, "ADDED_MASK": 2}
_FEW_QUERIES = 3  # each of so few gets a task of its own, where most lanes would lie idle
_CPU_TILE_BYTES = 1 << 20  # for all the tiles, which lie on a thread's stack
_GPU_TILE_BYTES = 44 << 10


@dataclass(frozen=True, slots=True)
class _Tiling:
    lanes: int
    threads: int
    defines: dict[str, int]


@lru_cache(256)
def _tiling(context: Context, width: int, wide: DType, wide_tiles: int, few: bool) -> _Tiling:
    """Choose the sizes of tiles.h, for a kernel that has so many tiles of an operand's width."""
    device = context.capabilities
    room = max(1 << log_above(width), 256 if device.cpu_shape else 64)
    if device.cpu_shape:
        most_bytes, lanes, own_rows, own_lanes = _CPU_TILE_BYTES, 32, 6, 64 // wide.itemsize
    else:
        most_bytes = min(device.local_memory_bytes - 4096, _GPU_TILE_BYTES)
        lanes, own_rows, own_lanes = 32, 1 if few else 4, 4
    lanes = 1 if few else lanes
    block = 96 if device.cpu_shape else 128 if few else 64
    whole = 24 if device.cpu_shape else own_rows  # with AVX-512, a register tile has 8 rows
    most_rows = ceil_div(max(room, block), whole) * whole
    while (wide_tiles * room + block + most_rows + 5) * lanes * wide.itemsize > most_bytes:
        if lanes == (2 if device.cpu_shape and not few else 1):
            raise UnsupportedError(
                f"attention: a width of {width} needs more memory than a group of threads has on "
                f"{context.device.spec}; use more heads that are narrower"
            )
        lanes //= 2
    own_lanes = min(own_lanes, lanes)
    threads = min(max(block // own_rows * lanes // own_lanes, 32), group_size(device))
    sizes = {"LANES": lanes, "BLOCK": block, "WIDTH": room, "MOST_ROWS": most_rows}
    sizes |= {"OWN_ROWS": own_rows, "OWN_LANES": own_lanes, "TABLE": walk.table_length(6)}
    return _Tiling(lanes, threads, sizes | _MASK_KINDS)


def forward(
    y: View, q: View, k: View, v: View, mask: View | None, *, causal: bool, scale: float
) -> None:
    """Store the attention of the queries to the keys."""
    few, width = q.shape[-2] <= _FEW_QUERIES, max(q.shape[-1], v.shape[-1])
    tiling = _tiling(y.context, width, dtypes.wide(y.dtype), 2, few)
    if not few:
        q, k, v = map(_for_tiles, (q, k, v))
    tasks = prod(q.shape[:-2]) * ceil_div(q.shape[-2], tiling.lanes)
    _launch(_BY_QUERY, tiling, tasks, (y, y), (q, k, v, mask, q, q), causal, scale, GRADIENT=False)


def gradient(
    dq: View,
    dk: View,
    dv: View,
    q: View,
    k: View,
    v: View,
    mask: View | None,
    y: View,
    dy: View,
    *,
    causal: bool,
    scale: float,
) -> None:
    """Differentiate `forward`. `dk` and `dv` have been summed over the heads within a key head."""
    wide, width = dtypes.wide(q.dtype), max(q.shape[-1], v.shape[-1])
    tiling = _tiling(q.context, width, wide, 4, False)
    q, k, v, y, dy = map(_for_tiles, (q, k, v, y, dy))
    inputs, statistics = (q, k, v, mask, y, dy), allocate(q.context, (*q.shape[:-1], 3), wide)
    tasks = prod(q.shape[:-2]) * ceil_div(q.shape[-2], tiling.lanes)
    _launch(_BY_QUERY, tiling, tasks, (dq, statistics), inputs, causal, scale, GRADIENT=True)
    tasks = prod(k.shape[:-3]) * ceil_div(k.shape[-2], tiling.lanes)
    _launch(_BY_KEY, tiling, tasks, (dk, dv, statistics), inputs, causal, scale)


def _for_tiles(x: View) -> View:
    """Widen a narrow float once for a CPU, whose register tiles would do so at every use."""
    wide = dtypes.wide(x.dtype)
    if x.dtype is wide or not x.context.capabilities.cpu_shape:
        return x
    return layout.broadcast(casting.on_device(x.distinct(), x.context, wide), x.shape)


@lru_cache(256)
def _walk(shape: Shape, strides: tuple[Shape, ...]) -> walk.Walk:
    """Return the walk of the key heads, in the order in which a contiguous result has them."""
    numbered = dense_strides(shape, 1)
    axes = [walk.Axis(n, steps[1:]) for n, steps in walk.merge(shape, (numbered, *strides))]
    if len(axes) > walk.MAX_AXES:
        raise UnsupportedError(
            f"attention: the operands have over {walk.MAX_AXES} leading axes that do not merge; "
            "reshape them to fewer"
        )
    return walk.plan(axes, len(strides), narrow=False)


def _launch(
    kernel: OpKernel,
    tiling: _Tiling,
    tasks: int,
    results: Sequence[View],
    inputs: tuple[View, View, View, View | None, View, View],
    causal: bool,
    scale: float,
    **defines: object,
) -> None:
    q, k, v, mask, y, dy = inputs
    device, wide = q.context.capabilities, dtypes.wide(q.dtype)
    *_, heads, queries, width = q.shape
    keys, added = k.shape[-2], mask is not None and mask.dtype is not BOOL
    types = {"T": q.dtype, "W": wide, "Y": results[0].dtype}
    types["M"] = mask.dtype if mask and added else wide
    variant = kernel.variant(q.context, **types, **tiling.defines, **defines)
    variant.reuse = max(variant.reuse, min(queries, keys))
    strides = [walk.element_strides(x or q) for x in inputs]
    batch = _walk(q.shape[:-3], tuple(each[:-3] for each in strides))
    groups = tasks
    if device.cpu_shape:
        groups = variant.groups_for(tasks, ceil_div(2 * CPU_GRAIN * tasks, q.size * keys + 1))
    Launches.of(
        variant,
        device,
        groups,
        tiling.threads,
        tasks=tasks,
        heads=heads,
        queries=queries,
        keys=keys,
        lead=keys - queries if causal else keys + 2**16,
        width=width,
        value_width=v.shape[-1],
        mask_kind=_MASK_KINDS["ADDED_MASK" if added else "BOOL_MASK"] if mask else 0,
        rank=batch.rank,
        scale=scale,
        steps=[step for each in strides for step in each[-3:]],
        batch=batch.table,
    )(*results, q, k, v, mask or q, mask if mask and added else q, y, dy)
