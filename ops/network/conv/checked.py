"""The public functions of convolution, which check their arguments."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register, require_dtype
from gpuhal.engines import elementwise
from gpuhal.ops.network.arguments import PerAxis, at_least, feature_axis, per_axis
from gpuhal.ops.network.conv import host, native
from gpuhal.ops.network.conv.windows import Slide
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

_FLOATS = dtypes.of_kinds("f")
_CONV = register(Implementation("conv", native.forward, host.forward, _FLOATS))
_GRAD = register(Implementation("conv_grad", native.gradient, host.gradient, _FLOATS))

_Padding = int | Sequence[int | tuple[int, int]] | Literal["same", "valid"]


class ConvGradients(NamedTuple):
    """What `conv_grad` returns."""

    dx: Array
    dweights: Array
    dbias: Array


class _Problem(NamedTuple):
    dtype: DType
    x: Source
    weights: Source
    order: list[int]
    """The axes of `x` and of the result, as (batch, channel, *space)."""
    slides: list[Slide]
    groups: int
    shape: Shape
    """The result's."""

    def image(self, source: Source, context: Context, *outputs: View) -> View:
        """Return `x` or `dy` on the device, with its axes in `order`."""
        view = elementwise.apart_from(casting.on_device(source, context, self.dtype), *outputs)
        return layout.permute(view, self.order)


