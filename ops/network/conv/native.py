"""Convolution on the device. Images have the axes (batch, channel, *space), with any strides."""

from itertools import product
from math import gcd, prod

from gpuhal.arrays import casting
from gpuhal.engines import elementwise
from gpuhal.engines.reduce.engine import Fold, reduce
from gpuhal.ops.network.conv.contraction import ADD, contract
from gpuhal.ops.network.conv.windows import Slide, by_pieces
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import View, allocate

LEAST_PEELED_BYTES = 2 << 20
"""A smaller input is padded whole, which takes fewer launches."""


def forward(
    y: View, x: View, weights: View, bias: View | None, *, slides: list[Slide], groups: int
) -> None:
    """Store the correlation of `x` with the weights. The bias is contiguous, and already wide."""
    if not y.size:
        return
    if not weights.size:
        spread = bias and layout.index(bias, (..., *[None] * len(slides)))
        elementwise.copy(y, spread or y.dtype.type(0))
        return
    _correlate(y, x, _grouped(_widened(weights), 0, groups), bias, slides)


def gradient(
    dx: View,
    dweights: View,
    dbias: View,
    x: View,
    weights: View,
    dy: View,
    *,
    slides: list[Slide],
    groups: int,
) -> None:
    """Differentiate `forward`."""
    if dy.size:
        summed = 0, *range(2, len(dy.shape))
        reduce(dbias, dy, Fold("SUM"), summed, dy.dtype)
    else:
        _clear(dbias)
    if dy.size and x.size:
        _input_gradient(dx, _grouped(_widened(weights), 0, groups), dy, slides)
        _weights_gradient(dweights, x, dy, slides, groups)
    else:
        _clear(dx)
        _clear(dweights)


def _clear(y: View) -> None:
    elementwise.copy(y, y.dtype.type(0))


def _widened(x: View) -> View:
    return casting.on_device(x, x.context, dtypes.wide(x.dtype))


def _grouped(x: View, axis: int, groups: int) -> View:
    """Split an axis of channels into groups, which become the first axis."""
    each = x.shape[axis] // groups
    shape = groups, *layout.with_extent(x.shape, axis, each)
    return x.arranged(shape, (each * x.strides[axis], *x.strides))


def _channels_first(image: View, groups: int) -> View:
    """Return the axes (group, channel, batch, *space)."""
    return layout.permute(_grouped(image, 1, groups), [0, 2, 1, *range(3, len(image.shape) + 1)])


def _correlate(y: View, x: View, weights: View, bias: View | None, slides: list[Slide]) -> None:
    """The weights have the axes (group, output channel, input channel, *taps)."""
    groups, rank = weights.shape[0], len(slides)
    positions, taps = range(3, 3 + rank), range(3 + rank, 3 + 2 * rank)
    # With one output channel in a group, a padded copy would take as long as the sums. The edges
    # are still quick to walk if the channels are last.
    light = weights.shape[1] == 1 and x.shape[1] > 1 and x.strides[1] == x.dtype.itemsize
    peel = light and x.dtype is weights.dtype and x.nbytes >= LEAST_PEELED_BYTES
    for piece, windows in by_pieces(x, slides, peel=peel):
        by_position = layout.permute(_grouped(windows, 1, groups), [0, 1, *positions, 2, *taps])
        into = _channels_first(layout.index(y, piece), groups)
        contract(into, weights, by_position, bias and _grouped(bias, 0, groups))


def _phases(slide: Slide, extent: int) -> list[tuple[slice, slice, Slide]]:
    """Split an input's axis by the remainder after the stride, and leave out what no tap reaches.

    The gradient of each phase is a correlation of `dy` with some of the taps, in reverse. Return
    the phase's index, that of its taps, and how they slide over `dy`.
    """
    shared = gcd(slide.stride, slide.dilation)
    period, phases = slide.stride // shared, []
    for last in range(slide.taps)[-period:]:
        lag, first = divmod(slide.start + last * slide.dilation, slide.stride)
        if positions := len(range(first, extent, slide.stride)):
            back = Slide(positions, last // period + 1, -lag, 1, slide.dilation // shared)
            phases.append((slice(first, None, slide.stride), slice(last, None, -period), back))
    return phases


def _input_gradient(dx: View, weights: View, dy: View, slides: list[Slide]) -> None:
    by_axis = [_phases(slide, n) for slide, n in zip(slides, dx.shape[2:], strict=True)]
    if prod(sum(back.positions for *_, back in each) for each in by_axis) < prod(dx.shape[2:]):
        _clear(dx)
    transposed = layout.permute(weights, [0, 2, 1, *range(3, len(weights.shape))])
    for phase in product(*by_axis):
        places, taps, backs = zip(*phase, strict=True)
        own_taps = layout.index(transposed, (..., *taps))
        _correlate(layout.index(dx, (..., *places)), dy, own_taps, None, list(backs))


def _weights_gradient(dweights: View, x: View, dy: View, slides: list[Slide], groups: int) -> None:
    rank, wide = len(slides), dtypes.wide(x.dtype)
    positions, taps = range(3, 3 + rank), range(3 + rank, 3 + 2 * rank)
    total = dweights if x.dtype is wide else allocate(x.context, dweights.shape, wide)
    share = None
    for number, (piece, windows) in enumerate(by_pieces(x, slides)):
        by_tap = layout.permute(_grouped(windows, 1, groups), [0, 2, *taps, 1, *positions])
        of_piece = _channels_first(_widened(layout.index(dy, piece)), groups)
        if number:
            share = share or allocate(x.context, dweights.shape, wide)
        contract(_grouped(share or total, 0, groups), of_piece, by_tap)
        if share:
            elementwise.apply(ADD, total, total, share)
    if total is not dweights:
        elementwise.copy(dweights, total)
