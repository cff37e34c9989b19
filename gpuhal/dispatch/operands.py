"""The one checker of operands: devices, weak scalars, dtypes, `out=` and overlap.

Ops, fused functions, plans and users' kernels all check their arguments here. `what` always names
the op and the argument, for an error message.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuhal.dispatch import aliases
from gpuhal.dispatch.scalars import Scalar, converted, unwrapped
from gpuhal.runtime import dtypes, host_data, layout, selection, transfer
from gpuhal.runtime.block import WATCHED
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import BOOL, PYTHON_SCALARS, DType, HostArray, Kind
from gpuhal.runtime.view import DeviceArray, Shape, View, allocate

Readable = Any
"""What an op reads: a `gh.Array`, a host array, a list or a scalar."""

Source = View | HostArray
"""An operand that has been checked and, if it is the host's, not yet uploaded.

A `Scalar` that has a dtype may stand in for a 0-d host array.
"""


class Traced:
    """What ops know of the values that `gh.fuse` traces."""

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        """A NumPy dtype."""
        raise NotImplementedError

    def _record(self, ufunc: Any, given: Any, out: Any, dtype: DType | None, casts: bool) -> Any:
        """Note a call of a `Ufunc`, and return its traced result."""
        raise NotImplementedError

    def _with_trailing_axes(self, count: int) -> "Traced":
        raise NotImplementedError


# Devices


def common_context(op: str, *values: object, known: Context | None = None) -> Context | None:
    """Return the context of the device arrays among `values`, refusing a mixture."""
    for value in values:
        if isinstance(value, DeviceArray) and value._view.context is not known:
            if known is not None:
                specs = f"{known.device.spec} and {value._view.context.device.spec}"
                raise ValueError(f"{op}: the operands are on two devices, {specs}; use to_device")
            known = value._view.context
    return known


def context_for(op: str, *values: object) -> Context:
    """Return the context of the device arrays among `values`, or else the current device's."""
    return common_context(op, *values) or context_of(selection.device())


# What is read


def source(value: Readable, what: str) -> Source:
    """Return an operand in its own dtype."""
    if isinstance(value, DeviceArray):
        return value._view
    host = host_data.host_array(value, what)
    return host_data.as_dtype(host, dtypes.supported(host.dtype, what))


def view(value: Readable, context: Context, what: str) -> View:
    """Return an operand in its own dtype on a device, to which host data is uploaded."""
    return (
        value._view if isinstance(value, DeviceArray) else on_device(source(value, what), context)
    )


def described(value: Readable, what: str) -> Any:
    """Return an operand as something with a shape and a dtype, which an op still takes."""
    return value if isinstance(value, DeviceArray | Traced) else source(value, what)


def weak_or_source(value: Readable, what: str) -> Any:
    """Return a Python number as it is, since it has no dtype yet, and any other operand checked."""
    return value if type(value) in PYTHON_SCALARS or type(value) is Scalar else source(value, what)


def kind_of(value: Any) -> Kind:
    """Return the kind of a Python number, or of anything that has a dtype."""
    value = unwrapped(value)
    if type(value) in PYTHON_SCALARS:
        return BOOL if type(value) is bool else type(value)
    on_host = isinstance(value, np.ndarray | np.generic)
    return dtypes.supported(value.dtype, "an operand") if on_host else value.dtype


def as_input(value: Any, dtype: DType, what: str) -> Any:
    """Give a Python number the dtype of a function's input. Any number is true or false."""
    if type(unwrapped(value)) not in PYTHON_SCALARS:
        return value
    return converted(value, np.bool_ if dtype is BOOL else lambda x: dtypes.scalar(x, dtype, what))


def source_like(value: Readable, dtype: DType, what: str) -> Source:
    """Return an operand to cast to `dtype`: Python's numbers if they fit, else by same_kind."""
    if type(value) is Scalar:
        scalar: Source = converted(value, lambda number: source_like(number, dtype, what).flat[0])  # type: ignore[union-attr]
        return scalar
    if type(value) in PYTHON_SCALARS:
        return np.asarray(dtypes.scalar(value, dtype, what))
    if isinstance(value, list | tuple):
        return host_data.weak_array(value, dtype, what)
    checked = source(value, what)
    dtypes.require_same_kind(checked.dtype, dtype, what)
    return checked


