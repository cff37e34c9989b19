"""Convolution and attention, as well-known networks have them. No row counts in the mean."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Operands, Staged, Work
from gpuhal.cli.bench.inputs import Shape, mask, normal, whole

_HEAD_WIDTH = 64


def _conv(
    what: str, channels: tuple[int, int], space: Shape, taps: int, **given: int
) -> Iterator[Case]:
    """The padding keeps the size, but for the stride. At a CPU's large size the batch is 16."""
    options = {"stride": 1, "dilation": 1, "groups": 1, "feature_index": 1} | given
    options["padding"] = taps // 2 * options["dilation"]

    def inputs(other: str, n: int) -> Operands:
        before, after = [max(n >> 20, 1), *space], [max(n >> 20, 1)]
        after += [extent // options["stride"] for extent in space]
        for shape, count in zip((before, after), channels, strict=True):
            shape.insert(options["feature_index"], count)
        weights = whole(channels[1], channels[0] // options["groups"], *[taps] * len(space))
        third = whole(*after) if other == "dy" else whole(channels[1])
        return {"x": whole(*before), "weights": weights, other: third, **options}

    # The sums are exact, unless a library goes through Winograd's or Fourier's transform.
    yield Case(f"conv, {what}", "conv", partial(inputs, "bias"), ops.conv, tolerance=1e-2)
    name = f"conv gradient, {what}"
    yield Case(name, "conv_grad", partial(inputs, "dy"), ops.conv_grad, tolerance=1e-2)


CONVOLUTION = [
    *_conv("3 by 3, NCHW", (64, 64), (56, 56), 3),
    *_conv("3 by 3, NHWC", (64, 64), (56, 56), 3, feature_index=3),
    *_conv("3 by 3, stride 2", (128, 256), (28, 28), 3, stride=2),
    *_conv("3 by 3, 512 channels", (512, 512), (7, 7), 3),
    *_conv("1 by 1", (256, 64), (56, 56), 1),
    *_conv("7 by 7, from 3 channels", (3, 64), (224, 224), 7, stride=2),
    *_conv("depthwise, NCHW", (128, 128), (56, 56), 3, groups=128),
    *_conv("depthwise, NHWC", (128, 128), (56, 56), 3, groups=128, feature_index=3),
    *_conv("one axis, dilated", (128, 128), (1024,), 5, dilation=2),
    *_conv("three axes", (32, 32), (16, 16, 16), 3),
]


def _heads(heads: int, queries: int, keys: int) -> Operands:
    lengths = {"q": queries, "k": keys, "v": keys}
    return {name: normal(1, heads, length, _HEAD_WIDTH) for name, length in lengths.items()}


def _gradient(dy: gh.Array, **operands: Any) -> Work:
    return partial(ops.attention_grad, y=ops.attention(**operands), dy=dy, **operands)


def _attention(what: str, length: int, *, masked: bool = False, causal: bool = False) -> list[Case]:
    """At a CPU's large size there are 2^14 queries in all."""

    def inputs(n: int) -> Operands:
        seen = mask(length, length) if masked else None
        heads = _heads(max((n >> 10) // length, 1), length, length)
        return {**heads, "mask": seen, "causal": causal}

    def with_dy(n: int) -> Operands:
        return {**inputs(n), "dy": inputs(n)["q"]}

    name = f"{length} {what}"
    return [
        Case(f"attention, {name}", "attention", inputs, ops.attention, tolerance=1e-4),
        Case(
            f"attention gradient, {name}",
            "attention_grad",
            with_dy,
            Staged(_gradient),
            tolerance=1e-4,
        ),
    ]


ATTENTION = [
    *_attention("tokens", 512),
    *_attention("tokens, masked", 512, masked=True),
    *_attention("tokens, causal", 2048, causal=True),
    Case(
        "attention, one query to 1024 keys",
        "attention",
        lambda n: {**_heads(max(n >> 18, 1), 1, 1024), "mask": None, "causal": False},
        ops.attention,
        tolerance=1e-4,
    ),
    Case(
        "attention and its gradient, at ten times the length",
        "attention_step",
        lambda n: _heads(4, max(n >> 15, 1), max(n >> 15, 1)),
        lambda q, k, v: ops.attention_grad(q, k, v, ops.attention(q, k, v), q),
        ("tenfold",),
        tolerance=1e-4,
    ),
]
