"""The kernels in Python and in the dialect. Each takes its output first, and all are float32."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import gpuhal as gh

Kernels = dict[str, Callable[..., None]]


def stencil(out: Any, x: Any) -> None:
    h, w = x.shape
    for i, j in gh.parallel(range(1, h - 1), range(1, w - 1)):
        out[i, j] = 0.25 * (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def n_body(force: Any, x: Any) -> None:
    for i in gh.parallel(len(x)):
        fx = fy = fz = 0.0
        for j in range(len(x)):
            dx, dy, dz = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
            square = dx * dx + dy * dy + dz * dz + 0.01
            pull = x[j, 3] / (square * math.sqrt(square))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def mandelbrot(counts: Any, step: Any) -> None:
    for i, j in gh.parallel(counts.shape):
        a, b = j * step - 2, i * step - 1.25
        x = y = np.float32(0)
        count = 0
        while count < 200 and x * x + y * y < 4:
            x, y = x * x - y * y + a, 2 * x * y + b
            count += 1
        counts[i, j] = count


def deposit(grid: Any, x: Any, weight: Any) -> None:
    for i in gh.parallel(len(x)):
        cell = math.floor(x[i])
        grid[cell] += weight[i]


def in_python(checks: bool) -> Kernels:
    """Return the kernels, with or without checks."""
    functions: list[Any] = [stencil, n_body, mandelbrot, deposit]
    return {each.__name__: gh.kernel(checks=checks)(each) for each in functions}


_SOURCE = """
HAL_KERNEL void stencil(HAL_GLOBAL f32 *HAL_RESTRICT out, HAL_GLOBAL const f32 *x, i64 h, i64 w) {
    HAL_FOR_2D(i, j, h - 2, w - 2) {
        const i64 at = (i + 1) * w + j + 1;
        out[at] = 0.25f * (x[at - w] + x[at + w] + x[at - 1] + x[at + 1]);
    }
}
HAL_KERNEL void n_body(HAL_GLOBAL f32 *HAL_RESTRICT force, HAL_GLOBAL const f32 *x, i64 n) {
    HAL_FOR(i, n) {
        f32 fx = 0, fy = 0, fz = 0;
        for (i64 j = 0; j < n; ++j) {
            const f32 dx = x[4 * j] - x[4 * i], dy = x[4 * j + 1] - x[4 * i + 1];
            const f32 dz = x[4 * j + 2] - x[4 * i + 2];
            const f32 square = dx * dx + dy * dy + dz * dz + 0.01f;
            const f32 pull = x[4 * j + 3] / (square * hal_sqrt(f32, square));
            fx += dx * pull, fy += dy * pull, fz += dz * pull;
        }
        force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
    }
}
HAL_KERNEL void mandelbrot(HAL_GLOBAL i32 *counts, f32 step, i64 h, i64 w) {
    HAL_FOR_2D(i, j, h, w) {
        const f32 a = (f32)j * step - 2, b = (f32)i * step - 1.25f;
        f32 x = 0, y = 0;
        i32 count = 0;
        for (; count < 200 && x * x + y * y < 4; ++count) {
            const f32 next = x * x - y * y + a;
            y = 2 * x * y + b, x = next;
        }
        counts[i * w + j] = count;
    }
}
HAL_KERNEL void deposit(HAL_GLOBAL f32 *grid, HAL_GLOBAL const f32 *x,
                        HAL_GLOBAL const f32 *weight, i64 n) {
    HAL_FOR(i, n) hal_atomic_add(f32, grid + (i64)floor(x[i]), weight[i]);
}
"""


def in_the_dialect() -> Kernels:
    """Return the kernels as one would write them in C, where nothing is checked."""
    c = {name: gh.Kernel(_SOURCE, name=name) for name in in_python(False)}
    return {
        "stencil": lambda out, x: c["stencil"](out, x, *x.shape, size=x.size),
        "n_body": lambda force, x: c["n_body"](force, x, len(x), size=len(x)),
        "mandelbrot": lambda out, step: c["mandelbrot"](out, step, *out.shape, size=out.size),
        "deposit": lambda grid, x, weight: c["deposit"](grid, x, weight, x.size, size=x.size),
    }
