"""Python's operators, for arrays and for the values that `gh.fuse` traces."""

import sys
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, Self, TypeVar

import numpy as np

from gpuhal.arrays import copies, updates
from gpuhal.dispatch import aliases
from gpuhal.dispatch.registry import FUNCTIONS, ufunc_of
from gpuhal.runtime import dtypes
from gpuhal.runtime.block import WATCHED
from gpuhal.runtime.view import DeviceArray

_Self = TypeVar("_Self")


def overrides_ufuncs(value: object) -> bool:
    """Say whether a value is of another library that handles ufuncs itself, or opts out of them."""
    override = getattr(type(value), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return not isinstance(value, DeviceArray) and override is not np.ndarray.__array_ufunc__


def _understood(other: object, op: str, x: object) -> bool:
    """Any other type gets its reflected method, and for `==` is simply unequal."""
    if isinstance(other, (int, float, complex, Operators)):
        return True
    if isinstance(other, (list, tuple)):
        if op == "multiply":
            aliases.warn_if_count(x)
        return True
    if isinstance(other, np.matrix):
        raise TypeError("an np.matrix has operators of its own; convert it with np.asarray first")
    if overrides_ufuncs(other) or isinstance(other, str | bytes):
        return False
    return isinstance(other, np.ndarray | np.generic | Number | Sequence) or (
        hasattr(other, "__array__") and getattr(other, "__array_priority__", 0) <= 0
    )


def compared_with_no_number(name: str, x: Any, other: object) -> Any:
    """Return `x == other` or `x != other` for None or text, which no element equals."""
    if name not in ("equal", "not_equal") or not isinstance(other, str | bytes | None):
        return NotImplemented
    return (
        FUNCTIONS["logical_and"](x, False) if name == "equal" else FUNCTIONS["logical_or"](x, True)
    )


def _binary(name: str) -> Callable[[_Self, Any], _Self]:
    def forward(self: Any, other: Any, /) -> Any:
        if type(other) is type(self) or type(other) is float or _understood(other, name, self):
            return FUNCTIONS[name](self, other)
        return compared_with_no_number(name, self, other)

    return forward


def _reflected(name: str) -> Callable[[_Self, Any], _Self]:
    def reflected(self: Any, other: Any, /) -> Any:
        return FUNCTIONS[name](other, self) if _understood(other, name, self) else NotImplemented

    return reflected


def _unary(name: str) -> Callable[[_Self], _Self]:
    def unary(self: Any, /) -> Any:
        return FUNCTIONS[name](self)

    return unary


def _in_place(name: str) -> Callable[[_Self, Any], _Self]:
    def in_place(self: Any, other: Any, /) -> Any:
        if type(other) is not type(self) and not _understood(other, name, self):
            # With NotImplemented, Python would bind the name to the other type's result.
            raise TypeError(f"{name}: cannot update an Array in place by a {type(other).__name__}")
        is_traced = not isinstance(self, DeviceArray)
        if not is_traced and (WATCHED or copies.MISTAKABLE or not self._view.shape):
            return updates.update(name, self, other, sys._getframe(1))
        ufunc_of(name).into(self, self, other)
        return self

    return in_place


class Operators:
    """Each operator calls the Array API function of its meaning."""

    __slots__ = ()

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("abs"), _unary("bitwise_invert")

    def __divmod__(self, other: Any, /) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> tuple[Self, Self]:
        return other // self, other % self


class InPlaceOperators(Operators):
    """These write into the left operand, casting by the rule `same_kind`."""

    __slots__ = ()

    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__, __ipow__ = _in_place("bitwise_xor"), _in_place("pow")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")

    def __imatmul__(self: Any, other: Any, /) -> Any:
        product = FUNCTIONS["matmul"](self, other)
        if product.shape != self.shape:
            raise ValueError(f"@=: the product has shape {product.shape}, not {self.shape}")
        dtypes.require_same_kind(product.dtype, self.dtype, "@=: the product")
        self[...] = product
        return self