@op
def conv(
    x: Readable,
    weights: Readable,
    bias: Readable | None = None,
    *,
    stride: PerAxis = 1,
    padding: _Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return the cross-correlation of `x` with `weights` over one to three axes, plus `bias`.

    `x` is `(batch, channels, *space)`, or with `feature_index=-1` `(batch, *space, channels)`, and
    so is the result. In both, `weights` is `(out channels, channels / groups, *window)`. It and
    `bias` are cast to the dtype of `x`, and narrow floats accumulate in float32.

    `stride`, `padding` and `dilation` are an int, or one for each axis. An axis's padding may be a
    pair (before, after). `"same"` pads so that a stride of 1 keeps the size, and `"valid"` is 0.

    >>> ops.conv([[[1.0, 2.0, 3.0, 4.0]]], [[[1, 10]]], [0.5], stride=2, padding=1).numpy()
    array([[[10.5, 32.5,  4.5]]])
    """
    context = operands.context_for("conv", x, weights, bias, out)
    problem = _checked(_CONV, x, weights, stride, padding, dilation, groups, feature_index)
    dtype, wide, shift = problem.dtype, dtypes.wide(problem.dtype), None
    y = operands.output(out, context, problem.shape, dtype, "conv")
    if bias is not None:
        given = operands.source_like(bias, dtype, "conv: bias")
        if given.shape != problem.weights.shape[:1]:
            raise ValueError(
                f"conv: bias has shape {given.shape}, and weights has "
                f"{problem.weights.shape[0]} output channels"
            )
        shift = casting.on_device(casting.on_device(given, context, dtype), context, wide)
        shift = elementwise.apart_from(elementwise.contiguous(shift), y)
    taps = elementwise.apart_from(casting.on_device(problem.weights, context, dtype), y)
    inputs = problem.image(problem.x, context, y), taps, shift
    outputs = (layout.permute(y, problem.order),)
    execution.run(_CONV, dtype, outputs, inputs, slides=problem.slides, groups=problem.groups)
    return result(out, y)


@op
def conv_grad(
    x: Readable,
    weights: Readable,
    dy: Readable,
    *,
    stride: PerAxis = 1,
    padding: _Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    feature_index: int = 1,
    out: Array | None = None,
) -> ConvGradients:
    """Return the gradients of `conv` with the same options, in the dtype of `x`.

    `out` is for `dx`.

    >>> dx, dweights, dbias = ops.conv_grad([[[1.0, 2.0, 3.0]]], [[[1, 10]]], [[[1, 2]]])
    >>> dx.numpy(), dweights.numpy(), dbias.numpy()
    (array([[[ 1., 12., 20.]]]), array([[[5., 8.]]]), array([3.]))
    """
    context = operands.context_for("conv_grad", x, weights, dy, out)
    problem = _checked(_GRAD, x, weights, stride, padding, dilation, groups, feature_index)
    dtype = problem.dtype
    gradient = operands.source_like(dy, dtype, "conv_grad: dy")
    if gradient.shape != problem.shape:
        raise ValueError(
            f"conv_grad: dy has shape {gradient.shape}, and conv's result has {problem.shape}"
        )
    dx = operands.output(out, context, problem.x.shape, dtype, "conv_grad")
    taps = elementwise.apart_from(casting.on_device(problem.weights, context, dtype), dx)
    dweights, dbias = (allocate(context, shape, dtype) for shape in (taps.shape, taps.shape[:1]))
    inputs = problem.image(problem.x, context, dx), taps, problem.image(gradient, context, dx)
    outputs = layout.permute(dx, problem.order), dweights, dbias
    execution.run(_GRAD, dtype, outputs, inputs, slides=problem.slides, groups=problem.groups)
    return ConvGradients(result(out, dx), wrap(dweights), wrap(dbias))


def _checked(
    op: Implementation,
    x: Readable,
    weights: Readable,
    stride: PerAxis,
    padding: _Padding,
    dilation: PerAxis,
    groups: int,
    feature_index: int,
) -> _Problem:
    name, source = op.name, operands.source(x, f"{op.name}: x")
    dtype, rank = operands.dtype_of(source), len(source.shape)
    require_dtype(op, dtype, "x")
    feature = feature_axis(name, source.shape, feature_index)
    order = [0, feature, *(axis for axis in range(1, rank) if axis != feature)]
    batch, channels, *space = (source.shape[axis] for axis in order)

    taps = operands.source_like(weights, dtype, f"{name}: weights")
    if len(taps.shape) != rank or 0 in taps.shape[2:]:
        raise ValueError(
            f"{name}: weights must be (out channels, channels / groups, *window) with a window of "
            f"{rank - 2} axes that is not empty, got shape {taps.shape}"
        )
    groups = at_least(1, groups, f"{name}: groups")
    if taps.shape[1] * groups != channels:
        raise ValueError(
            f"{name}: x has {channels} channels on axis {feature}, and weights of shape "
            f"{taps.shape} with groups={groups} needs {taps.shape[1] * groups}"
        )
    if taps.shape[0] % groups:
        raise ValueError(f"{name}: groups={groups} does not divide {taps.shape[0]} output channels")

    slides = _slides(name, space, taps.shape[2:], stride, padding, dilation)
    extents = batch, taps.shape[0], *(slide.positions for slide in slides)
    shape = checked_shape([extents[order.index(axis)] for axis in range(rank)], name)
    return _Problem(dtype, source, taps, order, slides, groups, shape)


def _slides(
    op: str, space: list[int], window: Shape, stride: Any, padding: Any, dilation: Any
) -> list[Slide]:
    strides, dilations = (
        [at_least(1, each, what) for each in per_axis(given, len(space), what)]
        for given, what in ((stride, f"{op}: stride"), (dilation, f"{op}: dilation"))
    )
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(window, dilations, strict=True)]
    if isinstance(padding, str):
        operands.choice(padding, ("same", "valid"), f"{op}: padding")
        if padding == "same" and max(strides) > 1:
            raise ValueError(f"{op}: padding='same' needs a stride of 1, got {stride}")
        padding = [((span - 1) // 2, span // 2) for span in spans] if padding == "same" else 0
    slides = []
    for k, edges in enumerate(per_axis(padding, len(space), f"{op}: padding")):
        what = f"{op}: the padding of an axis"
        before, after = (at_least(0, each, what) for each in per_axis(edges, 2, what))
        if (padded := before + space[k] + after) < spans[k]:
            raise ValueError(
                f"{op}: the window spans {spans[k]} on spatial axis {k}, where x with its padding "
                f"has {padded}"
            )
        positions = (padded - spans[k]) // strides[k] + 1
        slides.append(Slide(positions, window[k], -before, strides[k], dilations[k]))
    return slides
