"""Softmax, the losses and the norms on the host, computed in float64. See `native`."""

import numpy as np

from gpuhal.arrays.execution import DeferredError
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import Shape


def _log_softmax(x: HostArray, axis: int | Shape) -> HostArray:
    shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
    found: HostArray = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return found


def softmax(y: HostArray, x: HostArray, *, axis: int, log: bool) -> None:
    """Store the softmax of `x`, or its logarithm."""
    y[...] = _log_softmax(x, axis) if log else np.exp(_log_softmax(x, axis))


def softmax_gradient(dx: HostArray, y: HostArray, dy: HostArray, *, axis: int, log: bool) -> None:
    """Differentiate `softmax`."""
    y, dy = y.astype(np.float64), dy.astype(np.float64)
    if log:
        dx[...] = dy - np.exp(y) * dy.sum(axis, keepdims=True)
    else:
        dx[...] = y * (dy - (y * dy).sum(axis, keepdims=True))


def cross_entropy(
    y: HostArray,
    logits: HostArray,
    labels: HostArray,
    dy: HostArray | None = None,
    *,
    describe: Describe,
) -> None:
    """Store each row's loss, or with `dy` the gradient of the logits."""
    chosen, logs = labels[..., None] == np.arange(logits.shape[-1]), _log_softmax(logits, -1)
    valid = chosen.any(-1)
    if dy is None:
        y[...] = np.where(valid, 0 - logs.sum(-1, where=chosen), np.nan)
    else:
        y[...] = (np.exp(logs) - chosen) * np.where(valid, dy.astype(np.float64), np.nan)[..., None]
    if not valid.all():
        raise DeferredError(describe(1, int(labels[~valid][0])))


def _normalised(
    x: HostArray, length: int, centred: bool, epsilon: float
) -> tuple[HostArray, HostArray]:
    """Return the rows normalised, and the deviation that each was divided by."""
    rows = x.astype(np.float64).reshape(-1, length)
    unit = np.ldexp(0.5, np.frexp(abs(rows).max(-1, keepdims=True))[1])
    rows /= unit
    for _ in range(2 * centred):  # the second takes away what rounding left of the mean
        rows -= rows.mean(-1, keepdims=True)
    deviation = np.hypot(np.sqrt((rows * rows).mean(-1, keepdims=True)) * unit, np.sqrt(epsilon))
    return np.where(rows == 0, rows / deviation, rows / (deviation / unit)), deviation


def norm(
    y: HostArray, x: HostArray, scale: HostArray, offset: HostArray | None, *, epsilon: float
) -> None:
    """Store the layer norm of `x`, or with no `offset` its RMS norm."""
    scaled = _normalised(x, scale.size, offset is not None, epsilon)[0].reshape(x.shape)
    scaled *= scale.astype(np.float64)
    y[...] = scaled if offset is None else scaled + offset.astype(np.float64)


def norm_gradient(
    dx: HostArray, sums: HostArray, x: HostArray, scale: HostArray, dy: HostArray, *, epsilon: float
) -> None:
    """Differentiate `norm`."""
    centred, dy = len(sums) > 1, dy.astype(np.float64).reshape(-1, scale.size)
    normal, deviation = _normalised(x, scale.size, centred, epsilon)
    scaled = dy * scale.astype(np.float64).ravel()
    level = scaled.mean(-1, keepdims=True) if centred else 0
    tilt = (scaled * normal).mean(-1, keepdims=True)
    dx[...] = ((scaled - level - normal * tilt) / deviation).reshape(x.shape)
    for total, terms in zip(sums, (dy * normal, dy), strict=False):
        total[...] = terms.sum(0).reshape(scale.shape)


def logsumexp(y: HostArray, x: HostArray, *, axes: Shape) -> None:
    """Store `log(sum(exp(x)))`."""
    x = x.astype(np.float64)
    shift = np.nan_to_num(x.max(axes, keepdims=True), posinf=0, neginf=0)
    y[...] = np.log(np.exp(x - shift).sum(axes, keepdims=True)) + shift


def logsumexp_gradient(dx: HostArray, x: HostArray, dy: HostArray, *, axes: Shape) -> None:
    """Differentiate `logsumexp`."""
    dx[...] = np.exp(_log_softmax(x, axes)) * dy.astype(np.float64)
