"""What a fused function gets in place of its arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import prod
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays.array import Array
from gpuhal.arrays.operators import InPlaceOperators
from gpuhal.arrays.ufunc import ASTYPE, Ufunc
from gpuhal.dispatch import operands
from gpuhal.dispatch.numpy_calls import normalised
from gpuhal.dispatch.operands import Traced
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.expressions.rows import Row
from gpuhal.runtime import dtypes, selection
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, HostArray
from gpuhal.runtime.view import Shape
from gpuhal.transforms.fusion.trace import Node, Trace

_ONLY_ELEMENTWISE = "only elementwise functions can be fused. Do that outside the fused function"


@cache
def _part_setter(name: str) -> Ufunc:
    """Return the op that gives a complex number another `real` or `imag` part."""

    def on_host(x: HostArray, part: HostArray) -> HostArray:
        made = np.array(x)
        setattr(made, name, part)
        return made

    return Ufunc(Row(name, "T x, R part", f"x.{name[:2]} = part; x", on_host), listed=False)


def _refused(what: str, advice: str = _ONLY_ELEMENTWISE) -> TypeError:
    return TypeError(f"fuse: cannot {what}; {advice}")


class _NoSuchMethodError(AttributeError, TypeError):
    """A TypeError, like every refusal to fuse, and an AttributeError, so that `hasattr` works."""


class Tracer(Traced, InPlaceOperators):
    """An array with a shape and a dtype, whose elements are not computed yet."""

    __slots__ = ("_node", "_trace")

    def __init__(self, trace: Trace, node: Node) -> None:
        self._trace = trace
        self._node = node

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def dtype(self) -> DType:
        return self._node.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def device(self) -> Device:
        return self._trace.context.device if self._trace.context else selection.device()

    @property
    def real(self) -> Any:
        return self._part("real") if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Any:
        return self._part("imag") if self.dtype.kind == "c" else FUNCTIONS["imag"](self)

    def _part(self, name: str) -> Any:
        """Return the real or imaginary part. `store` makes it act as a view of the whole."""
        part = FUNCTIONS[name](self)
        self._trace.parts.append((self, name, part))
        return part

    def conj(self) -> Any:
        return self.copy() if self.dtype.kind == "b" else FUNCTIONS["conj"](self)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return FUNCTIONS["clip"](self, min, max)

    def round(self, decimals: int = 0) -> Any:
        if decimals and self.dtype.kind == "c":
            raise _refused("round complex numbers to decimal places", "round each part")
        return FUNCTIONS["numpy.round"](self, decimals)

    def copy(self) -> Any:
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Any:
        kind = dtypes.supported(dtype, "astype")
        return self if kind is self.dtype and not copy else ASTYPE(self, dtype=kind)

    def _record(
        self, ufunc: Ufunc, given: Any, out: Any, dtype: DType | None, casts: bool
    ) -> Tracer:
        trace = self._trace
        taken: list[Any] = []
        for value in given:
            if type(value) is Tracer and value._trace is trace and trace.open:
                taken.append(value._node)
            elif type(value) in PYTHON_SCALARS:
                taken.append(value)
            else:
                taken.append(operand(trace, value, ufunc.labels[len(taken)]))
        if out is None:
            return Tracer(trace, trace.apply(ufunc, taken, dtype))
        target = writable(trace, out, ufunc.name)
        return store(out, trace.apply(ufunc, taken, dtype, target if casts else None), ufunc.name)

    def _with_trailing_axes(self, count: int) -> Tracer:
        if self._node.ufunc:
            raise _refused("use a computed condition with leading=True", "pass it as an argument")
        array = self._trace.arrays[node_of(self._trace, self, "select").place]
        return Tracer(self._trace, self._trace.read(array[(..., *[None] * count)]))

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d Array has no length")
        return self.shape[0]

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return Array.__array_namespace__(self, api_version=api_version)  # type: ignore[arg-type]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            raise _refused(
                f"trace np.{ufunc.__name__}{'' if method == '__call__' else '.' + method}"
            )
        return FUNCTIONS["numpy.ufunc"](ufunc, method, inputs, keywords)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func not in _NUMPY_FUNCTIONS:
            raise _refused(f"trace np.{func.__name__}")
        required, optional = normalised(func, args, kwargs)
        return _NUMPY_FUNCTIONS[func](*required, **optional)

    def __bool__(self) -> NoReturn:
        raise _refused(
            "branch on an array, with `if`, `and`, `or` or `not`",
            "choose with gh.where, and combine conditions with &, | and ~",
        )

    def _no_value(self, *_: object, **__: object) -> NoReturn:
        node_of(self._trace, self, "fuse")
        raise _refused("read a traced array's elements, as reductions and conversions do")

    def _no_index(self, *_: object) -> NoReturn:
        raise _refused("index or iterate over a traced array")

    __array__ = __int__ = __float__ = __complex__ = __index__ = __reduce_ex__ = _no_value
    __getitem__ = __setitem__ = __iter__ = _no_index

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Array, name):
            raise AttributeError(f"a traced array has no attribute {name!r}")
        raise _NoSuchMethodError(*_refused(f"trace Array.{name}").args)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return FUNCTIONS["clip"](a, min if a_min is None else a_min, max if a_max is None else a_max)


_NUMPY_FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.around: Tracer.round,
    np.astype: Tracer.astype,
    np.clip: _clip,
    np.imag: attrgetter("imag"),
    np.real: attrgetter("real"),
    np.round: Tracer.round,
    np.where: lambda *given: FUNCTIONS["where"](*given),
}


def node_of(trace: Trace, tracer: Tracer, what: str) -> Node:
    """Return a tracer's node, unless it belongs to another call."""
    if tracer._trace is not trace or not trace.open:
        raise TypeError(
            f"{what}: this array was traced by gh.fuse, and has leaked out of that call; return "
            "it from the fused function instead"
        )
    return tracer._node


def operand(trace: Trace, value: Any, what: str) -> Node | np.generic:
    """Return the node of a tracer, an array or host data, or a host scalar as NumPy's."""
    if isinstance(value, Tracer):
        return node_of(trace, value, what)
    if isinstance(value, Array):
        return trace.read(value)
    host: Any = operands.source(value, what)
    return trace.read(trace.upload(host, what)) if host.shape else host[()]


def writable(trace: Trace, out: Any, what: str) -> Node:
    """Return the node of an `out`, refusing anything but an intermediate value."""
    whole = next((each for each, _, part in trace.parts if part is out), out)
    if not isinstance(out, Tracer) or not node_of(trace, whole, what).ufunc:
        raise _refused(
            f"let {what} write to an argument or an outside array",
            "return the new value, and call the fused function with out=",
        )
    return out._node


def store(out: Tracer, node: Node, what: str) -> Tracer:
    """Give a tracer a new value, and update its complex whole and parts to agree."""
    operands.require_exactly(node.shape, node.dtype, out, what)
    out._node, changed, trace = node, out, out._trace
    for whole, name, part in trace.parts:
        if part is out:
            whole._node, changed = trace.apply(_part_setter(name), [whole._node, node]), whole
    for whole, name, part in trace.parts:
        if whole is changed and part is not out:
            part._node = FUNCTIONS[name](whole)._node
    return out
