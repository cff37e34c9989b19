"""The elements that sorting would put at a few ranks, and partitions around them."""

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import op
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.engines.sort import order
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing import taking
from gpuhal.ops.sorting import sorts
from gpuhal.runtime.dtypes import INT64, UINT32, DType, HostArray, bits_name
from gpuhal.runtime.view import View, allocate

_COUNT = OpKernel(order.__file__, "selection.h", "count_digits", {"candidates": 0})
_CHOOSE = OpKernel(order.__file__, "selection.h", "choose_digits")
_CLASSIFY = OpKernel(order.__file__, "partition.h", "count_classes")
_PLACE = OpKernel(order.__file__, "partition.h", "place_by_class")
_MOST_RANKS = 16
_LEAST_CELLS, _MOST_CELLS = 256, 4096  # counters for one row, which its ranks share
_KEYS_A_CELL = 16
_SHORTEST_ROW = 256
_CHUNKS_A_UNIT = 8
_SHORTEST_CHUNK = 16384
_GPU_THREAD_CHUNK = 128
_CPU_BATCH = 256


def _is_worth_selecting(dtype: DType, length: int, ranks: int) -> bool:
    """Say whether selection beats a sort. The answer is the same on every device."""
    return dtype.kind != "c" and ranks <= _MOST_RANKS and _SHORTEST_ROW <= length < 2**32


@op
def order_statistics(x: Array, ranks: Array, /) -> Array:
    """Return `take_along_axis(sort(x), ranks, 1)`, for two matrices with as many rows.

    The ranks are int64, and known to be in range. NaNs may lose their payloads.
    """
    rows = x._view
    found = allocate(rows.context, ranks.shape, rows.dtype)
    if found.size:
        execution.run(_ORDER_STATISTICS, rows.dtype, (found,), (rows, ranks._view), True)
    return wrap(found)


@op
def partition(x: Array, ranks: Array, /, *, indices: bool) -> Array:
    """Return each row with its ranks as if sorted, or the indices that arrange it so.

    The arguments are as for `order_statistics`, and a row's ranks increase.
    """
    rows = x._view
    found = allocate(rows.context, rows.shape, INT64 if indices else rows.dtype)
    execution.run(_PARTITION, rows.dtype, (found,), (rows, ranks._view), True, indices=indices)
    return wrap(found)


def _native(found: View, x: View, ranks: View) -> None:
    if _is_worth_selecting(x.dtype, x.shape[1], ranks.shape[1]):
        _select(found, x, ranks, allocate(x.context, x.shape, x.dtype))
    else:
        ordered = allocate(x.context, x.shape, x.dtype)
        sorts.sort_into(x, ordered, None)
        taking.permute_lines(found, ordered, ranks)


def _variant(kernel: OpKernel, x: View) -> Variant:
    limits = {"MOST_CELLS": _MOST_CELLS, "MOST_RANKS": _MOST_RANKS}
    batch = _CPU_BATCH if x.context.capabilities.cpu_shape else 1
    return kernel.variant(x.context, T=bits_name(x.dtype.itemsize), BATCH=batch, **limits)


def _select(found: View, x: View, ranks: View, candidates: View) -> None:
    context, (rows, length), wanted = x.context, x.shape, ranks.shape[1]
    count, choose = _variant(_COUNT, x), _variant(_CHOOSE, x)
    threads, units = group_size(context.capabilities), context.capabilities.compute_units
    chunk_length = max(ceil_div(length, ceil_div(units * _CHUNKS_A_UNIT, rows)), _SHORTEST_CHUNK)
    chunks = ceil_div(length, chunk_length)
    cell_bits = min(max(length // _KEYS_A_CELL, _LEAST_CELLS), _MOST_CELLS).bit_length() - 1

    counts = allocate(context, (rows, 1 << cell_bits), UINT32)
    list_lengths = allocate(context, (rows * chunks, threads), UINT32)
    prefixes = allocate(context, found.shape, x.dtype)  # the first pass does not read them
    common = {
        "rows": rows,
        "wanted": wanted,
        "cells": 1 << cell_bits,
        "table": order.table(x.dtype),
    }
    sizes = {"length": length, "chunks": chunks, "chunk_length": chunk_length}
    shift, number = 8 * x.dtype.itemsize, 0
    while shift:
        known = 2**64 - (1 << shift)
        bits = min(cell_bits - (wanted - 1).bit_length() * bool(number), shift)
        shift -= bits
        digit = common | {"pass": number, "shift": shift, "bits": bits}
        if chunks > 1:
            elementwise.copy(counts, np.uint32(0))
        count.in_groups(
            count.groups_for(rows * chunks * threads),
            (counts, candidates, list_lengths, x, prefixes),
            *by_name(count, known=known, **sizes, **digit),
        )
        longer = allocate(context, found.shape, x.dtype) if shift else found
        remaining = allocate(context, found.shape, INT64)
        choose.in_groups(
            choose.groups_for(found.size * threads, _MOST_RANKS),
            (longer, remaining, prefixes, ranks, counts),
            *by_name(choose, **digit),
        )
        prefixes, ranks, number = longer, remaining, number + 1


def _partition(found: View, x: View, ranks: View, *, indices: bool) -> None:
    context, (rows, length), wanted = x.context, x.shape, ranks.shape[1]
    if not _is_worth_selecting(x.dtype, length, wanted):
        sorts.sort_into(x, None if indices else found, found if indices else None)
        return
    pivots = allocate(context, ranks.shape, x.dtype)
    # Until the keys are placed, the result's memory is free to hold the candidates.
    _select(pivots, x, ranks, found.dense(x.shape, dtype=x.dtype))
    chunk_length = _SHORTEST_CHUNK if context.capabilities.cpu_shape else _GPU_THREAD_CHUNK
    chunks, grain = ceil_div(length, chunk_length), ceil_div(_SHORTEST_CHUNK, length)
    sizes = {"rows": rows, "length": length, "chunks": chunks, "chunk_length": chunk_length}
    common = sizes | {"wanted": wanted, "table": order.table(x.dtype)}
    counts = allocate(context, (rows, (2 * wanted + 1) * chunks), INT64)
    classify, place = _variant(_CLASSIFY, x), _variant(_PLACE, x)
    classify.over(rows * chunks, grain, (counts, x, pivots), *by_name(classify, **common))
    starts = FUNCTIONS["cumulative_sum"](wrap(counts), axis=1, include_initial=True)._view
    outputs = (counts, found) if indices else (found, counts)  # `counts` is not written again
    scalars = by_name(place, stores_origins=indices, **common)
    place.over(rows * chunks, grain, (*outputs, starts, x, pivots), *scalars)


def _partition_on_host(found: HostArray, x: HostArray, ranks: HostArray, *, indices: bool) -> None:
    found[...] = np.argsort(x, kind="stable") if indices else np.sort(x, kind="stable")


def _on_host(found: HostArray, x: HostArray, ranks: HostArray) -> None:
    found[...] = np.take_along_axis(np.sort(x), ranks, 1)


_ORDER_STATISTICS = register(
    Implementation("order_statistics", _native, _on_host, moves=True, dense=True)
)
_PARTITION = register(
    Implementation("partition", _partition, _partition_on_host, moves=True, dense=True)
)
