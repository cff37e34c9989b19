"""NumPy's functions that make, join and split arrays, where they differ from the Array API's."""

from itertools import pairwise
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.results import dtype_of, store_where
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, layout, sharing
from gpuhal.runtime.dtypes import PYTHON_SCALARS


def _at_least(op: str, rank: int, arrays: Any) -> list[Array]:
    found = all_on_common_device(op, *arrays)
    return [x if x.ndim >= rank else x[(None,) * (rank - x.ndim)] for x in found]


@as_numpy
def atleast_1d(*arys: Any) -> Any:
    found = _at_least("atleast_1d", 1, arys)
    return tuple(found) if len(found) > 1 else found[0]


@as_numpy
def atleast_2d(*arys: Any) -> Any:
    found = _at_least("atleast_2d", 2, arys)
    return tuple(found) if len(found) > 1 else found[0]


@as_numpy
def concatenate(arrays: Any, /, axis: int | None = 0, out: Array | None = None) -> Array:
    if axis is None and isinstance(arrays, list | tuple):  # only here are Python's numbers weak
        numbers = [x for x in arrays if type(x) in PYTHON_SCALARS]
        others = [dtype_of(x) for x in arrays if type(x) not in PYTHON_SCALARS]
        dtype = gh.result_type(*others, *numbers)
        arrays = [operands.as_input(x, dtype, "concatenate: arrays") for x in arrays]
    return gh.concat(arrays, axis=axis, out=out)


@as_numpy
def vstack(tup: Any) -> Array:
    return gh.concat(_at_least("vstack", 2, tup))


@as_numpy
def hstack(tup: Any) -> Array:
    arrays = _at_least("hstack", 1, tup)
    return gh.concat(arrays, axis=int(arrays[0].ndim > 1))


@as_numpy
def column_stack(tup: Any) -> Array:
    arrays = _at_least("column_stack", 1, tup)
    return gh.concat([x[:, None] if x.ndim == 1 else x for x in arrays], axis=1)


@as_numpy
def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return gh.concat([arr, values], axis=axis)


@as_numpy
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    x = on_common_device("split", ary, indices_or_sections)
    along = layout.checked_axis(axis, x.ndim, "split: axis")
    cuts = operands.integers(indices_or_sections, "split: indices_or_sections")
    if not np.iterable(indices_or_sections):
        (count,) = cuts
        if count <= 0:
            raise ValueError(f"split: the number of sections must be positive, got {count}")
        each, longer = divmod(x.shape[along], count)
        cuts = [k * each + min(k, longer) for k in range(1, count)]
    before = (slice(None),) * along
    return [x[*before, start:stop] for start, stop in pairwise([None, *cuts, None])]


@as_numpy
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.iterable(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"split: axis {axis} does not divide into {len(parts)} equal sections")
    return parts


@as_numpy
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Array):
        raise TypeError("np.copyto: dst must be a gh.Array; to download, use src.numpy(out=dst)")
    kind = dtype_of(src)
    if (
        type(src) in PYTHON_SCALARS
        and dtypes.promote(dst.dtype, operands.kind_of(src)) is dst.dtype
    ):
        kind = dst.dtype
    if not np.can_cast(kind, dst.dtype, casting):
        raise TypeError(f"np.copyto: cannot cast {kind} to {dst.dtype} under the rule {casting!r}")
    if where is True:
        dst[...] = src
    else:
        operands.context_for("copyto", dst, src)
        dtypes.require_assignable(kind, dst.dtype, "copyto: src")
        store_where("copyto", gh.asarray(src, dst.dtype, dst.device), dst, where)


@as_numpy
def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    """If some are objects or text, as matplotlib's are, each is broadcast where it is."""
    if all(dtype_of(x).kind in "biufc" for x in args):
        return gh.broadcast_arrays(*args)
    shape = np.broadcast_shapes(*map(np.shape, args))
    return tuple(np.broadcast_to(x, shape) for x in args)


@as_numpy
def transpose(a: Array, axes: Any = None) -> Array:
    return a.transpose(axes)


@as_numpy
def size(a: Array, axis: int | None = None) -> int:
    return a.size if axis is None else a.shape[layout.checked_axis(axis, a.ndim, "size: axis")]


@as_numpy
def shares_memory(a: Any, b: Any, /) -> bool:
    first, second = (x._view if isinstance(x, Array) else np.asarray(x) for x in (a, b))
    return sharing.shares_memory(first, second)


may_share_memory = shares_memory
