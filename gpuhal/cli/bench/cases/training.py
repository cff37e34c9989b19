"""Cases from training a network: random draws, Adam and batch norm."""

from collections.abc import Callable
from math import isqrt

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Idiom, Operands, Staged, Work
from gpuhal.cli.bench.inputs import normal, positive, zeros

_CHANNELS = 64


def _draw(method: str) -> Case:
    def prepare(out: gh.Array) -> Work:
        draw = getattr(gh.random.Generator(0), method)
        return lambda: draw(out.shape, out=out)

    return Case(
        f"random {method}", method, lambda n: {"out": zeros(n)}, Staged(prepare), ("random",)
    )


RANDOM = [_draw("uniform"), _draw("normal")]

ADAM = [
    Case(
        "Adam",
        "adam",
        lambda n: {"var": normal(n), "m": normal(n), "v": positive(n), "grad": normal(n)},
        lambda var, m, v, grad: ops.apply_adam(var, m, v, grad, lr=1e-3, step=1),
        ("streaming",),
        ("var", "m", "v"),
        tolerance=1e-5,
    )
]


def _images(axis: int, images: str, vectors: str) -> Callable[[int], Operands]:
    def inputs(n: int) -> Operands:
        side = min(64, isqrt(n // (4 * _CHANNELS)))
        shape = [n // (_CHANNELS * side * side), side, side]
        shape.insert(axis, _CHANNELS)
        large = {name: (zeros if name == "out" else normal)(*shape) for name in images.split()}
        return {**large, **{name: positive(_CHANNELS) for name in vectors.split()}, "axis": axis}

    return inputs


_BATCH_NORMS: list[tuple[str, str, str, Idiom]] = [
    (
        "training",
        "x out",
        "scale offset",
        lambda x, out, scale, offset, axis: (
            ops.batch_norm_training(x, scale, offset, feature_index=axis, out=out).y
        ),
    ),
    (
        "inference",
        "x out",
        "scale offset mean variance",
        lambda x, out, scale, offset, mean, variance, axis: ops.batch_norm_inference(
            x, scale, offset, mean, variance, feature_index=axis, out=out
        ),
    ),
    (
        "gradient",
        "x dy",
        "scale mean inv_stddev",
        lambda x, dy, scale, mean, inv_stddev, axis: (
            ops.batch_norm_grad(x, scale, mean, inv_stddev, dy, feature_index=axis).dx
        ),
    ),
]

BATCH_NORM = [
    Case(
        f"batch norm {step}, {layout}",
        f"batch_norm_{step}",
        _images(axis, images, vectors),
        ours,
        # NumPy's float32 sums over an outer axis are that rough.
        tolerance=1e-5 if step == "inference" else 1e-2,
    )
    for layout, axis in [("NCHW", 1), ("NHWC", 3)]
    for step, images, vectors, ours in _BATCH_NORMS
]