def without_leading_ones(checked: Source, rank: int) -> Source:
    """Drop the axes beyond `rank` if all have size 1, as NumPy does of an assigned value."""
    extra = len(checked.shape) - rank
    if extra <= 0 or set(checked.shape[:extra]) != {1}:
        return checked
    first: Any = (0,) * extra + (...,)
    return layout.index(checked, first) if isinstance(checked, View) else checked[first]


def dtype_of(checked: Source) -> DType:
    """Return a source's dtype, as the one object that stands for it."""
    return checked.dtype if isinstance(checked, View) else dtypes.supported(checked.dtype, "")


def promoted(op: str, **values: Readable) -> tuple[DType, list[Source]]:
    """Return the dtype that NumPy promotes named operands to, and the operands."""
    given = {f"{op}: {name}": value for name, value in values.items()}
    checked = {what: weak_or_source(value, what) for what, value in given.items()}
    dtype = dtypes.promote(*map(kind_of, checked.values()))
    return dtype, [
        source_like(value, dtype, what) if type(value) in PYTHON_SCALARS else value
        for what, value in checked.items()
    ]


def on_device(checked: Source, context: Context) -> View:
    """Return a source as a view, uploading it if it is the host's."""
    if isinstance(checked, View):
        return checked
    return transfer.from_host(context, checked, dtype_of(checked))


# What is written


def writable(value: object, what: str) -> View:
    """Return the view behind an argument that gets written."""
    if not isinstance(value, DeviceArray):
        kind = type(unwrapped(value)).__name__
        raise TypeError(f"{what} is written, so it must be a gh.Array, got {kind}")
    if not value._view.writable:
        raise ValueError(f"{what} is read-only, as broadcast views and list items are; copy it")
    if WATCHED:
        aliases.release(value)
    return value._view


def output(out: object, context: Context, shape: Shape, dtype: DType, op: str) -> View:
    """Return the view behind `out=`, or a new one if that is None."""
    if out is None:
        return allocate(context, shape, dtype)
    target = writable(out, f"{op}: out")
    require_exactly(shape, dtype, target, op)
    return target


def require_exactly(shape: Shape, dtype: DType, out: View | Traced, op: str) -> None:
    """Refuse an `out` that does not have a result's shape and dtype."""
    if out.dtype is not dtype:
        raise TypeError(f"{op}: out must be {dtype}, got {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"{op}: out must have shape {shape}, got {out.shape}")


def require_castable(shape: Shape, dtype: DType, out: Any, op: str) -> None:
    """Refuse an `out` that a result does not broadcast to, or cast to by the rule `same_kind`."""
    layout.require_broadcast(shape, out.shape, f"{op}: the result")
    dtypes.require_same_kind(dtype, out.dtype, f"{op}: out")


def overlapping(views: Sequence[View]) -> Iterator[tuple[int, int]]:
    """Yield the places of each two views that overlap. Many slices of one array are quick."""
    by_block = defaultdict(list)
    for place, each in enumerate(views):
        if each.size:
            by_block[each.block].append(place)
    for places in by_block.values():
        if len(places) == 1:
            continue
        unfinished: list[tuple[int, int]] = []  # the stop and the place of each earlier view
        for start, stop, place in sorted((*views[k].span(), k) for k in places):
            unfinished = [each for each in unfinished if each[0] > start]
            for _, other in unfinished:
                if views[place].overlaps(views[other]):
                    yield min(place, other), max(place, other)
            unfinished.append((stop, place))


# Options


def integers(values: Readable, what: str) -> list[int]:
    """Return a flat list of integers that the host needs. For a device array, this waits."""
    if isinstance(values, DeviceArray):
        layout.require_listable(values._view.size, what)
        values = np.asarray(values)
    if isinstance(values, np.ndarray):
        layout.require_listable(values.size, what)
        values = host_data.host_array(values, what).tolist()
    entries = layout.listed(values, what) if np.iterable(values) else [values]
    return [layout.integer(value, f"{what}: each entry") for value in entries]


def choice(value: object, options: tuple[str, ...], what: str) -> None:
    """Refuse a value that is not one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, options))}, got {value!r}")
