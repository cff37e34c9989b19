"""Deposit particles' charge on a periodic grid: the step of a plasma code where threads collide.

A kernel of our own finds each particle's four cells and their cloud-in-cell shares, and a scatter
adds them up. The grid has the same bits on every run and every vendor's device.
"""

import hashlib

import numpy as np

import gpuhal as gh
from gpuhal import ops

SHARES = gh.Kernel("""
HAL_KERNEL void shares(HAL_GLOBAL i32 *cells, HAL_GLOBAL T *amounts, HAL_GLOBAL const T *positions,
                       HAL_GLOBAL const T *charges, i32 side, i64 count) {
    HAL_FOR(p, count) {
        const T y = positions[2 * p], x = positions[2 * p + 1];
        const i32 row = (i32)y, column = (i32)x;
        for (i32 corner = 0; corner < 4; ++corner) {
            const i32 down = corner / 2, right = corner % 2;
            const T tall = down ? y - row : 1 - (y - row);
            const T broad = right ? x - column : 1 - (x - column);
            cells[4 * p + corner] = (row + down) % side * side + (column + right) % side;
            amounts[4 * p + corner] = charges[p] * tall * broad;
        }
    }
}""")


def deposit(positions: gh.Array, charges: gh.Array, side: int) -> gh.Array:
    """Return the charge in each cell, for positions from 0 to `side` in units of cells."""
    count = charges.size
    cells, amounts = gh.empty((count, 4), "int32"), gh.empty((count, 4), charges.dtype)
    SHARES(cells, amounts, positions, charges, side, count, size=count)
    grid = gh.zeros(side * side, charges.dtype)
    return ops.scatter(grid, cells, amounts, op="add").reshape(side, side)


def main(count: int = 1_000_000, side: int = 128) -> None:
    random = gh.random.Generator(seed=1)
    positions, charges = random.uniform((count, 2), 0, side), random.uniform(count, 0.5, 1.5)
    grid = deposit(positions, charges, side).numpy()
    print(f"{count} particles on {gh.device()}")
    print(f"charge of the particles: {charges.numpy().sum(dtype=np.float64):.1f}")
    print(f"charge on the grid:      {grid.sum(dtype=np.float64):.1f}")
    print(f"digest of the grid:      {hashlib.sha256(grid.tobytes()).hexdigest()[:16]}")


if __name__ == "__main__":
    main()
