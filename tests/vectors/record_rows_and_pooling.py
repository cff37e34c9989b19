"""Record PyTorch's softmax, losses, norms, pooling and smooth activations, computed in float64.

Run `python -m tests.vectors.record_rows_and_pooling`. A record's name begins with its op.
"""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from tests.vectors.record_conv_and_attention import differentiated, draw, random, record

SOFTMAXES = {  # the shape of x, and the options
    "short": ((5, 3), {}),
    "ragged": ((2, 75), {}),
    "whole": ((2, 64), {"axis": 1}),
    "middle": ((2, 5, 35), {"axis": 1}),
    "first": ((19, 3), {"axis": 0}),
}
REDUCTIONS = {"all": ((3, 5), {}), "kept": ((3, 4, 5), {"axis": [0, 2], "keepdims": True})}
LOSSES = {"short": ((7, 3), {}), "ragged": ((2, 2, 70), {}), "one-row": ((5,), {})}
NORMS = {  # the shape of x, how many axes a row has, and the options
    "short": ((19, 3), 1, {"epsilon": 0.25}),
    "ragged": ((2, 2, 75), 1, {}),
    "two-axes": ((3, 4, 8), 2, {}),
}
POOLINGS = {
    "line": ((2, 2, 75), {"window": 3, "stride": 1, "padding": 1}),
    "halving": ((1, 3, 5, 38), {"window": 2}),
    "overlapping": ((1, 35, 5, 4), {"window": 3, "stride": 2, "padding": 1}),
    "ceiling": ((2, 2, 6, 7), {"window": [3, 2], "stride": 2, "padding": 1, "ceil_mode": True}),
    "gaps": ((1, 2, 7, 80), {"window": 2, "stride": [3, 37], "ceil_mode": True}),
    "volume": ((2, 2, 4, 5, 4), {"window": [2, 3, 2], "stride": [1, 2, 1], "padding": [1, 1, 0]}),
    "global": ((2, 3, 4, 5), {"window": [4, 5]}),
}
ACTIVATIONS = {
    "gelu-exact": (functional.gelu, 4, {}),
    "gelu-tanh": (partial(functional.gelu, approximate="tanh"), 4, {"approximate": True}),
    "silu-all": (functional.silu, 8, {}),
    "softplus-all": (functional.softplus, 8, {}),
    "erf-all": (torch.erf, 2, {}),
    "erfc-all": (torch.erfc, 2, {}),
    "erfinv-all": (torch.erfinv, 31 / 64, {}),
}


def softmax(op, shape, attrs):
    return differentiated(lambda x: getattr(x, op)(attrs.get("axis", -1)), {"x": draw(shape) * 4})


def logsumexp(_, shape, attrs):
    axes, keeps = attrs.get("axis", list(range(len(shape)))), attrs.get("keepdims", False)
    return differentiated(lambda x: x.logsumexp(axes, keeps), {"x": draw(shape) * 4})


def cross_entropy(_, shape, attrs):
    labels = np.asarray(random.integers(0, shape[-1], shape[:-1]))

    def function(x):
        rows, flat = x.reshape(-1, shape[-1]), torch.tensor(labels).ravel()
        return functional.cross_entropy(rows, flat, reduction="none").reshape(labels.shape)

    inputs, outputs = differentiated(function, {"x": draw(shape) * 4})
    return inputs | {"labels": labels}, outputs


def norm(op, shape, axes, attrs):
    row, centred = shape[-axes:], op == "layer_norm"
    inputs = {"x": draw(shape), "scale": draw(row)} | ({"offset": draw(row)} if centred else {})
    epsilon = attrs.get("epsilon", 1e-5 if centred else 1e-6)

    def function(x, **parameters):
        return getattr(functional, op)(x, row, *parameters.values(), eps=epsilon)

    return differentiated(function, inputs)


def pooling(op, shape, attrs):
    function, options = getattr(functional, f"{op}{len(shape) - 2}d"), dict(attrs)
    window = options.pop("window")
    return differentiated(lambda x: function(x, window, **options), {"x": draw(shape).round()})


def activation(function, spread, attrs):
    inputs = {"x": np.float32(np.arange(-32, 33) / 16 * spread)}
    return differentiated(lambda x: function(x), inputs)


def record_ops(family, *groups):
    table = {
        f"{op}-{name}": (compute, op, *arguments)
        for compute, names, cases in groups
        for op in names.split()
        for name, arguments in cases.items()
    }
    record(family, lambda compute, *arguments: compute(*arguments), table)


if __name__ == "__main__":
    record_ops(
        "softmax",
        (softmax, "softmax log_softmax", SOFTMAXES),
        (logsumexp, "logsumexp", REDUCTIONS),
        (cross_entropy, "cross_entropy", LOSSES),
    )
    record_ops("norms", (norm, "layer_norm rms_norm", NORMS))
    record_ops("pooling", (pooling, "max_pool avg_pool", POOLINGS))
    record("special", activation, ACTIVATIONS)
