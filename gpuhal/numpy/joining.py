"""NumPy's functions that join arrays, with `r_` and `c_`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.grids import slice_values
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.shapes import with_three_axes
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import PYTHON_SCALARS
from gpuhal.runtime.view import Shape


def with_typed_numbers(op: str, values: Sequence[Any]) -> list[Any]:
    """Give Python's numbers among the values the dtype that all promote to."""
    numbers = [x for x in values if type(x) in PYTHON_SCALARS]
    if not numbers:
        return list(values)
    others = [dtype_of(x) for x in values if type(x) not in PYTHON_SCALARS]
    dtype = gh.result_type(*others, *numbers)
    return [operands.as_input(x, dtype, op) if type(x) in PYTHON_SCALARS else x for x in values]


def _listed(op: str, arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError(f"{op}: the arrays must be a sequence, got {type(arrays).__name__}")
    return layout.listed(arrays, f"{op}: arrays")


def _cast(op: str, arrays: Any, dtype: Any, casting: Any, out: Array | None = None) -> Any:
    """Cast each array straight to the result's dtype, which promoting first might not reach."""
    if dtype is None and out is None and casting == "same_kind":
        return arrays
    if dtype is not None and out is not None:
        raise TypeError(f"{op}: give either out or dtype, not both")
    placed = all_on_common_device(op, *_listed(op, arrays))
    if dtype is None:
        dtype = gh.result_type(*placed) if out is None else out.dtype
    return [x.astype(dtype, copy=False, casting=casting) for x in placed]


@as_numpy
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Array | None = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Array:
    if axis is None and isinstance(arrays, list | tuple):  # only here are Python's numbers weak
        arrays = with_typed_numbers("concatenate: arrays", arrays)
    return gh.concat(_cast("concatenate", arrays, dtype, casting, out), axis=axis, out=out)


concat = concatenate


@as_numpy
def stack(
    arrays: Any,
    axis: int = 0,
    out: Array | None = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Array:
    return gh.stack(_cast("stack", arrays, dtype, casting, out), axis=axis, out=out)


def _with_rank(op: str, arrays: Any, rank: int) -> list[Array]:
    return [with_rank(x, rank) for x in all_on_common_device(op, *_listed(op, arrays))]


@as_numpy
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    return gh.concat(_cast("vstack", _with_rank("vstack", tup, 2), dtype, casting))


row_stack = vstack


@as_numpy
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    arrays = _cast("hstack", _with_rank("hstack", tup, 1), dtype, casting)
    return gh.concat(arrays, axis=1 if arrays and arrays[0].ndim > 1 else 0)


@as_numpy
def dstack(tup: Any) -> Array:
    return gh.concat([with_three_axes(x) for x in _with_rank("dstack", tup, 2)], axis=2)


@as_numpy
def column_stack(tup: Any) -> Array:
    arrays = _with_rank("column_stack", tup, 1)
    return gh.concat([x[:, None] if x.ndim == 1 else x for x in arrays], axis=1)


@as_numpy
def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return gh.concat([arr, values], axis=axis)


def _leaves(nest: Any, depth: int = 0) -> list[tuple[Any, int]]:
    """Return the blocks in nested lists, each with how deep it lies."""
    if isinstance(nest, tuple):
        raise TypeError("block: only lists can arrange blocks, and one is a tuple")
    if not isinstance(nest, list):
        return [(nest, depth)]
    if not nest:
        raise ValueError("block: a list of blocks is empty")
    return [leaf for each in nest for leaf in _leaves(each, depth + 1)]


class _Blocks(NamedTuple):
    """Parts that lie side by side along an axis, which counts from the end."""

    parts: list[Any]
    axis: int
    shape: Shape

    @classmethod
    def of(cls, nest: list[Any], axis: int, arrays: Iterator[Array]) -> "_Blocks":
        parts: list[Any] = [
            cls.of(x, axis + 1, arrays) if axis < -1 else next(arrays) for x in nest
        ]
        shapes, along = [part.shape for part in parts], len(parts[0].shape) + axis
        if len({layout.with_extent(shape, along, 0) for shape in shapes}) > 1:
            raise ValueError(f"block: the shapes {shapes} differ outside axis {along}")
        extent = sum(shape[along] for shape in shapes)
        return cls(parts, axis, layout.with_extent(shapes[0], along, extent))

    def store(self, out: Array) -> None:
        if self.axis == -1:
            gh.concat(self.parts, axis=-1, out=out)
            return
        start = 0
        for part in self.parts:
            stop = start + part.shape[self.axis]
            part.store(out[..., start:stop, *[slice(None)] * ~self.axis])
            start = stop


@as_numpy
def block(arrays: Any) -> Array:
    given, depths = zip(*_leaves(arrays), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"block: the blocks lie at different depths, {sorted(set(depths))}")
    blocks = all_on_common_device("block", *given)
    rank, dtype = max(depths[0], *(x.ndim for x in blocks)), gh.result_type(*blocks)
    if not depths[0]:
        return blocks[0].copy()
    remaining = (with_rank(x.astype(dtype, copy=False), rank) for x in blocks)
    whole = _Blocks.of(arrays, -depths[0], remaining)
    joined = gh.empty(whole.shape, dtype, blocks[0].device)
    whole.store(joined)
    return joined


@dataclass(frozen=True)
class _Concatenator:
    """`r_` or `c_`, which join arrays, numbers and the values of slices.

    A first entry such as `"0,2,-1"` sets the axis, the least rank, and the place of an entry's own
    axes among those that it gains.

    >>> from gpuhal.numpy import r_
    >>> r_[:3, 7, [8, 9]].tolist()
    [0, 1, 2, 7, 8, 9]
    """

    name: str
    axis: int = 0
    rank: int = 1
    place: int = -1

    def __getitem__(self, key: Any) -> Array:
        entries = key if isinstance(key, tuple) else (key,)
        if entries and isinstance(entries[0], str):
            return self._directed(entries[0])[entries[1:]]
        with operands.context_for(self.name, *entries).device:
            values = [slice_values(x, self.name) if isinstance(x, slice) else x for x in entries]
            arrays = all_on_common_device(self.name, *with_typed_numbers(self.name, values))
        return gh.concat([self._with_rank(x) for x in arrays], axis=self.axis)

    def _directed(self, directive: str) -> "_Concatenator":
        try:
            numbers: Any = map(int, directive.split(","))
            return replace(self, **dict(zip(("axis", "rank", "place"), numbers, strict=False)))
        except ValueError:
            raise ValueError(
                f"{self.name}: the directive {directive!r} is not one to three integers; the "
                "matrix class, which 'r' and 'c' ask for, is not supported"
            ) from None

    def _with_rank(self, x: Array) -> Array:
        gained = max(self.rank - x.ndim, 0)
        before = min(self.place if self.place >= 0 else self.place + gained + 1, gained)
        return x[*[None] * before, ..., *[None] * (gained - max(before, 0))]


r_ = _Concatenator("r_")
c_ = _Concatenator("c_", axis=-1, rank=2, place=0)
