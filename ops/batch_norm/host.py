"""Batch norm on the host, computed in float64."""

import numpy as np

from gpuhal.runtime.dtypes import HostArray


def _rows(x: HostArray, axis: int) -> HostArray:
    """Return a float64 matrix with a row for each channel."""
    moved = np.moveaxis(x, axis, 0)
    return moved.astype(np.float64, order="C").reshape(len(moved), x.size // max(len(moved), 1))


def _store(out: HostArray, rows: HostArray, axis: int) -> None:
    moved = np.moveaxis(out, axis, 0)
    moved[...] = rows.reshape(moved.shape)


def inference(
    y: HostArray, x: HostArray, *parameters: HostArray, axis: int, epsilon: float
) -> None:
    """See `native.inference`."""
    scale, offset, mean, variance = (_rows(each, 0) for each in parameters)
    _store(y, (_rows(x, axis) - mean) * (scale / np.sqrt(variance + epsilon)) + offset, axis)


def training(*arrays: HostArray, axis: int, epsilon: float) -> None:
    """See `native.training`."""
    y, mean, variance, inv_stddev, x, scale, offset = arrays
    if x.size:
        rows = _rows(x, axis)
        mean64, variance64 = rows.mean(axis=1), rows.var(axis=1)
        mean[...], variance[...] = mean64, variance64
        inv_stddev[...] = 1 / np.sqrt(variance64 + epsilon)
        inference(y, x, scale, offset, mean64, variance64, axis=axis, epsilon=epsilon)


def gradient(*arrays: HostArray, axis: int) -> None:
    """See `native.gradient`."""
    dx, dscale, doffset, x, *parameters, dy = arrays
    scale, mean, inv_stddev = (_rows(each, 0) for each in parameters)
    normal, rows = (_rows(x, axis) - mean) * inv_stddev, _rows(dy, axis)
    plain, weighted = rows.sum(axis=1, keepdims=True), (rows * normal).sum(axis=1, keepdims=True)
    dscale[...], doffset[...] = weighted[:, 0], plain[:, 0]
    _store(dx, scale * inv_stddev * (rows - (plain + normal * weighted) / rows.shape[1]), axis)
