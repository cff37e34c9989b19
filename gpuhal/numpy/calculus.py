"""NumPy's differences, derivatives and integrals of samples, and `unwrap`."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.scalars import SCALARS
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, layout


def _slice(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return x[*[slice(None)] * axis, start:stop]


@as_numpy
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    x = on_common_device("ediff1d", ary, to_end, to_begin).reshape(-1)

    def edge(value: Any, name: str) -> list[Array]:
        if value is None:
            return []
        given = on_common_device("ediff1d", value, x)
        dtypes.require_same_kind(given.dtype, x.dtype, f"ediff1d: {name}")
        return [given.reshape(-1).astype(x.dtype, copy=False)]

    parts = [*edge(to_begin, "to_begin"), x[1:] - x[:-1], *edge(to_end, "to_end")]
    return gh.concat(parts) if len(parts) > 1 else parts[0]


@as_numpy
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    x = on_common_device("gradient", f, *varargs)
    axes = layout.axes_or_all(axis, x.ndim, "gradient: axis")
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2, got {edge_order}")
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: got {len(spacings)} spacings for {len(axes)} axes")
    x = x.astype("float64") if x.dtype.kind in "iu" else x
    found = [_derivative(x, *each, edge_order) for each in zip(axes, spacings, strict=True)]
    return found[0] if len(found) == 1 else tuple(found)


def _derivative(x: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    """Each value is the slope of the parabola through three neighbours, or of a line at an edge."""
    if x.shape[axis] <= edge_order:
        raise ValueError(
            f"gradient: axis {axis} of {x.shape} needs at least {edge_order + 1} elements"
        )
    steps = _steps(x, axis, spacing) if np.ndim(spacing) else None

    def step(start: int, stop: int | None) -> Any:
        return spacing if steps is None else _slice(steps, axis, start, stop)

    def slope(start: int, stop: int | None) -> Any:
        """Return the slopes of the intervals in this slice of them."""
        left = _slice(_slice(x, axis, None, -1), axis, start, stop)
        right = _slice(_slice(x, axis, 1, None), axis, start, stop)
        return (right - left) / step(start, stop)

    found = gh.empty_like(x)
    inner, first, last = (_slice(found, axis, *ends) for ends in ((1, -1), (0, 1), (-1, None)))

    def central() -> Any:
        return (_slice(x, axis, 2, None) - _slice(x, axis, None, -2)) / (2.0 * step(0, 1))

    if steps is None:
        inner[...] = central()
    else:
        # As in NumPy, even steps leave out the middle value, which may be NaN.
        even, before, after = gh.all(steps == step(0, 1)), step(0, -1), step(1, None)
        inner[...] = gh.where(
            even, central(), (slope(0, -1) * after + slope(1, None) * before) / (before + after)
        )
    for edge, own, next_in in (first, (0, 1), (1, 2)), (last, (-1, None), (-2, -1)):
        value = slope(*own)
        if edge_order == 2:
            value = value + (value - slope(*next_in)) * (step(*own) / (step(*own) + step(*next_in)))
        edge[...] = value
    return found


def _steps(x: Array, axis: int, coordinates: Any) -> Array:
    """Return the distances between coordinates, shaped to broadcast along an axis of `x`."""
    given = on_common_device("gradient", coordinates, x)
    if given.shape != (x.shape[axis],):
        raise ValueError(
            f"gradient: coordinates of shape {given.shape} do not fit axis {axis} of {x.shape}"
        )
    steps = gh.diff(given.astype("float64") if given.dtype.kind in "iu" else given)
    return steps.reshape(layout.with_extent((1,) * x.ndim, axis, steps.size))


@as_numpy
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    values = on_common_device("trapezoid", y, x, dx)
    along = layout.checked_axis(axis, values.ndim, "trapezoid: axis")
    if x is None:
        steps = dx if isinstance(dx, SCALARS) else on_common_device("trapezoid", dx, values)
    elif (points := on_common_device("trapezoid", x, values)).ndim == 1:
        steps = gh.diff(points)[:, *[None] * (values.ndim - 1 - along)]
    else:
        steps = gh.diff(points, axis=axis)
    areas: Array = steps * (_slice(values, along, 1, None) + _slice(values, along, None, -1)) / 2.0
    return areas.sum(axis)


@as_numpy
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Array:
    x = on_common_device("unwrap", p)
    along = layout.checked_axis(axis, x.ndim, "unwrap: axis")
    kind = gh.result_type(x.dtype, period)
    whole = kind.kind in "iu"
    half = period // 2 if whole else period / 2
    steps = gh.diff(x, axis=along)
    wrapped = (steps + half) % period - half
    if not whole or period % 2 == 0:  # a step of just half the period keeps its sign
        wrapped = gh.where((wrapped == -half) & (steps > 0), half, wrapped)
    small = abs(steps) < (period / 2 if discont is None else discont)
    corrections = gh.where(small, 0, wrapped - steps)
    del steps, wrapped, small  # so that they are fused, and never stored
    found = x.astype(kind)
    later = _slice(found, along, 1, None)
    later[...] = later + gh.cumulative_sum(corrections, axis=along)
    return found
