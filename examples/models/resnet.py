"""Say what a picture shows, with a ResNet-18 that was trained on ImageNet.

    pip install safetensors huggingface_hub pillow
    python examples/models/resnet.py picture.jpg

The first run downloads 47 MB of weights.
"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

import gpuhal as gh
from gpuhal import ops

NAME = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class ResNet:
    """Images have the axes (batch, height, width, channel)."""

    def __init__(self, path: str):
        self.weights = {name: gh.asarray(x) for name, x in load_file(path).items()}

    def layer(self, x: gh.Array, conv: str, norm: str, stride: int = 1) -> gh.Array:
        """Apply a convolution, and the batch norm that follows it."""
        taps = self.weights[f"{conv}.weight"]
        y = ops.conv(x, taps, stride=stride, padding=taps.shape[-1] // 2, feature_index=-1)
        parts = "weight", "bias", "running_mean", "running_var"
        statistics = [self.weights[f"{norm}.{part}"] for part in parts]
        return ops.batch_norm_inference(y, *statistics, epsilon=1e-5, feature_index=-1, out=y)

    def block(self, x: gh.Array, name: str) -> gh.Array:
        """Apply two layers, and add their input. A block that widens also halves the image."""
        stride = 2 if f"{name}.downsample.0.weight" in self.weights else 1
        y = ops.relu_(self.layer(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.layer(y, f"{name}.conv2", f"{name}.bn2")
        if stride == 2:
            x = self.layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return ops.relu(x + y)

    def logits(self, images: gh.Array) -> gh.Array:
        """Score each class for each image."""
        x = ops.relu_(self.layer(images, "conv1", "bn1", 2))
        x = ops.max_pool(x, 3, stride=2, padding=1, feature_index=-1)
        for stage in range(1, 5):
            x = self.block(self.block(x, f"layer{stage}.0"), f"layer{stage}.1")
        return gh.mean(x, axis=(1, 2)) @ self.weights["fc.weight"].T + self.weights["fc.bias"]


def read(picture: str) -> np.ndarray:
    """Return the middle of a picture, at the size and in the units that the network learnt."""
    from PIL import Image, ImageOps

    with Image.open(picture) as image:
        middle = ImageOps.fit(image.convert("RGB"), (224, 224), bleed=0.025)
    return np.float32((np.asarray(middle) / 255 - MEAN) / DEVIATION)


def main(picture: str) -> None:
    from huggingface_hub import hf_hub_download

    model = ResNet(hf_hub_download(NAME, "model.safetensors"))
    chances = ops.softmax(model.logits(gh.asarray(read(picture)[None]))).numpy()[0]
    # These weights come without the names of ImageNet's classes, which another model lists.
    settings = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())
    for best in np.argsort(-chances)[:3]:
        print(f"{chances[best]:6.1%}  {settings['id2label'][str(best)]}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
