"""The public functions of attention, which check their arguments."""

from math import isfinite, prod
from typing import NamedTuple

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise
from gpuhal.ops.network.arguments import floats
from gpuhal.ops.network.attention import host, native
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, DType
from gpuhal.runtime.view import Shape, View, allocate

_FLOATS = dtypes.of_kinds("f")
_ATTENTION = register(Implementation("attention", native.forward, host.forward, _FLOATS))
_GRAD = register(Implementation("attention_grad", native.gradient, host.gradient, _FLOATS))


class AttentionGradients(NamedTuple):
    """What `attention_grad` returns."""

    dq: Array
    dk: Array
    dv: Array


class _Problem(NamedTuple):
    q: View
    k: View
    v: View
    mask: View | None
    leading: Shape
    """The result's axes before the last two."""
    key_heads: int
    scale: float

    @property
    def shape(self) -> Shape:
        """The result's."""
        return *self.leading, self.q.shape[-2], self.v.shape[-1]

    def by_key_head(self, x: View, last: Shape | None = None) -> View:
        """Broadcast an operand, and give it the axes that `native` takes."""
        *batch, heads = self.leading or (1,)
        each, last = heads // self.key_heads, last or x.shape[-2:]
        own = x.shape[-3] if len(x.shape) > 2 else 1
        *outer, step, down, across = layout.broadcast_strides(x, (*batch, own, *last))
        steps = (0, 0) if own == 1 else (each * step, step) if own == heads else (step, 0)
        return x.arranged((*batch, self.key_heads, each, *last), (*outer, *steps, down, across))

    def inputs(self) -> list[View | None]:
        """Return q, k, v and the mask as `native` takes them."""
        mask = self.mask and self.by_key_head(self.mask, (self.q.shape[-2], self.k.shape[-2]))
        return [*map(self.by_key_head, (self.q, self.k, self.v)), mask]


@op
def attention(
    q: Readable,
    k: Readable,
    v: Readable,
    *,
    mask: Readable | None = None,
    causal: bool = False,
    scale: float | None = None,
    out: Array | None = None,
) -> Array:
    """Return `softmax(q @ k.mT * scale + mask) @ v`, without storing the matrix of scores.

    Each operand is (..., heads, length, width), and the leading axes broadcast. `k` and `v` may
    have fewer heads, each of which then serves a run of the heads of `q`. They are cast to the
    dtype of `q`, and may be slices of a cache. `scale` is `width ** -0.5` by default.

    `mask` broadcasts to (..., heads, queries, keys). A bool one is true where a query sees a key,
    and a float one is added. With `causal`, the last query sees every key, and each earlier one
    a key less. A hidden key has no effect, even if it is NaN. A query that sees none gives zeros.

    >>> q, k, v = [[0.0], [0.0]], [[1], [2]], [[10], [20]]
    >>> ops.attention(q, k, v, causal=True).numpy()
    array([[10.],
           [15.]])
    """
    context = operands.context_for("attention", q, k, v, mask, out)
    problem = _checked(_ATTENTION, context, q, k, v, mask, scale)
    dtype = problem.q.dtype
    y = operands.output(out, context, problem.shape, dtype, "attention")
    if not (y.size and problem.k.size):
        elementwise.copy(y, dtype.type(0))
        return result(out, y)
    inputs = problem.inputs()
    dense = _dense_apart(y, inputs)
    options = {"causal": bool(causal), "scale": problem.scale}
    execution.run(_ATTENTION, dtype, (problem.by_key_head(dense),), inputs, **options)
    if dense is not y:
        elementwise.copy(y, dense)
    return result(out, y)


@op
def attention_grad(
    q: Readable,
    k: Readable,
    v: Readable,
    y: Readable,
    dy: Readable,
    *,
    mask: Readable | None = None,
    causal: bool = False,
    scale: float | None = None,
    out: Array | None = None,
) -> AttentionGradients:
    """Return the gradients of `attention` with the same options, given its result `y`.

    Each has its operand's shape and the dtype of `q`. The scores are made again, not stored.
    `out` is for `dq`.

    >>> q, k, v = [[0.0]], [[1], [2]], [[10], [20]]
    >>> dq, dk, dv = ops.attention_grad(q, k, v, ops.attention(q, k, v), [[1]])
    >>> dq.item(), dv.numpy().ravel()
    (2.5, array([0.5, 0.5]))
    """
    context = operands.context_for("attention_grad", q, k, v, y, dy, mask, out)
    problem = _checked(_GRAD, context, q, k, v, mask, scale)
    dtype, of_result = problem.q.dtype, []
    for name, given in ("y", y), ("dy", dy):
        of_result.append(view := _cast(given, context, dtype, f"attention_grad: {name}"))
        if view.shape != problem.shape:
            raise ValueError(
                f"attention_grad: {name} has shape {view.shape}, and attention's result has "
                f"{problem.shape}"
            )
    dq = operands.output(out, context, problem.q.shape, dtype, "attention_grad")
    dk, dv = (allocate(context, x.shape, dtype) for x in (problem.k, problem.v))
    if prod(problem.shape) and dk.size:
        inputs = [*problem.inputs(), *map(problem.by_key_head, of_result)]
        _differentiate(problem, (dq, dk, dv), inputs, bool(causal))
    else:
        for each in dq, dk, dv:
            elementwise.copy(each, dtype.type(0))
    return AttentionGradients(result(out, dq), wrap(dk), wrap(dv))


