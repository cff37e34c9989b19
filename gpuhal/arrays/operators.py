"""Python's operators, for arrays and for the values that `gh.fuse` traces."""

from collections.abc import Callable
from typing import Any, Self

from gpuhal.registry import FUNCTIONS


def _understood(other: object) -> bool:
    """A type that opts out of ufuncs, or outranks NumPy's arrays, gets its reflected method."""
    if isinstance(other, int | float | complex | list | tuple | Operators):
        return True
    return (
        hasattr(other, "__array__")
        and getattr(type(other), "__array_ufunc__", ...) is not None
        and getattr(other, "__array_priority__", 0) <= 0
        and not hasattr(other, "__dask_graph__")
    )


def _binary(name: str) -> Callable[[Any, Any], Any]:
    def forward(self: Any, other: Any, /) -> Any:
        if type(other) is type(self) or _understood(other):
            return FUNCTIONS[name](self, other)
        return NotImplemented

    return forward


def _reflected(name: str) -> Callable[[Any, Any], Any]:
    def reflected(self: Any, other: Any, /) -> Any:
        return FUNCTIONS[name](other, self) if _understood(other) else NotImplemented

    return reflected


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
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Self:
        return FUNCTIONS["negative"](self)

    def __pos__(self) -> Self:
        return FUNCTIONS["positive"](self)

    def __abs__(self) -> Self:
        return FUNCTIONS["abs"](self)

    def __invert__(self) -> Self:
        return FUNCTIONS["bitwise_invert"](self)
