"""`insert` and `delete`. With an array of positions, both wait for the device."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.results import extremes
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


def _along(op: str, x: Array, axis: int | None) -> tuple[Array, int, tuple[slice, ...]]:
    """Return the array, flattened if there is no axis; the axis; and the key that reaches it."""
    if axis is None:
        return x.reshape(-1), 0, ()
    along = layout.checked_axis(axis, x.ndim, f"{op}: axis")
    return x, along, (slice(None),) * along


def _positions(op: str, obj: Any, x: Array) -> Array:
    found = on_common_device(op, obj, x)
    if not found.size and not hasattr(obj, "dtype"):
        return found.astype("int64")
    if found.dtype.kind not in "biu":
        raise IndexError(f"{op}: obj must hold integers or bools, got {found.dtype}")
    return found


def _require_in_range(op: str, place: int, extent: int, greatest: int) -> None:
    if not -extent <= place <= greatest:
        raise IndexError(f"{op}: index {place} is out of range for size {extent}")


@as_numpy
def delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    x, along, before = _along("delete", on_common_device("delete", arr, obj), axis)
    extent = x.shape[along]
    if type(obj) is int or isinstance(obj, np.integer):
        _require_in_range("delete", int(obj), extent, extent - 1)
        obj = slice(obj, int(obj) + 1 or None)
    if not isinstance(obj, slice):
        obj = _positions("delete", obj, x)
        if obj.dtype.kind == "b" and obj.shape != (extent,):
            raise ValueError(f"delete: a mask must have shape {(extent,)}, got {obj.shape}")
    elif (gone := range(extent)[obj]).step == 1:
        rest = max(gone.start, gone.stop)
        return gh.concat([x[*before, : gone.start], x[*before, rest:]], axis=along)
    kept = gh.ones(extent, bool, x.device)
    kept[obj] = False
    return x[*before, kept]


@as_numpy
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    x, along, before = _along("insert", on_common_device("insert", arr, obj, values), axis)
    extent = x.shape[along]
    new = gh.asarray(values, x.dtype, x.device)
    if type(obj) is int:
        return _inserted_at(x, along, obj, gh.moveaxis(with_rank(new, x.ndim), 0, along))
    if isinstance(obj, slice):
        obj = gh.arange(*obj.indices(extent), device=x.device)
    places = _positions("insert", obj, x)
    if places.ndim > 1 or (places.dtype.kind == "b" and not places.ndim):
        raise ValueError(f"insert: obj must be an integer or have one axis, got {places.shape}")
    if not places.ndim:
        return insert(x, int(places), new, along)
    places = places.nonzero()[0] if places.dtype.kind == "b" else places.astype("int64")
    if places.size == 1:
        return _inserted_at(x, along, places.item(), with_rank(new, x.ndim))
    for place in extremes(places).tolist():
        _require_in_range("insert", place, extent, extent)
    places = gh.where(places < 0, places + extent, places)
    places[places.argsort()] += gh.arange(places.size, device=x.device)
    longer = gh.empty(layout.with_extent(x.shape, along, extent + places.size), x.dtype, x.device)
    old = gh.ones(extent + places.size, bool, x.device)
    old[places] = False
    longer[*before, places] = new
    longer[*before, old] = x
    return longer


def _inserted_at(x: Array, along: int, place: int, new: Array) -> Array:
    _require_in_range("insert", place, x.shape[along], x.shape[along])
    shape, before = layout.with_extent(x.shape, along, new.shape[along]), (slice(None),) * along
    layout.require_broadcast(new.shape, shape, "insert: values")
    parts = x[*before, :place], gh.broadcast_to(new, shape), x[*before, place:]
    return gh.concat(parts, axis=along)