def _differentiate(
    problem: _Problem, gradients: tuple[View, View, View], inputs: list[View | None], causal: bool
) -> None:
    """Compute gradients of the broadcast operands, and sum each over the axes that repeat it."""
    dq, dtype = gradients[0], problem.q.dtype
    *batch, heads = problem.leading or (1,)
    whole, outputs = [], []
    for each, own in zip(gradients, (heads, problem.key_heads, problem.key_heads), strict=True):
        shape = *batch, own, *each.shape[-2:]
        fits = each.size == prod(shape)
        dense = _dense_apart(each, inputs) if fits else allocate(dq.context, shape, dtype)
        whole.append(dense)
        split = problem.key_heads, own // problem.key_heads
        outputs.append(dense.dense((*batch, *split, *each.shape[-2:])))
    execution.run(_GRAD, dtype, outputs, inputs, causal=causal, scale=problem.scale)
    for each, dense in zip(gradients, whole, strict=True):
        if dense.size != each.size:
            own_shape = (1,) * (len(dense.shape) - len(each.shape)) + each.shape
            repeated = tuple(axis for axis, n in enumerate(own_shape) if n != dense.shape[axis])
            dense = FUNCTIONS["sum"](wrap(dense), axis=repeated)._view
        if dense is not each:
            elementwise.copy(each, elementwise.reshaped(dense, each.shape))


def _dense_apart(y: View, inputs: list[View | None]) -> View:
    """Return an output, or a stand-in if it is strided or overlaps an input."""
    if y.contiguous and not any(x and y.overlaps(x) for x in inputs):
        return y
    return allocate(y.context, y.shape, y.dtype)


def _cast(given: Readable, context: Context, dtype: DType, what: str) -> View:
    return casting.on_device(operands.source_like(given, dtype, what), context, dtype)


def _checked(
    op: Implementation,
    context: Context,
    queries: Readable,
    keys: Readable,
    values: Readable,
    mask: Readable | None,
    scale: float | None,
) -> _Problem:
    name, q = op.name, floats(op, queries, context, "q")
    k = _cast(keys, context, q.dtype, f"{name}: k")
    v = _cast(values, context, q.dtype, f"{name}: v")
    shapes = f"got q {q.shape}, k {k.shape} and v {v.shape}"
    rank = max(len(x.shape) for x in (q, k, v))
    if min(len(x.shape) for x in (q, k, v)) < 2:
        raise ValueError(f"{name}: each operand must be (..., heads, length, width), {shapes}")
    if q.shape[-1] != k.shape[-1] or not q.shape[-1]:
        raise ValueError(f"{name}: q and k must have the same width, of at least 1, {shapes}")
    heads, key_heads, value_heads = (x.shape[-3] if len(x.shape) > 2 else 1 for x in (q, k, v))
    if (key_heads, k.shape[-2]) != (value_heads, v.shape[-2]):
        raise ValueError(f"{name}: k and v must have the same heads and length, {shapes}")
    heads = key_heads if heads == 1 else heads
    if heads % key_heads if key_heads else heads:
        raise ValueError(f"{name}: the heads of k must divide those of q, {shapes}")
    batch = q.shape[:-3]
    if not batch == k.shape[:-3] == v.shape[:-3]:
        batch = layout.broadcast_shape(
            f"{name}, before the heads", q=batch, k=k.shape[:-3], v=v.shape[:-3]
        )
    leading, wide = (*batch, heads) if rank > 2 else (), dtypes.wide(q.dtype)

    given = q.shape[-1] ** -0.5 if scale is None else scale
    factor = float(dtypes.scalar(given, wide, f"{name}: scale").item())
    if not isfinite(factor):
        raise ValueError(f"{name}: scale must be finite, got {scale}")
    view = None
    if mask is not None:
        view = operands.view(mask, context, f"{name}: mask")
        dtypes.require_among((BOOL, *_FLOATS), view.dtype, f"{name}: mask")
        layout.require_broadcast(view.shape, (*leading, q.shape[-2], k.shape[-2]), f"{name}: mask")
        if view.dtype not in (BOOL, q.dtype):
            view = casting.on_device(view.distinct(), context, wide)
    return _Problem(q, k, v, view, leading, key_heads, factor)
