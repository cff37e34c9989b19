"""Record PyTorch's convolution and attention, with their gradients, computed in float64.

Run `python -m tests.vectors.record_conv_and_attention`. Inputs are multiples of 1/16, which every
float dtype holds exactly.
"""

import json
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

CONVOLUTIONS = {  # the shapes of x and the weights, and the options
    "plain": ((2, 3, 9), (4, 3, 3), {}),
    "strided": ((1, 2, 17), (9, 2, 4), {"stride": 3, "padding": 2, "dilation": 2}),
    "stride-past-window": ((2, 2, 11), (3, 2, 2), {"stride": 4}),
    "padding-past-window": ((1, 2, 4), (3, 2, 2), {"padding": 3}),
    "image": ((2, 8, 5, 4), (9, 8, 3, 3), {"padding": 1}),
    "uneven": (
        (1, 3, 8, 9),
        (8, 3, 3, 2),
        {"stride": [2, 1], "padding": [0, 2], "dilation": [1, 3]},
    ),
    "shared-factor": ((1, 2, 13, 6), (3, 2, 3, 2), {"stride": [4, 2], "dilation": 2, "padding": 1}),
    "same": ((1, 2, 5, 6), (3, 2, 2, 4), {"padding": "same"}),
    "pointwise": ((2, 9, 3, 3), (8, 9, 1, 1), {"stride": 2}),
    "groups": ((1, 6, 4, 5), (16, 3, 2, 2), {"groups": 2, "padding": 1}),
    "depthwise": ((1, 9, 5, 9), (9, 1, 3, 3), {"groups": 9, "padding": 1}),
    "multiplier": ((2, 3, 6, 5), (6, 1, 3, 3), {"groups": 3, "stride": 2, "padding": 1}),
    "volume": ((2, 2, 4, 5, 4), (8, 2, 2, 3, 2), {"stride": [1, 2, 1], "padding": [1, 1, 0]}),
}
ATTENTIONS = {  # the shapes of q, k and v; the mask's dtype and shape; and the options
    "plain": ((2, 2, 5, 4), (2, 2, 7, 4), (2, 2, 7, 3), None, {}),
    "no-heads": ((5, 3), (6, 3), (6, 3), None, {"scale": -0.75}),
    "causal": ((1, 70, 2), (1, 70, 2), (1, 70, 2), None, {"causal": True}),
    "cache": ((2, 5, 4), (2, 9, 4), (2, 9, 4), None, {"causal": True}),
    "more-queries": ((1, 7, 4), (1, 4, 4), (1, 4, 4), None, {"causal": True}),
    "one-query": ((2, 1, 8), (2, 9, 8), (2, 9, 33), None, {"causal": True}),
    "grouped": ((2, 6, 4, 3), (2, 2, 5, 3), (2, 2, 5, 3), (bool, (6, 4, 5)), {}),
    "broadcast": ((2, 1, 1, 4, 3), (3, 2, 5, 3), (1, 2, 5, 2), None, {}),
    "key-padding": (
        (2, 2, 6, 4),
        (2, 2, 6, 4),
        (2, 2, 6, 4),
        (bool, (2, 1, 1, 6)),
        {"causal": True},
    ),
    "added": ((2, 5, 4), (1, 6, 4), (1, 6, 4), (float, (5, 6)), {"scale": 1.5}),
}

random = np.random.default_rng(0)


def draw(shape):
    return np.float32(random.integers(-32, 33, shape) / 16)


def differentiated(function, inputs):
    """Return the inputs with a `dy`, and the function's result with its gradients."""
    leaves = {
        name: torch.tensor(x, dtype=torch.float64, requires_grad=True) for name, x in inputs.items()
    }
    y = function(**leaves)
    y.backward(torch.tensor(dy := draw(tuple(y.shape))))
    outputs = {"y": y.detach()} | {f"d{name}": leaf.grad for name, leaf in leaves.items()}
    return inputs | {"dy": dy}, {name: each.numpy() for name, each in outputs.items()}


def convolution(x, weights, attrs):
    function = getattr(functional, f"conv{len(x) - 2}d")
    inputs = {"x": draw(x), "weights": draw(weights), "bias": draw(weights[0])}
    return differentiated(lambda x, weights, bias: function(x, weights, bias, **attrs), inputs)


def attention(q, k, v, masked, attrs):
    given, added = {}, np.zeros((q[-2], k[-2]))
    if masked:
        seen = random.random(masked[1]) < 0.6
        given["mask"] = seen if masked[0] is bool else np.where(seen, draw(masked[1]), -np.inf)
        added = added + (np.where(seen, 0, -np.inf) if masked[0] is bool else given["mask"])
    if attrs.get("causal"):  # PyTorch's own option aligns the first query with the first key
        added = np.where(np.tri(q[-2], k[-2], k[-2] - q[-2], dtype=bool), added, -np.inf)
    grouped = len(q) > 2 and q[-3] > k[-3]

    def function(q, k, v):
        options = {"scale": attrs.get("scale"), "enable_gqa": grouped}
        return functional.scaled_dot_product_attention(q, k, v, torch.tensor(added), **options)

    inputs, outputs = differentiated(function, {"q": draw(q), "k": draw(k), "v": draw(v)})
    return inputs | given, outputs


def record(family, compute, table):
    listed, arrays = [], {}
    for name, arguments in table.items():
        case = {"id": f"{family}-{name}", "op": family, "source": f"torch {torch.__version__}"}
        case |= {"attrs": arguments[-1], "rtol": 1e-5, "atol": 1e-5, "tags": []}
        for part, values in zip(("inputs", "outputs"), compute(*arguments), strict=True):
            case[part] = {key: f"{name}.{key}" for key in values}
            for key, value in values.items():
                arrays[f"{name}.{key}"] = np.float32(value) if value.dtype.kind == "f" else value
        listed.append(json.dumps(case))
    path = Path(__file__).with_name(family)
    path.with_suffix(".json").write_text("[\n" + ",\n".join(listed) + "\n]\n")
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    record("conv", convolution, CONVOLUTIONS)
    record("attention", attention, ATTENTIONS)
