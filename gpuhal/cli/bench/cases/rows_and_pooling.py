"""Softmax, cross-entropy, the norms, pooling and the smooth activations. They are in no mean."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Idiom, Operands, Staged, Work
from gpuhal.cli.bench.inputs import Input, Shape, indices, normal, positive

_Inputs = Callable[[int], Operands]


def _batch(shape: Shape, n: int) -> Shape:
    """Return as many of a shape as a quarter of `n` elements hold."""
    for extent in shape:
        n //= extent
    return max(n // 4, 1), *shape


def _pair(
    op: str, what: str, inputs: _Inputs, dy: Callable[[Operands], Input], gradient: Idiom
) -> Iterator[Case]:
    def with_dy(n: int) -> Operands:
        return {**inputs(n), "dy": dy(inputs(n))}

    def forward(**operands: Any) -> Any:
        return getattr(ops, op)(**operands)

    yield Case(f"{op}, {what}", op, inputs, forward, tolerance=1e-4)
    yield Case(f"{op} gradient, {what}", f"{op}_grad", with_dy, gradient, tolerance=2e-3)


def _like_x(operands: Operands) -> Input:
    return normal(*operands["x"].shape)


def _softmax(op: str, what: str, shape: Shape, axis: int = -1) -> Iterator[Case]:
    def gradient(x: gh.Array, dy: gh.Array, axis: int) -> Work:
        return partial(getattr(ops, f"{op}_grad"), getattr(ops, op)(x, axis=axis), dy, axis=axis)

    def inputs(n: int) -> Operands:
        return {"x": normal(*_batch(shape, n)), "axis": axis}

    return _pair(op, what, inputs, _like_x, Staged(gradient))


def _loss(classes: int) -> Iterator[Case]:
    def inputs(n: int) -> Operands:
        shape = _batch((classes,), n)
        return {"logits": normal(*shape), "labels": indices(shape[0], classes)}

    return _pair(
        "cross_entropy",
        f"{classes} classes",
        inputs,
        lambda operands: normal(*operands["labels"].shape),
        ops.cross_entropy_grad,
    )


def _norm(op: str, width: int) -> Iterator[Case]:
    def inputs(n: int) -> Operands:
        offset = {"offset": normal(width)} if op == "layer_norm" else {}
        return {"x": normal(*_batch((width,), n)), "scale": positive(width), **offset}

    def gradient(x: gh.Array, scale: gh.Array, dy: gh.Array, **_: gh.Array) -> Any:
        return getattr(ops, f"{op}_grad")(x, scale, dy)

    return _pair(op, f"width {width}", inputs, _like_x, gradient)


def _pooling(op: str, channels: int, side: int, window: int, stride: int) -> Iterator[Case]:
    padding = int(window == 3)
    pooled = (side + 2 * padding - window) // stride + 1

    def images(extent: int, axis: int) -> Shape:
        return (channels, extent, extent) if axis == 1 else (extent, extent, channels)

    def inputs(axis: int, n: int) -> Operands:
        options = {"window": window, "stride": stride, "padding": padding, "feature_index": axis}
        return {"x": normal(*_batch(images(side, axis), n)), **options}

    def dy(operands: Operands) -> Input:
        return normal(operands["x"].shape[0], *images(pooled, operands["feature_index"]))

    def gradient(x: gh.Array, **operands: Any) -> Any:
        return getattr(ops, f"{op}_grad")(x if op == "max_pool" else x.shape, **operands)

    for layout, axis in ("NCHW", 1), ("NHWC", 3):
        what = f"{window} by {window}, stride {stride}, {layout}"
        yield from _pair(op, what, partial(inputs, axis), dy, gradient)


def _activation(op: str, what: str, **options: bool) -> Iterator[Case]:
    gradient = getattr(ops, f"{op}_grad")
    return _pair(op, what, lambda n: {"x": normal(*_batch((), n)), **options}, _like_x, gradient)


FAMILIES = {
    "softmax": [
        *_softmax("softmax", "rows of 128", (128,)),
        *_softmax("softmax", "rows of 1000", (1000,)),
        *_softmax("softmax", "rows of 50257", (50257,)),
        *_softmax("softmax", "21 channels", (21, 4096), axis=1),
        *_softmax("log_softmax", "rows of 1000", (1000,)),
    ],
    "cross-entropy": [*_loss(10), *_loss(1000), *_loss(50257)],
    "norms": [*_norm("layer_norm", 768), *_norm("layer_norm", 96), *_norm("rms_norm", 4096)],
    "pooling": [
        *_pooling("max_pool", 64, 112, 3, 2),
        *_pooling("max_pool", 128, 56, 2, 2),
        *_pooling("avg_pool", 128, 56, 2, 2),
        *_pooling("avg_pool", 192, 35, 3, 1),
        *_pooling("avg_pool", 512, 7, 7, 7),
    ],
    "smooth activations": [
        *_activation("gelu", "exact", approximate=False),
        *_activation("gelu", "by tanh", approximate=True),
        *_activation("silu", "float32"),
    ],
}
