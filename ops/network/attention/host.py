"""Attention on the host, computed in float64, a query of every head at a time."""

import numpy as np

from gpuhal.runtime.dtypes import HostArray


def _weighted(weights: HostArray, rows: HostArray) -> HostArray:
    """Return the rows times their weights, where a weight of zero hides even a NaN."""
    return np.where(weights[..., None] == 0, 0, weights[..., None] * rows)


def _weights(
    q: HostArray, k: HostArray, mask: HostArray | None, query: int, causal: bool, scale: float
) -> HostArray:
    scores = np.vecdot(q[..., query, None, :].astype(np.float64), k) * scale
    if mask is not None:
        row = mask[..., query, :]
        shift = np.where(row, 0, -np.inf) if row.dtype == bool else row.astype(np.float64)
        scores = np.where(shift == -np.inf, -np.inf, scores + shift)
    if causal:
        scores[..., max(query + 1 + k.shape[-2] - q.shape[-2], 0) :] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    hidden = scores == -np.inf
    return np.where(hidden, 0, weights / weights.sum(-1, keepdims=True))


def forward(
    y: HostArray,
    q: HostArray,
    k: HostArray,
    v: HostArray,
    mask: HostArray | None,
    *,
    causal: bool,
    scale: float,
) -> None:
    """See `native.forward`."""
    k, v = k.astype(np.float64), v.astype(np.float64)
    for query in range(q.shape[-2]):
        y[..., query, :] = _weighted(_weights(q, k, mask, query, causal, scale), v).sum(-2)


def gradient(*arrays: HostArray, causal: bool, scale: float) -> None:
    """See `native.gradient`."""
    dq, dk, dv, q, k, v, mask, y, dy = arrays
    q, k, v, y, dy = (each.astype(np.float64) for each in (q, k, v, y, dy))
    of_k, of_v = np.zeros(k.shape), np.zeros(v.shape)
    for query in range(q.shape[-2]):
        weights, row = _weights(q, k, mask, query, causal, scale), (..., query, None, slice(None))
        of_weights = np.vecdot(dy[row], v) - np.vecdot(dy[row], y[row])
        of_products = np.where(weights == 0, 0, weights * of_weights * scale)
        dq[..., query, :] = _weighted(of_products, k).sum(-2)
        of_k += _weighted(of_products, q[row])
        of_v += _weighted(weights, dy[row])
    dk[...], dv[...] = of_k.sum(-3, keepdims=True), of_v.sum(-3, keepdims=True)
