"""Convolution on the host, computed in float64, a tap at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuhal.ops.network.conv.windows import Slide
from gpuhal.runtime.dtypes import HostArray


def _grouped(x: HostArray, axis: int, groups: int) -> HostArray:
    shape = *x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]
    return x.astype(np.float64).reshape(shape)


def _padded(x: HostArray, slides: list[Slide]) -> HostArray:
    edges = [
        (-slide.start, max(slide.covered(range(slide.positions)).stop - extent, 0))
        for slide, extent in zip(slides, x.shape[2:], strict=True)
    ]
    return np.pad(x, [(0, 0), (0, 0), *edges])


def _taps(slides: list[Slide]) -> Iterator[tuple[Any, Any]]:
    """Yield each tap's index in the weights, and that of what it reads in the padded input."""
    for tap in np.ndindex(*(slide.taps for slide in slides)):
        read = (
            slice(t * s.dilation, t * s.dilation + (s.positions - 1) * s.stride + 1, s.stride)
            for t, s in zip(tap, slides, strict=True)
        )
        yield (..., *tap), (..., *read)


def forward(
    y: HostArray,
    x: HostArray,
    weights: HostArray,
    bias: HostArray | None,
    *,
    slides: list[Slide],
    groups: int,
) -> None:
    """See `native.forward`."""
    x, weights = _grouped(_padded(x, slides), 1, groups), _grouped(weights, 0, groups)
    terms = (np.einsum("ngc...,goc->ngo...", x[read], weights[tap]) for tap, read in _taps(slides))
    total = np.reshape(sum(terms), y.shape)
    y[...] = total if bias is None else total + bias.reshape(-1, *[1] * len(slides))


def gradient(*arrays: HostArray, slides: list[Slide], groups: int) -> None:
    """See `native.gradient`."""
    dx, dweights, dbias, x, weights, dy = arrays
    dbias[...] = dy.astype(np.float64).sum((0, *range(2, dy.ndim)))
    padded, dy = _grouped(_padded(x, slides), 1, groups), _grouped(dy, 1, groups)
    weights, space = _grouped(weights, 0, groups), "xyz"[: len(slides)]
    of_padded, of_weights = np.zeros_like(padded), np.zeros_like(weights)
    for tap, read in _taps(slides):
        of_padded[read] += np.einsum("ngo...,goc->ngc...", dy, weights[tap])
        of_weights[tap] = np.einsum(f"ngo{space},ngc{space}->goc", dy, padded[read])
    inside: Any = (slice(-s.start, n - s.start) for s, n in zip(slides, x.shape[2:], strict=True))
    dx[...] = of_padded[(..., *inside)].reshape(dx.shape)
    dweights[...] = of_weights.reshape(dweights.shape)
