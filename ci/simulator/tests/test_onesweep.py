"""Onesweep's look-back. Groups run one at a time here, so a sort never needs all of it."""

from pathlib import Path

import numpy as np

import gpuhal as gh
from gpuhal.engines.sort import engine
from gpuhal.kernels import source

AGGREGATE, PREFIX = 1 << 30, 1 << 31
LOOK = """
HAL_KERNEL void look(HAL_GLOBAL u32 *found, HAL_GLOBAL u32 *statuses, i32 tile) {
    found[hal_local_id(0)] = look_back(statuses + tile * DIGITS + hal_local_id(0), tile);
}"""


def test_aggregates_are_added_back_to_the_nearest_prefix():
    text = source.read(Path(engine.__file__).with_name("onesweep.h")) + LOOK
    defines = {"T": "u32", "I": "u32", "ITEMS": 2, "CARRIES": 0, "DIGITS": 256}
    look = gh.Kernel(text, name="look", defines=defines)
    random = np.random.default_rng(0)
    counts = random.integers(0, 3, (30, 256))
    places = counts.cumsum(axis=0)
    knows = random.random(counts.shape) < np.linspace(0, 0.5, 256)
    knows[0] = True
    statuses = np.where(knows, PREFIX | places, AGGREGATE | counts).astype("uint32")
    found = gh.empty(256, "uint32")
    for tile in 1, 2, 4, 5, 30:
        look(found, gh.asarray(statuses[:tile]), tile, grid=1, block=256)
        assert found.numpy().tolist() == places[tile - 1].tolist()
