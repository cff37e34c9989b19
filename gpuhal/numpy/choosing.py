"""NumPy's functions that pick elements, by index or by condition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.joining import with_typed_numbers
from gpuhal.numpy.results import extremes
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return gh.nonzero(condition)
    if len(choices) != 2:
        raise ValueError("where: give both of x and y, or neither")
    mask = on_common_device("where", condition, *choices)
    return gh.where(mask.astype(bool, copy=False), *choices)


def bounded(op: str, indices: Any, x: Array, extent: int, mode: str) -> Array:
    """Return indices into an axis of `x`, which `mode` may wrap or clip into its extent."""
    operands.choice(mode, ("raise", "wrap", "clip"), f"{op}: mode")
    found = on_common_device(op, indices, x)
    if found.dtype.kind == "b" or not (found.size or hasattr(indices, "dtype")):
        found = found.astype("int64")
    if found.dtype.kind not in "iu":
        raise TypeError(f"{op}: the indices must be integers, got {found.dtype}")
    if mode == "raise" or not extent:
        return found
    found = found.astype("int64", copy=False)
    return found % extent if mode == "wrap" else found.clip(0, extent - 1)


@as_numpy
def take(
    a: Any, indices: Any, axis: int | None = None, out: Array | None = None, mode: str = "raise"
) -> Array:
    x = with_rank(on_common_device("take", a, indices), 1)
    extent = x.size if axis is None else x.shape[layout.checked_axis(axis, x.ndim, "take: axis")]
    return gh.take(x, bounded("take", indices, x, extent, mode), axis=axis, out=out)


@as_numpy
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    return gh.take_along_axis(arr, indices, axis=axis)


@as_numpy
def choose(a: Any, choices: Any, *, mode: str = "raise") -> Array:
    """With `mode="raise"` it waits for the device, to check the indices."""
    if not isinstance(choices, Array | np.ndarray):
        with operands.context_for("choose", a, *choices).device:
            choices = gh.stack(gh.broadcast_arrays(*with_typed_numbers("choose", choices)))
    table = on_common_device("choose", choices, a)
    which = bounded("choose", a, table, len(table), mode)
    if mode == "raise":
        for index in extremes(which).tolist():
            if not 0 <= index < len(table):
                raise ValueError(f"choose: a holds {index}, and there are {len(table)} choices")
    rank = max(table.ndim, which.ndim + 1)
    table = table[:, *[None] * (rank - table.ndim)]
    return gh.take_along_axis(table, with_rank(which, rank), axis=0)[0, ...]


@as_numpy
def compress(condition: Any, a: Any, axis: int | None = None) -> Array:
    mask, x = all_on_common_device("compress", condition, a)
    if mask.ndim != 1:
        raise ValueError(f"compress: condition must have one axis, and has shape {mask.shape}")
    if axis is None and mask.size == x.size:
        return x.reshape(-1)[mask.astype(bool, copy=False)]
    return take(x, mask.nonzero()[0], axis)


@as_numpy
def extract(condition: Any, arr: Any) -> Array:
    return compress(on_common_device("extract", condition, arr).reshape(-1), arr)


@as_numpy
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Array:
    if not 0 < len(condlist) == len(choicelist):
        raise ValueError(
            f"select: it needs a choice for each of one or more conditions, and has "
            f"{len(choicelist)} for {len(condlist)}"
        )
    choices = with_typed_numbers("select", [*choicelist, default])
    with operands.context_for("select", *condlist, *choices).device:
        masks = all_on_common_device("select", *condlist)
    dtype = gh.result_type(*(operands.source(x, "select: a choice").dtype for x in choices))
    found = choices.pop()
    for mask, choice in zip(masks[::-1], choices[::-1], strict=True):
        if mask.dtype.kind != "b":
            raise TypeError(f"select: each condition must be of bools, got {mask.dtype}")
        found = gh.where(mask, choice, found)
    return gh.astype(found, dtype, copy=False)


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """`numpy.piecewise`, on the device. Each function gets the elements that its condition picks.

    >>> piecewise([-2, 3], [[True, False]], [abs, 0]).tolist()
    [2, 0]
    """
    values = on_common_device("piecewise", x)
    if not bool(np.iterable(condlist)) or (values.ndim and not np.ndim(condlist[0])):
        condlist = [condlist]
    masks = [gh.asarray(each, bool, values.device) for each in condlist]
    if len(funclist) == len(masks) + 1:
        masks.append(~gh.stack(masks).any(0))
    if len(funclist) != len(masks):
        raise ValueError(
            f"piecewise: {len(masks)} conditions need {len(masks)} or {len(masks) + 1} functions, "
            f"got {len(funclist)}"
        )
    found = gh.zeros_like(values)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            found[mask] = piece
        elif (chosen := values[mask]).size:
            found[mask] = piece(chosen, *args, **kw)
    return found
