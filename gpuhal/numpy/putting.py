"""NumPy's functions that write into chosen elements of an array, and `Array.flat`."""

from collections.abc import Callable
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays import casting
from gpuhal.arrays.array import Array, wrap
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.choosing import bounded
from gpuhal.numpy.masked import mask_for
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.shapes import cycled
from gpuhal.numpy.signatures import as_numpy
from gpuhal.numpy.ufunc_calls import deliver
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import PYTHON_SCALARS, HostArray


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
        value = gh.asarray(src, dst.dtype, dst.device)
        operands.writable(dst, "copyto: out")
        mask = mask_for("copyto", where, dst)
        deliver("copyto", value, dst, mask, unsafe=True, by_columns=False)


def _values_for(op: str, target: Array, values: Any) -> Array:
    """Check the array that is written, and return the values for it as a vector of its dtype."""
    operands.writable(target, f"{op}: the array")
    checked = casting.assigned(values, target.dtype, f"{op}: the values")
    placed = on_common_device(op, values if isinstance(values, Array) else checked, target)
    return placed.astype(target.dtype, copy=False).reshape(-1)


def _flat_key(x: Array, positions: Any) -> tuple[Array, Any]:
    """Return a view of `x`, and its key for positions in C order. Nothing is copied."""
    if (vector := layout.reshape(x._view, (x.size,))) is not None:
        return wrap(vector), positions
    if isinstance(positions, Array):
        positions = positions.astype("int64", copy=False)
    key = []
    for extent in x.shape[:0:-1]:
        positions, place = divmod(positions, extent)
        key.append(place)
    return x, (positions, *key[::-1])  # a position out of range is so on the first axis


@as_numpy
def put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    values = _values_for("put", a, v)
    positions = bounded("put", ind, a, a.size, mode).reshape(-1)
    if values.size:
        target, key = _flat_key(a, positions)
        target[key] = cycled(values, positions.size)


@as_numpy
def put_along_axis(arr: Array, indices: Any, values: Any, axis: int | None) -> None:
    op = "put_along_axis"
    operands.writable(arr, f"{op}: arr")
    chosen = on_common_device(op, indices, arr)
    if chosen.dtype.kind not in "iu":
        raise IndexError(f"{op}: indices must be integers, got {chosen.dtype}")
    if chosen.ndim != (rank := 1 if axis is None else arr.ndim):
        raise ValueError(f"{op}: indices must have {rank} axes, and has shape {chosen.shape}")
    if axis is None:
        target, key = _flat_key(arr, chosen)
    else:
        along = layout.checked_axis(axis, rank, f"{op}: axis")
        target, key = (
            arr,
            tuple(
                chosen
                if a == along
                else gh.arange(n, device=arr.device)[:, *[None] * (rank - 1 - a)]
                for a, n in enumerate(arr.shape)
            ),
        )
    target[key] = values


def _mask_for(op: str, target: Array, mask: Any) -> Array:
    found = on_common_device(op, mask, target).astype(bool, copy=False)
    if found.size != target.size:
        raise ValueError(f"{op}: the mask has {found.size} elements, and the array {target.size}")
    return found.reshape(target.shape)


@as_numpy
def putmask(a: Array, /, mask: Any, values: Any) -> None:
    given = _values_for("putmask", a, values)
    chosen = _mask_for("putmask", a, mask)
    if given.size:
        gh.where(chosen, cycled(given, a.size).reshape(a.shape), a, out=a)


@as_numpy
def place(arr: Array, mask: Any, vals: Any) -> None:
    """Unless there is just one value, it waits for the device."""
    given = _values_for("place", arr, vals)
    chosen = _mask_for("place", arr, mask)
    if given.size == 1:
        arr[chosen] = given
    elif count := int(gh.count_nonzero(chosen)):
        if not given.size:
            raise ValueError(f"place: vals is empty, and the mask chooses {count} elements")
        arr[chosen] = cycled(given, count)


@as_numpy
def fill_diagonal(a: Array, val: Any, wrap: bool = False) -> None:
    values = _values_for("fill_diagonal", a, val)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal: a needs two axes, or more of one size, got {a.shape}")
    if wrap and a.ndim == 2:
        a.flat[:: a.shape[1] + 1] = values
    elif values.size:
        _main_diagonal(a)[...] = cycled(values, min(a.shape))


def _main_diagonal(x: Array) -> Array:
    return wrap(x._view.arranged((min(x.shape),), (sum(x.strides),)))


def _compared(name: str) -> Callable[..., Any]:
    return lambda self, other: getattr(self.base.reshape(-1), name)(other)


class flatiter:  # noqa: N801
    """What `Array.flat` is: the elements in C order, to iterate over, index or assign to.

    >>> x = gh.zeros((2, 2), "int64")
    >>> x.flat[::3] = 7
    >>> x.tolist()
    [[7, 0], [0, 7]]
    """

    def __init__(self, base: Array) -> None:
        self.base = base
        self.index = 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The coordinates of the next element."""
        return tuple(map(int, np.unravel_index(self.index, self.base.shape)))

    def copy(self) -> Array:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> "flatiter":
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def _resolved(self, key: Any) -> tuple[Array, Any]:
        x = self.base
        if isinstance(key, tuple):
            if len(key) != 1:
                raise IndexError(f"flat: it has one axis, and the key has {len(key)} entries")
            (key,) = key
        if key is Ellipsis:
            key = slice(None)
        if isinstance(key, slice):
            if layout.reshape(x._view, (x.size,)) is None:
                key = gh.arange(*key.indices(x.size), device=x.device)
        elif type(key) is int or isinstance(key, np.integer):
            if not -x.size <= (key := int(key)) < x.size:
                raise IndexError(f"flat: index {key} is out of range for size {x.size}")
        elif dtype_of(key).kind == "b":
            if np.shape(key) != (x.size,):
                raise IndexError(f"flat: a mask must have shape {(x.size,)}, got {np.shape(key)}")
            (key,) = on_common_device("flat", key, x).nonzero()
        else:
            key = bounded("flat", key, x, x.size, "raise")
        return _flat_key(x, key)

    def __getitem__(self, key: Any) -> Array:
        source, resolved = self._resolved(key)
        found = source[resolved]
        return found.copy() if found._view.overlaps(source._view) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        values = _values_for("flat", self.base, value)
        target, resolved = self._resolved(key)
        first = resolved[0] if isinstance(resolved, tuple) else resolved
        if isinstance(first, int):
            target[resolved] = values
        elif values.size:
            positions = target[first] if isinstance(first, slice) else first
            target[resolved] = cycled(values, positions.size).reshape(positions.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return self.base.__array__(dtype, copy).reshape(-1)

    __eq__, __ne__ = _compared("__eq__"), _compared("__ne__")
    __lt__, __le__ = _compared("__lt__"), _compared("__le__")
    __gt__, __ge__ = _compared("__gt__"), _compared("__ge__")
