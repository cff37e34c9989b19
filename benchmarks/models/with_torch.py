"""The examples' networks in eager PyTorch, with none of the overhead of its modules."""

import torch
from torch.nn import functional


class GPT2:
    """With `transposed`, the matrices lie as `torch.nn.Linear` has them, and else as published."""

    def __init__(self, weights, heads=12, context=128, *, transposed=False):
        self.weights = {
            name.removeprefix("transformer."): (
                x.T.contiguous().T if transposed and ".h." in name and x.ndim == 2 else x
            )
            for name, x in weights.items()
        }
        layers = sum(name.endswith("ln_1.weight") for name in weights)
        self.embedding = self.weights["wte.weight"]
        width = self.embedding.shape[1] // heads
        self.caches = self.embedding.new_zeros((layers, 2, 1, heads, context, width)).unbind()

    def _pair(self, name):
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _linear(self, x, name):
        weight, bias = self._pair(name)
        return torch.addmm(bias, x, weight)

    def _norm(self, x, name):
        return functional.layer_norm(x, x.shape[1:], *self._pair(name))

    def logits(self, tokens, start):
        """Take a whole prompt at 0, or one token at a later place."""
        end = start + len(tokens)
        x = self.embedding[tokens] + self.weights["wpe.weight"][start:end]
        for layer, cache in enumerate(self.caches):
            h = f"h.{layer}"
            qkv = self._linear(self._norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn")
            qkv = qkv.view(1, len(x), 3, cache.shape[2], -1).permute(2, 0, 3, 1, 4)
            cache[..., start:end, :] = qkv[1:]
            keys, values = cache[..., :end, :]
            y = functional.scaled_dot_product_attention(qkv[0], keys, values, is_causal=not start)
            x = x + self._linear(y.transpose(1, 2).reshape(x.shape), f"{h}.attn.c_proj")
            y = self._linear(self._norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
            x = x + self._linear(functional.gelu(y, approximate="tanh"), f"{h}.mlp.c_proj")
        return functional.linear(self._norm(x[-1:], "ln_f"), self.embedding)

    def generate(self, prompt, count):
        """Return the likeliest tokens, one after another."""
        tokens = [self.logits(torch.tensor(prompt, device=self.embedding.device), 0).argmax(1)]
        for place in range(len(prompt), len(prompt) + count - 1):
            tokens.append(self.logits(tokens[-1], place).argmax(1))
        return torch.cat(tokens).tolist()


class ResNet:
    """Images have the axes (batch, channel, height, width), in the memory format `layout`."""

    def __init__(self, weights, layout=torch.contiguous_format):
        self.weights = {
            name: x.contiguous(memory_format=layout) if x.ndim == 4 else x
            for name, x in weights.items()
        }

    def _layer(self, x, conv, norm, stride=1):
        taps = self.weights[f"{conv}.weight"]
        parts = "running_mean", "running_var", "weight", "bias"
        y = functional.conv2d(x, taps, None, stride, taps.shape[-1] // 2)
        return functional.batch_norm(y, *(self.weights[f"{norm}.{part}"] for part in parts))

    def logits(self, images):
        """Score each class for each image."""
        x = functional.max_pool2d(self._layer(images, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for stage in range(1, 5):
            for block in range(2):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
                y = self._layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
                y = self._layer(y, f"{name}.conv2", f"{name}.bn2")
                if stride == 2:
                    x = self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
                x = y.add_(x).relu_()
        return functional.linear(x.mean((2, 3)), self.weights["fc.weight"], self.weights["fc.bias"])
