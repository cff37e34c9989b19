"""Softmax, `logsumexp` and cross-entropy: the public functions, which check their arguments."""

from functools import partial

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.ops.network.arguments import floats, shaped
from gpuhal.ops.network.rows import host, native
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import INT64, UINT64, DType
from gpuhal.runtime.view import Shape, View

_define = partial(Implementation, dtypes=dtypes.of_kinds("f"))
_SOFTMAX, _LOG_SOFTMAX = (
    register(_define(name, native.softmax, host.softmax, dense=True))
    for name in ("softmax", "log_softmax")
)
_SOFTMAX_GRAD, _LOG_SOFTMAX_GRAD = (
    register(_define(name, native.softmax_gradient, host.softmax_gradient, dense=True))
    for name in ("softmax_grad", "log_softmax_grad")
)
_CROSS_ENTROPY, _CROSS_ENTROPY_GRAD = (
    register(_define(name, native.cross_entropy, host.cross_entropy, dense=True))
    for name in ("cross_entropy", "cross_entropy_grad")
)
_LOGSUMEXP = register(_define("logsumexp", native.logsumexp, host.logsumexp))
_LOGSUMEXP_GRAD = register(
    _define("logsumexp_grad", native.logsumexp_gradient, host.logsumexp_gradient)
)

_Axes = int | tuple[int, ...] | None


@op
def softmax(x: Readable, *, axis: int = -1, out: Array | None = None) -> Array:
    """Return `exp(x) / sum(exp(x))` along an axis, without overflow.

    An element of `-inf` gives 0. A row that has a NaN or `+inf`, or only `-inf`, is all NaN.

    >>> ops.softmax([1000.0, 1000.0, -np.inf]).numpy()
    array([0.5, 0.5, 0. ])
    """
    return _along_axis(_SOFTMAX, x, None, axis, out)


@op
def softmax_grad(y: Readable, dy: Readable, *, axis: int = -1, out: Array | None = None) -> Array:
    """Return `y * (dy - sum(y * dy))`, the gradient of `y = softmax(x)`.

    >>> ops.softmax_grad([0.5, 0.5], [4, 0]).numpy()
    array([ 1., -1.])
    """
    return _along_axis(_SOFTMAX_GRAD, y, dy, axis, out)


@op
def log_softmax(x: Readable, *, axis: int = -1, out: Array | None = None) -> Array:
    """Return the logarithm of `softmax(x)`, accurately where that underflows.

    >>> ops.log_softmax([0.0, -1000.0]).numpy()
    array([    0., -1000.])
    """
    return _along_axis(_LOG_SOFTMAX, x, None, axis, out)


@op
def log_softmax_grad(
    y: Readable, dy: Readable, *, axis: int = -1, out: Array | None = None
) -> Array:
    """Return `dy - exp(y) * sum(dy)`, the gradient of `y = log_softmax(x)`.

    >>> ops.log_softmax_grad([0.0, -np.inf], [1, 2]).numpy()
    array([-2.,  2.])
    """
    return _along_axis(_LOG_SOFTMAX_GRAD, y, dy, axis, out)


def _along_axis(
    op: Implementation, given: Readable, dy: Readable, axis: int, out: Array | None
) -> Array:
    context, gradient = operands.context_for(op.name, given, dy, out), op.name.endswith("grad")
    first = floats(op, given, context, "y" if gradient else "x")
    inputs = [first]
    if gradient:
        inputs.append(shaped(dy, context, first.shape, first.dtype, f"{op.name}: dy"))
    axis = layout.checked_axis(axis, max(len(first.shape), 1), f"{op.name}: axis")
    target = operands.output(out, context, first.shape, first.dtype, op.name)
    if target.size:
        output, *inputs = (each if each.shape else each.dense((1,)) for each in (target, *inputs))
        execution.run(op, first.dtype, (output,), inputs, axis=axis, log=op.name.startswith("log"))
    return result(out, target)


