"""Small random networks. Run as a module, this records what PyTorch makes of them, in float64.

python -m tests.examples.small_models
"""

from pathlib import Path

import numpy as np

from benchmarks.models import random_weights

RECORD = Path(__file__).with_suffix(".npz")
PROMPT, COUNT, HEADS = [3, 1, 4, 1, 5], 6, 2
IMAGES = np.random.RandomState(0).standard_normal((2, 40, 33, 3)).astype("float32")


def gpt2():
    return random_weights.gpt2(words=50, width=16, layers=2, context=12)


def resnet():
    return random_weights.resnet(width=4, classes=10)


def _record():
    import torch

    from benchmarks.models import with_torch

    def exact(weights, matrices=torch.float32):
        tensors = {name: torch.from_numpy(x) for name, x in weights.items()}
        return {
            name: (x.to(matrices) if x.ndim == 2 else x).double() for name, x in tensors.items()
        }

    images = torch.from_numpy(IMAGES).double().movedim(3, 1)
    record = {"classes": with_torch.ResNet(exact(resnet())).logits(images).numpy()}
    for dtype in "float32", "bfloat16":
        model = with_torch.GPT2(exact(gpt2(), getattr(torch, dtype)), HEADS)
        tokens = record[f"{dtype} tokens"] = model.generate(PROMPT, COUNT)
        record[f"{dtype} logits"] = model.logits(torch.tensor(PROMPT + tokens), 0).numpy()
    np.savez_compressed(RECORD, **record)


if __name__ == "__main__":
    _record()
