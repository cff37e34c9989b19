"""The kernels in Warp, on its CPU device. That has one thread, and checks only in debug mode."""

import warp as wp

Vector, Matrix = wp.array(dtype=float), wp.array2d(dtype=float)


def stencil(out: Matrix, x: Matrix):
    row, column = wp.tid()
    i, j = row + 1, column + 1
    out[i, j] = 0.25 * (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1])


def n_body(force: Matrix, x: Matrix):
    i = wp.tid()
    total = wp.vec3()
    for j in range(x.shape[0]):
        d = wp.vec3(x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2])
        square = wp.dot(d, d) + 0.01
        total += d * (x[j, 3] / (square * wp.sqrt(square)))
    for k in range(3):
        force[i, k] = total[k]


def mandelbrot(counts: wp.array2d(dtype=int), step: float):
    i, j = wp.tid()
    a, b = float(j) * step - 2.0, float(i) * step - 1.25
    x = float(0.0)  # noqa: UP018  (Warp takes a bare literal for a constant)
    y = float(0.0)  # noqa: UP018
    count = int(0)  # noqa: UP018, RUF046
    while count < 200 and x * x + y * y < 4.0:
        following = x * x - y * y + a
        y = 2.0 * x * y + b
        x = following
        count += 1
    counts[i, j] = count


def deposit(grid: Vector, x: Vector, weight: Vector):
    i = wp.tid()
    wp.atomic_add(grid, int(wp.floor(x[i])), weight[i])


_SIZES = {
    stencil: lambda out, x: (x.shape[0] - 2, x.shape[1] - 2),
    n_body: lambda force, x: len(x),
    mandelbrot: lambda counts, step: counts.shape,
    deposit: lambda grid, x, weight: len(x),
}


def kernels(checks):
    """Return the kernels, and what turns a NumPy array into an argument."""
    module = wp.get_module(f"{__name__}.{checks}")
    module.options |= {"mode": "debug" if checks else "release", "enable_backward": False}

    def launcher(function):
        kernel, size = wp.kernel(function, module=module), _SIZES[function]
        return lambda *given: wp.launch(kernel, size(*given), given, device="cpu")

    return {each.__name__: launcher(each) for each in _SIZES}, lambda x: wp.array(x, device="cpu")
