"""A padded input as a view of its windows, a piece at a time, so that the workspace is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from gpuhal.engines import walk
from gpuhal.engines.launching import CPU_GRAIN, by_name, ceil_div
from gpuhal.engines.walk import Axis
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape, View, allocate

_PAD = OpKernel(__file__, "padding.h", "pad_box")

WORKSPACE_BYTES = 16 << 20
"""The most that a piece of the input takes, unless one window alone spans about as much."""

Piece = tuple[range, ...]
"""Some of the batch, and some positions on each spatial axis."""


@dataclass(frozen=True, slots=True)
class Slide:
    """How a window moves along one axis.

    At position j, its tap t lies on `start + j * stride + t * dilation`. The padding is zeros.
    """

    positions: int
    taps: int
    start: int
    stride: int
    dilation: int

    def covered(self, positions: range) -> range:
        """Return the stretch of the input that the windows at these positions span."""
        last = self.start + positions[-1] * self.stride + (self.taps - 1) * self.dilation
        return range(self.start + positions[0] * self.stride, last + 1)


def by_pieces(
    x: View, slides: list[Slide], *, peel: bool = False
) -> Iterator[tuple[tuple[slice, ...], View]]:
    """Yield each piece's index in the output, and its windows, which last until the next piece.

    `x` and the output have the axes (batch, channel, *space), and the windows have the taps' axes
    after those. They are in the dtype that arithmetic runs in. With `peel`, the edges are pieces of
    their own, so that the interior needs no copy.
    """
    wide, whole = dtypes.wide(x.dtype), (range(x.shape[0]), *(range(s.positions) for s in slides))
    most = WORKSPACE_BYTES // (wide.itemsize * x.shape[1])
    parts = _peeled(whole, slides, x.shape[2:]) if peel else [whole]
    pieces = [piece for part in parts for piece in _split(part, slides, most)]
    boxes = [[s.covered(r) for s, r in zip(slides, each[1:], strict=True)] for each in pieces]
    copied = {
        piece: _spanned(piece, slides) * x.shape[1]
        for piece, box in zip(pieces, boxes, strict=True)
        if x.dtype is not wide
        or any(r.start < 0 or r.stop > n for r, n in zip(box, x.shape[2:], strict=True))
    }
    workspace = allocate(x.context, (max(copied.values()),), wide) if copied else None
    for piece, box in zip(pieces, boxes, strict=True):
        batch, *space = (slice(each.start, each.stop) for each in piece)
        source = layout.index(x, batch)
        if workspace and piece in copied:
            source = _padded(workspace, source, box)
        else:
            source = layout.index(source, (..., *(slice(r.start, r.stop) for r in box)))
        steps = list(zip(slides, source.strides[2:], strict=True))
        shape = *source.shape[:2], *map(len, piece[1:]), *(slide.taps for slide in slides)
        strides = *(s.stride * step for s, step in steps), *(s.dilation * step for s, step in steps)
        yield (batch, slice(None), *space), source.arranged(shape, source.strides[:2] + strides)


def _peeled(piece: Piece, slides: list[Slide], extents: Shape) -> Iterator[Piece]:
    """Yield the positions whose windows reach the padding, an edge at a time, and then the rest."""
    for axis, (slide, extent) in enumerate(zip(slides, extents, strict=True), 1):
        first = max(ceil_div(-slide.start, slide.stride), 0)
        end = min((extent - slide.covered(range(1)).stop) // slide.stride + 1, slide.positions)
        if first >= end:
            break
        for edge in filter(None, (range(first), range(end, slide.positions))):
            yield *piece[:axis], edge, *piece[axis + 1 :]
        piece = *piece[:axis], range(first, end), *piece[axis + 1 :]
    yield piece


def _spanned(piece: Piece, slides: list[Slide]) -> int:
    """Return how many elements of each channel a piece's windows span."""
    space = zip(slides, piece[1:], strict=True)
    return len(piece[0]) * prod(len(slide.covered(each)) for slide, each in space)


def _split(piece: Piece, slides: list[Slide], most: int) -> Iterator[Piece]:
    """Halve a piece until it spans at most so many elements, along the first axis that helps."""
    if (size := _spanned(piece, slides)) > most:
        for axis, along in enumerate(piece):
            middle = ceil_div(len(along), 2)
            first, second = (
                (*piece[:axis], half, *piece[axis + 1 :])
                for half in (along[:middle], along[middle:])
            )
            if 4 * _spanned(first, slides) <= 3 * size:
                yield from _split(first, slides, most)
                yield from _split(second, slides, most)
                return
    yield piece


def _padded(workspace: View, x: View, box: list[range]) -> View:
    """Return a box of `x` as a copy in the workspace, with the channels last if `x` has them so."""
    shape: Shape = (*x.shape[:2], *map(len, box))
    strides, order = walk.element_strides(x), list(range(len(shape)))
    if x.shape[1] > 1 and abs(strides[1]) < abs(strides[-1]):
        order.append(order.pop(1))
    lows, highs = [0, 0, 0], [1, 1, 1]
    for k, (span, extent) in enumerate(zip(box, x.shape[2:], strict=True)):
        lows[k], highs[k] = (min(max(edge - span.start, 0), len(span)) for edge in (0, extent))
    axes = [Axis(shape[a], (strides[a], a == 2, a == 3, a == 4)) for a in reversed(order)]
    width, low, high, step = 1, 0, 1, 0
    if x.context.capabilities.cpu_shape:  # which copies a run along the fastest axis at a time
        width, (step, *_) = axes.pop(0)
        low, high = 0, width
        if (k := order[-1] - 2) >= 0:
            low, high, lows[k], highs[k] = lows[k], highs[k], 0, 1
    plan, y = walk.plan(axes, 4, narrow=False), workspace.dense(tuple(shape[a] for a in order))
    kernel = _PAD.variant(x.context, T=x.dtype, W=y.dtype, OPERANDS=4, TABLE=walk.table_length(4))
    scalars = by_name(
        kernel,
        runs=plan.steps,
        width=width,
        low=low,
        high=high,
        start=sum(span.start * stride for span, stride in zip(box, strides[2:], strict=True)),
        step=step,
        rank=plan.rank,
        lows=lows,
        highs=highs,
        axes=plan.table,
    )
    kernel.over(plan.steps, ceil_div(CPU_GRAIN, width), (y, x if x.size else y), *scalars)
    return layout.permute(y, [order.index(a) for a in range(len(shape))])
