"""Describe and rescale a small table of float64, as data preparation does."""

import numpy as np

import gpuhal as gh

x = gh.asarray(np.random.default_rng(0).normal(size=(40, 6)))
clean = gh.where(gh.isnan(x), 0.0, x)
low, high = gh.min(clean, axis=0), gh.max(clean, axis=0)
scaled = gh.clip((clean - low) / (high - low), 0.0, 1.0)
scores = (clean - gh.mean(clean, axis=0)) / gh.std(clean, axis=0)
outliers = gh.any(gh.abs(scores) > 2, axis=1)
kept = scaled[~outliers]
covariance = scores.T @ scores / 40
lengths = gh.sqrt(gh.sum(kept * kept, axis=1))
print(gh.count_nonzero(outliers).item(), gh.argmax(lengths).item(), covariance.numpy().trace())
print(gh.sort(lengths).numpy()[-3:].round(6), gh.cumulative_sum(lengths).numpy()[-1].round(6))