@op
def logsumexp(
    x: Readable, *, axis: _Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return `log(sum(exp(x)))` over some axes, or all, without overflow. No elements give `-inf`.

    >>> ops.logsumexp([[1.0, 2.0], [-np.inf, -np.inf], [np.inf, 2.0]], axis=1).numpy().round(4)
    array([2.3133,   -inf,    inf])
    """
    context = operands.context_for("logsumexp", x, out)
    source = floats(_LOGSUMEXP, x, context)
    axes, shape = _reduction(_LOGSUMEXP, source, axis, keepdims)
    y = operands.output(out, context, shape, source.dtype, "logsumexp")
    if source.size:
        kept = y if keepdims else _with_ones(y, axes)
        execution.run(_LOGSUMEXP, y.dtype, (kept,), (source,), axes=axes)
    else:
        elementwise.copy(y, y.dtype.type(-np.inf))
    return result(out, y)


@op
def logsumexp_grad(
    x: Readable,
    dy: Readable,
    *,
    axis: _Axes = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `logsumexp` with the same options, which is `softmax(x) * dy`.

    It does not take the output, whose rounding would spoil the result for large `x`.

    >>> ops.logsumexp_grad([1e30, 1e30], 4).numpy()
    array([2., 2.])
    """
    name, context = "logsumexp_grad", operands.context_for("logsumexp_grad", x, dy, out)
    source = floats(_LOGSUMEXP_GRAD, x, context)
    axes, shape = _reduction(_LOGSUMEXP_GRAD, source, axis, keepdims)
    gradient = shaped(dy, context, shape, source.dtype, f"{name}: dy")
    dx = operands.output(out, context, source.shape, source.dtype, name)
    if dx.size:
        kept = gradient if keepdims else _with_ones(gradient, axes)
        execution.run(_LOGSUMEXP_GRAD, dx.dtype, (dx,), (source, kept), axes=axes)
    return result(out, dx)


def _reduction(op: Implementation, x: View, axis: _Axes, keepdims: bool) -> tuple[Shape, Shape]:
    """Return the sorted axes, and the result's shape."""
    axes = layout.axes_or_all(axis, len(x.shape), f"{op.name}: axis")
    return tuple(sorted(axes)), layout.reduced_shape(x.shape, axes, keepdims)


def _with_ones(view: View, axes: Shape) -> View:
    rank = len(view.shape) + len(axes)
    return layout.index(view, (*(None if k in axes else slice(None) for k in range(rank)), ...))


@op
def cross_entropy(logits: Readable, labels: Readable, *, out: Array | None = None) -> Array:
    """Return the loss `-log_softmax(logits)[label]` of each row of the last axis.

    `labels` has an integer for each row. One that is negative, or not below the number of classes,
    gives NaN and an `IndexError` at the next wait.

    >>> ops.cross_entropy([[0.0, 0.0], [1000.0, 0.0]], [1, 1]).numpy().round(4).tolist()
    [0.6931, 1000.0]
    """
    return _with_labels(_CROSS_ENTROPY, logits, labels, None, out)


@op
def cross_entropy_grad(
    logits: Readable, labels: Readable, dy: Readable, *, out: Array | None = None
) -> Array:
    """Return the gradient of `cross_entropy` by the logits.

    `dy` broadcasts to the shape of `labels`, so the gradient of the mean loss takes `1 / rows`.

    >>> ops.cross_entropy_grad([[0.0, 0.0]], [1], 4).numpy()
    array([[ 2., -2.]])
    """
    return _with_labels(_CROSS_ENTROPY_GRAD, logits, labels, dy, out)


def _with_labels(
    op: Implementation, logits: Readable, labels: Readable, dy: Readable, out: Array | None
) -> Array:
    name, context = op.name, operands.context_for(op.name, logits, labels, dy, out)
    scores = floats(op, logits, context, "logits")
    if not scores.shape or not scores.shape[-1]:
        raise ValueError(f"{name}: logits needs a last axis of classes, got shape {scores.shape}")
    given, rows = operands.source(labels, f"{name}: labels"), scores.shape[:-1]
    if given.size:
        dtypes.require_among(dtypes.of_kinds("iu"), operands.dtype_of(given), f"{name}: labels")
    if given.shape != rows:
        raise ValueError(
            f"{name}: labels must have shape {rows}, one for each row of logits, got {given.shape}"
        )
    inputs, shape = [scores, casting.on_device(given, context, INT64)], rows
    if op is _CROSS_ENTROPY_GRAD:
        # Narrow floats would lose a small `1 / rows`.
        wide, shape = dtypes.wide(scores.dtype), scores.shape
        factors = operands.source_like(dy, wide, f"{name}: dy")
        layout.require_broadcast(factors.shape, rows, f"{name}: dy")
        inputs.append(layout.broadcast(casting.on_device(factors, context, wide), rows))
    target = operands.output(out, context, shape, scores.dtype, name)
    if target.size:
        describe = partial(_bad_label, name, scores.shape[-1], operands.dtype_of(given))
        execution.run(op, scores.dtype, (target,), inputs, describe=describe)
    return result(out, target)


def _bad_label(name: str, classes: int, dtype: DType, _: int, label: int) -> IndexError:
    label = label % 2**64 if dtype is UINT64 else label
    return IndexError(f"{name}: label {label} is out of range for {classes} classes")
