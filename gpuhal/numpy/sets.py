"""Arrays as sets. The size of a set depends on the data, so most of these wait for the device."""

from math import prod
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.results import dtype_of, extremes
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.sorting import sets
from gpuhal.runtime import dtypes, layout

_LEAST_TABULATED = 1 << 16  # elements, from which a table is worth the wait for its range
_TABLE_BYTES_AN_ELEMENT = 6
_MOST_COMPARED = 16  # members, with which comparing with each beats a search

unique_all = as_numpy(sets.unique_all, "unique_all")
unique_counts = as_numpy(sets.unique_counts, "unique_counts")
unique_inverse = as_numpy(sets.unique_inverse, "unique_inverse")
unique_values = as_numpy(sets.unique_values, "unique_values")


def _unique_elements(x: Array, *, traced: bool, counted: bool, equal_nan: bool) -> list[Any]:
    """Return the values, first indices, inverse and counts, with None for those not needed."""
    parts: list[Any]
    if traced:
        parts = list(gh.unique_all(x))
    elif counted:
        values, counts = gh.unique_counts(x)
        parts = [values, None, None, counts]
    else:
        parts = [gh.unique_values(x), None, None, None]
    nans = int(gh.isnan(parts[0]).sum()) if equal_nan and dtypes.is_inexact(x.dtype) else 0
    if nans > 1:  # the Array API lists each NaN, at the end, and NumPy lists only one
        kept = parts[0].size - nans + 1
        values, indices, inverse, counts = parts
        parts[0] = values[:kept]
        if traced:
            parts[1:3] = indices[:kept], gh.minimum(inverse, kept - 1)
        if traced or counted:
            counts[kept - 1] = nans
            parts[3] = counts[:kept]
    return parts


def _row_keys(rows: Array) -> Array:
    """Return integers that order as the rows of a matrix do. A row with a NaN equals no other.

    Each round merges pairs of columns, so that a wide matrix needs only a few sorts.
    """
    if not rows.size:
        return gh.zeros(len(rows), "int64", rows.device)
    values, _, keys, _ = _unique_elements(rows, traced=True, counted=False, equal_nan=True)
    bound = values.size
    if dtypes.is_inexact(rows.dtype) and gh.isnan(values[-1]):
        own = gh.isnan(rows).any(1) * gh.arange(1, len(rows) + 1, device=rows.device)
        keys, bound = gh.concat([keys, own[:, None]], axis=1), max(bound, len(rows) + 1)
    while keys.shape[1] > 1:
        if bound**2 >= 2**63:
            values, keys = gh.unique_inverse(keys)
            bound = values.size
        if bound**2 >= 2**63:
            raise ValueError(f"unique: with an axis, {bound} distinct elements are too many")
        merged = keys[:, ::2] * bound
        merged[:, : keys.shape[1] // 2] += keys[:, 1::2]
        keys, bound = merged, bound**2
    found: Array = keys[:, 0]
    return found


@as_numpy
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The values are sorted, even where `sorted=False` allows any order.

    >>> gh.numpy.unique([[1, 2], [0, 5], [1, 2]], axis=0).tolist()
    [[0, 5], [1, 2]]
    """
    x = on_common_device("unique", ar)
    along = None if axis is None else layout.checked_axis(axis, x.ndim, "unique: axis")
    if along is None or x.ndim == 1:
        traced = return_index or return_inverse
        parts = _unique_elements(x, traced=traced, counted=return_counts, equal_nan=equal_nan)
    else:
        slices = gh.moveaxis(x, along, 0)
        parts = list(gh.unique_all(_row_keys(slices.reshape(len(slices), prod(slices.shape[1:])))))
        parts[0] = gh.take(x, parts[1], axis=along)
    wanted = True, return_index, return_inverse, return_counts
    chosen = [part for part, asked in zip(parts, wanted, strict=True) if asked]
    return tuple(chosen) if len(chosen) > 1 else chosen[0]


def _unrounded(value: Any, other: Any) -> Any:
    """Give a Python number a dtype of its own, if the other operand's would round it."""
    if type(value) not in dtypes.PYTHON_SCALARS or not dtypes.is_inexact(dtype := dtype_of(other)):
        return value
    with np.errstate(all="ignore"):
        exact = np.result_type(dtype, value).type(value).item() == value
    return value if exact else np.asarray(value + 0.0)


def _looked_up(x: Array, members: Array) -> Array | None:
    """Find integers in a table of the members, unless their range makes that too large."""
    least, most = extremes(members).tolist()
    if most - least > _TABLE_BYTES_AN_ELEMENT * (x.size + members.size):
        return None
    beyond = most - least + 1
    table = gh.zeros(beyond + 1, bool, x.device)
    gh.ops.scatter(table, members.astype("int64", copy=False) - least, True, deterministic=False)
    # A difference that wraps is beyond the table too.
    places = gh.minimum((x.astype("int64", copy=False) - least).view("uint64"), beyond)
    return gh.ops.gather(table, places.view("int64"))


@as_numpy
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Many integers are looked up in a table, which waits for its range, unless `kind="sort"`."""
    if kind is not None:
        operands.choice(kind, ("sort", "table"), "isin: kind")
    pair = _unrounded(element, test_elements), _unrounded(test_elements, element)
    if kind == "table" and any(dtypes.is_inexact(dtype_of(each)) for each in pair):
        raise ValueError("isin: kind='table' needs integers or bools")
    if any(type(each) in dtypes.PYTHON_SCALARS for each in pair):
        return gh.isin(*pair, invert=invert)
    x, members = all_on_common_device("isin", *pair)
    found = None
    if x.size >= _LEAST_TABULATED and 0 < members.size <= _MOST_COMPARED:
        for member in gh.unstack(members.reshape(-1)):
            found = x == member if found is None else found | (x == member)
    elif kind != "sort" and members.size and x.size + members.size >= _LEAST_TABULATED:
        fit = all(each.dtype.kind in "iu" and each.dtype != np.uint64 for each in (x, members))
        found = _looked_up(x, members) if fit else None
    if found is None:
        return gh.isin(x, members, invert=invert)
    return ~found if invert else found


def _flat(op: str, ar1: Any, ar2: Any) -> list[Array]:
    return [x.reshape(-1) for x in all_on_common_device(op, ar1, ar2)]


@as_numpy
def union1d(ar1: Any, ar2: Any) -> Array:
    found: Array = unique(gh.concat(_flat("union1d", ar1, ar2)))
    return found


@as_numpy
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    x, y = _flat("intersect1d", ar1, ar2)
    if not return_indices:
        both = gh.sort(gh.concat([x, y] if assume_unique else [unique(x), unique(y)]))
        return both[:-1][both[:-1] == both[1:]]
    if not assume_unique:
        (x, x_origins), (y, y_origins) = unique(x, True), unique(y, True)
    both = gh.concat([x, y])
    order = gh.argsort(both)  # stable, so of two equal elements the first is from x
    both = both[order]
    twice = both[:-1] == both[1:]
    in_x, in_y = order[:-1][twice], order[1:][twice] - x.size
    if not assume_unique:
        in_x, in_y = x_origins[in_x], y_origins[in_y]
    return both[:-1][twice], in_x, in_y


@as_numpy
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    x, y = _flat("setdiff1d", ar1, ar2)
    x = x if assume_unique else unique(x)
    return x[isin(x, y, invert=True)]


@as_numpy
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    pair = _flat("setxor1d", ar1, ar2)
    values, counts = gh.unique_counts(gh.concat(pair if assume_unique else [*map(unique, pair)]))
    return values[counts == 1]
