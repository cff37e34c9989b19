"""The kernels with Numba's `prange`. Constants are float32, or Numba would compute in float64."""

import math

import numba
import numpy as np

F32 = np.float32


def stencil(out, x):
    h, w = x.shape
    for i in numba.prange(1, h - 1):
        for j in range(1, w - 1):
            out[i, j] = F32(0.25) * (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def n_body(force, x):
    for i in numba.prange(len(x)):
        fx = fy = fz = F32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
            square = dx * dx + dy * dy + dz * dz + F32(0.01)
            pull = x[j, 3] / (square * math.sqrt(square))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def mandelbrot(counts, step):
    for i in numba.prange(counts.shape[0]):
        for j in range(counts.shape[1]):
            a, b = F32(j) * step - F32(2), F32(i) * step - F32(1.25)
            x = y = F32(0)
            count = 0
            while count < 200 and x * x + y * y < F32(4):
                x, y = x * x - y * y + a, F32(2) * x * y + b
                count += 1
            counts[i, j] = count


def deposit(grid, x, weight):
    """Numba has no atomics on a CPU, so each thread fills a grid of its own."""
    threads = numba.get_num_threads()
    own = np.zeros((threads, len(grid)), grid.dtype)
    for thread in numba.prange(threads):
        for i in range(thread * len(x) // threads, (thread + 1) * len(x) // threads):
            own[thread, math.floor(x[i])] += weight[i]
    grid += own.sum(axis=0)


def kernels(checks):
    """Return the kernels, and what turns a NumPy array into an argument."""
    jit = numba.njit(parallel=True, boundscheck=checks, error_model="numpy")
    return {each.__name__: jit(each) for each in (stencil, n_body, mandelbrot, deposit)}, np.array
