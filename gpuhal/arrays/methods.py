"""The methods of NumPy's arrays that are other names for the namespace's functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import orders
from gpuhal.arrays.attributes import Attributes
from gpuhal.dispatch.op import methods_as_ops
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.runtime import dtypes

Axes = int | Sequence[int] | None


def _one_correction(name: str, ddof: float, correction: float | None) -> float:
    if correction is not None and ddof:
        raise ValueError(f"{name}: give correction or ddof, which mean the same, and not both")
    return ddof if correction is None else correction


@methods_as_ops
class Methods(Attributes):
    """A base of `Array`. Arguments are NumPy's, and `out` has exactly the result's dtype."""

    __slots__ = ()

    if TYPE_CHECKING:

        def reshape(self, *shape: Any) -> Self: ...
        def astype(
            self, dtype: DTypeLike, *, copy: bool = True, order: str | None = None
        ) -> Self: ...
        def __getitem__(self, key: Any) -> Self: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...

    def _call(self, name: str, /, *arguments: object, **keywords: object) -> Self:
        found: Self = FUNCTIONS[name](self, *arguments, **keywords)
        return found

    def _along(self, axis: int | None) -> tuple[Self, int]:
        """Return the array and the axis to work along. With no axis, the array is flattened."""
        return (self.reshape(-1), 0) if axis is None else (self, axis)

    def _axis(self, axis: Axes) -> Axes:
        """NumPy lets a reduction name the first or last axis of a 0-d array."""
        return None if type(axis) is int and axis in (0, -1) and not self.ndim else axis

    def _reduced(
        self,
        name: str,
        axis: Axes,
        out: Self | None,
        keepdims: bool,
        initial: Any,
        where: Any,
        **dtype: object,
    ) -> Self:
        axis = self._axis(axis)
        if initial is None and where is True:
            return self._call(name, axis=axis, out=out, keepdims=keepdims, **dtype)
        return self._call("numpy.reduce", name, axis, out, keepdims, initial, where, **dtype)

    def _averaged(
        self,
        name: str,
        dtype: DTypeLike | None,
        out: Self | None,
        where: Any,
        mean: Any,
        **keywords: object,
    ) -> Self:
        """Call `mean`, `var` or `std`. As in NumPy, `dtype` may widen the arithmetic too."""
        if dtype is not None and not dtypes.is_inexact(
            dtypes.parsed(dtype)
        ):  # NumPy would truncate at every step
            raise TypeError(
                f"{name}: dtype must be a float or complex dtype, got {dtypes.parsed(dtype)}"
            )
        if where is not True or mean is not None:
            return self._call("numpy.moment", name, dtype, out, where, mean, **keywords)
        if dtype is None:
            return self._call(name, out=out, **keywords)
        wide = self.astype(np.result_type(self.dtype, dtype), copy=False)
        found = wide._call(name, **keywords).astype(dtype, copy=False)
        return found if out is None else found._call("snapshot", out=out)

    def copy(self, order: str | None = "C") -> Self:
        """Return a copy, which is C-contiguous unless `order` says otherwise."""
        return self.astype(
            self.dtype, order=None if order == "C" else orders.checked(order, "CFAK", "copy")
        )

    def fill(self, value: Any) -> None:
        """Set every element."""
        self[...] = value

    def _in_reading_order(self, order: str | None, op: str) -> Self:
        axes = orders.slowest_first(self._view, orders.checked(order, "CFAK", op))
        return self if axes == sorted(axes) else self.transpose(axes)

    def ravel(self, order: str | None = "C") -> Self:
        """Return the elements in `order`, as a view only if they are contiguous in it."""
        x = self if order == "C" else self._in_reading_order(order, "ravel")
        return x.reshape(-1) if x._view.contiguous else x.flatten()

    def flatten(self, order: str | None = "C") -> Self:
        """Return a copy of the elements in `order`."""
        x = self if order == "C" else self._in_reading_order(order, "flatten")
        return x.copy().reshape(-1)._as_owner()

    def transpose(self, *axes: Any) -> Self:
        """Return a view with the axes in this order, or else reversed."""
        order = axes[0] if len(axes) == 1 and (axes[0] is None or np.iterable(axes[0])) else axes
        reverse = order is None or not axes
        return self._call("permute_dims", range(self.ndim)[::-1] if reverse else order)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        """Return a view with two axes swapped."""
        if axis1 in (axis2, axis2 + self.ndim, axis2 - self.ndim):
            return self._call("moveaxis", axis1, axis2)
        return self._call("moveaxis", (axis1, axis2), (axis2, axis1))

    def squeeze(self, axis: Axes = None) -> Self:
        """See `gh.squeeze`."""
        return self._call("squeeze", axis)

    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """See `gh.sum`. It starts from `initial`, and takes the elements that `where` chooses."""
        return self._reduced("sum", axis, out, keepdims, initial, where, dtype=dtype)

    def prod(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """See `gh.prod`. It starts from `initial`, and takes the elements that `where` chooses."""
        return self._reduced("prod", axis, out, keepdims, initial, where, dtype=dtype)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """See `gh.mean`. It takes the elements that `where` chooses."""
        return self._averaged("mean", dtype, out, where, None, axis=axis, keepdims=keepdims)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: float | None = None,
    ) -> Self:
        """See `gh.var`, whose `correction` is `ddof`. A known `mean` broadcasts to the array."""
        fewer = _one_correction("var", ddof, correction)
        return self._averaged(
            "var", dtype, out, where, mean, axis=axis, correction=fewer, keepdims=keepdims
        )

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: float | None = None,
    ) -> Self:
        """See `gh.std`, whose `correction` is `ddof`. A known `mean` broadcasts to the array."""
        fewer = _one_correction("std", ddof, correction)
        return self._averaged(
            "std", dtype, out, where, mean, axis=axis, correction=fewer, keepdims=keepdims
        )

    def min(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """See `gh.min`. `initial` counts as one more element, and `where` needs it."""
        return self._reduced("min", axis, out, keepdims, initial, where)

    def max(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Self:
        """See `gh.max`. `initial` counts as one more element, and `where` needs it."""
        return self._reduced("max", axis, out, keepdims, initial, where)

    def all(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """See `gh.all`. It takes the elements that `where` chooses."""
        return self._reduced("all", axis, out, keepdims, None, where)

    def any(
        self,
        axis: Axes = None,
        out: Self | None = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Self:
        """See `gh.any`. It takes the elements that `where` chooses."""
        return self._reduced("any", axis, out, keepdims, None, where)

    def argmin(
        self, axis: int | None = None, out: Self | None = None, *, keepdims: bool = False
    ) -> Self:
        """See `gh.argmin`."""
        return self._call("argmin", axis=self._axis(axis), out=out, keepdims=keepdims)

    def argmax(
        self, axis: int | None = None, out: Self | None = None, *, keepdims: bool = False
    ) -> Self:
        """See `gh.argmax`."""
        return self._call("argmax", axis=self._axis(axis), out=out, keepdims=keepdims)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Self | None = None
    ) -> Self:
        """See `gh.cumulative_sum`. With no axis, the array is flattened."""
        x, axis = self._along(axis)
        return x._call("cumulative_sum", axis=axis, dtype=dtype, out=out)

    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike | None = None, out: Self | None = None
    ) -> Self:
        """See `gh.cumulative_prod`. With no axis, the array is flattened."""
        x, axis = self._along(axis)
        return x._call("cumulative_prod", axis=axis, dtype=dtype, out=out)

    def sort(
        self, axis: int = -1, kind: Any = None, *, stable: bool | None = None, order: None = None
    ) -> None:
        """Sort in place. The sort is stable whatever is asked for."""
        check_sort_options(kind, order, stable)
        self[...] = self._call("sort", axis=axis)

    def argsort(
        self,
        axis: int | None = -1,
        kind: Any = None,
        *,
        stable: bool | None = None,
        order: None = None,
    ) -> Self:
        """See `gh.argsort`. The sort is stable whatever is asked for."""
        check_sort_options(kind, order, stable)
        x, axis = self._along(axis if self.ndim else None)
        return x._call("argsort", axis=axis)

    def searchsorted(
        self, v: Any, side: Literal["left", "right"] = "left", sorter: Any = None
    ) -> Self:
        """See `gh.searchsorted`. As in NumPy, a Python number is not rounded to this dtype."""
        return self._call("numpy.searchsorted", v, side, sorter)

    def nonzero(self) -> tuple[Self, ...]:
        """See `gh.nonzero`."""
        return tuple(FUNCTIONS["nonzero"](self))

    def take(
        self, indices: Any, axis: int | None = None, out: Self | None = None, mode: str = "raise"
    ) -> Self:
        """See `numpy.take`. With no axis, the array is flattened."""
        if mode != "raise":
            return self._call("numpy.take", indices, axis, out, mode)
        x, axis = self._along(axis)
        return x._call("gather", indices, axis=axis, out=out)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        """See `gh.repeat`."""
        return self._call("repeat", repeats, axis=axis)

    def clip(
        self,
        min: Any = None,
        max: Any = None,
        out: Self | None = None,
        *,
        dtype: DTypeLike | None = None,
        where: Any = True,
    ) -> Self:
        """Return the elements limited to a range, in the dtype that all three promote to."""
        if dtype is not None or where is not True:
            return self._call("numpy.clip", min, max, out, dtype=dtype, where=where)
        return self._call("clip", min, max, out=out)

    def round(self, decimals: int = 0, out: Self | None = None) -> Self:
        """Round to some decimal places, halves to even."""
        return self._call("numpy.round", decimals, out)

    def conj(self) -> Self:
        """See `gh.conj`, but bools stay bools."""
        return self.copy() if self.dtype.kind == "b" else self._call("conj")

    conjugate = conj

    def dot(self, b: Any, out: Self | None = None) -> Self:
        """Return `np.dot(self, b)`."""
        return self._call("numpy.dot", b, out)


def check_sort_options(kind: Any, order: Any, stable: bool | None) -> None:
    """Have NumPy refuse a `kind` that it lacks, or an `order`, which names a structure's fields."""
    if kind is not None or order is not None:
        np.sort((), kind=kind, order=order, stable=stable)
