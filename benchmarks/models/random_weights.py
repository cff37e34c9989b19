"""Stand-ins for the published weights, with their names and by default their shapes."""

import numpy as np

Weights = dict[str, np.ndarray]


class _Maker:
    def __init__(self) -> None:
        self.weights: Weights = {}
        self._random = np.random.RandomState(0)  # whose numbers never change with NumPy's version

    def add(self, name: str, *shape: int, around: float = 0, within: float = 0.2) -> None:
        drawn = self._random.uniform(around - within, around + within, shape)
        self.weights[name] = drawn.astype("float32")

    def norm(self, name: str, width: int) -> None:
        self.add(f"{name}.weight", width, around=1)
        self.add(f"{name}.bias", width)


def gpt2(words: int = 50257, width: int = 768, layers: int = 6, context: int = 1024) -> Weights:
    """Return weights like DistilGPT2's."""
    make = _Maker()
    make.add("wte.weight", words, width)
    make.add("wpe.weight", context, width, within=1)
    make.norm("ln_f", width)
    sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(layers):
        make.norm(f"h.{layer}.ln_1", width)
        make.norm(f"h.{layer}.ln_2", width)
        make.weights[f"h.{layer}.attn.bias"] = np.tri(context, dtype="float32")[None, None]
        for name, multiples in sizes.items():
            inputs, outputs = (width * each for each in multiples)
            make.add(f"h.{layer}.{name}.weight", inputs, outputs, within=2 / inputs**0.5)
            make.add(f"h.{layer}.{name}.bias", outputs)
    return {f"transformer.{name}": x for name, x in make.weights.items()}


def resnet(width: int = 64, classes: int = 1000) -> Weights:
    """Return weights like ResNet-18's."""
    make = _Maker()

    def layer(conv: str, norm: str, inputs: int, outputs: int, taps: int) -> None:
        make.add(f"{conv}.weight", outputs, inputs, taps, taps, within=2 / taps / inputs**0.5)
        make.norm(norm, outputs)
        make.add(f"{norm}.running_mean", outputs)
        make.add(f"{norm}.running_var", outputs, around=1)

    layer("conv1", "bn1", 3, width, 7)
    inputs = width
    for stage in range(4):
        for block in range(2):
            name, outputs = f"layer{stage + 1}.{block}", width << stage
            layer(f"{name}.conv1", f"{name}.bn1", inputs, outputs, 3)
            layer(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3)
            if inputs != outputs:
                layer(f"{name}.downsample.0", f"{name}.downsample.1", inputs, outputs, 1)
            inputs = outputs
    make.add("fc.weight", classes, inputs)
    make.add("fc.bias", classes)
    return make.weights
