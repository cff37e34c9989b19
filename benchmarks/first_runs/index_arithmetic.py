"""Count, sort and rearrange a few integers, as the bookkeeping of a graph does."""

import numpy as np

import gpuhal as gh
from gpuhal import ops

edges = gh.asarray(np.random.default_rng(0).integers(0, 12, (50, 2)))
edges = edges[edges[:, 0] != edges[:, 1]]
low, high = gh.minimum(edges[:, 0], edges[:, 1]), gh.maximum(edges[:, 0], edges[:, 1])
keys = gh.unique_values(low * 12 + high)
ends = gh.concat([keys // 12, keys % 12])
degrees = ops.scatter(gh.zeros(12, "int64"), ends, gh.ones_like(ends), op="add")
starts = gh.cumulative_sum(degrees) - degrees
order = gh.argsort(ends, stable=True)
neighbours = gh.take(gh.roll(ends, keys.size), order)
table = gh.stack([gh.arange(12), starts, gh.flip(degrees)], axis=1)
print(gh.searchsorted(gh.take(ends, order), gh.arange(12)).numpy(), gh.sum(neighbours).item())
print(table.numpy()[-1], gh.nonzero((degrees & 1) == 1)[0].numpy(), gh.all(degrees > 0).item())
