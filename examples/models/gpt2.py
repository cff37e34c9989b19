"""Continue a text with DistilGPT2, always taking the likeliest token.

    pip install safetensors huggingface_hub "tokenizers>=1"
    python examples/models/gpt2.py "The history of the telescope" [bfloat16]

The first run downloads 350 MB of weights.
"""

import sys

from safetensors.numpy import load_file

import gpuhal as gh
from gpuhal import ops

NAME = "distilbert/distilgpt2"


class GPT2:
    """The matrices are kept in `dtype`, and a text may have `context` tokens."""

    def __init__(self, path: str, dtype: str = "float32", heads: int = 12, context: int = 128):
        self.weights = {}
        for name, x in load_file(path).items():
            if x.ndim == 2 and ".h." in name:  # a product with one token reads rows the fastest
                x = x.T.copy()
            if x.ndim <= 2:  # the file also has a causal mask for each layer
                own = gh.asarray(x, dtype if x.ndim == 2 else "float32")
                self.weights[name.removeprefix("transformer.")] = own
        layers = sum(name.endswith("ln_1.weight") for name in self.weights)
        width = self.weights["wte.weight"].shape[1] // heads
        self.caches = [gh.zeros((2, heads, context, width), "float32") for _ in range(layers)]
        self.places = gh.arange(context)
        self.step = self.next_token

    def linear(self, x: gh.Array, name: str) -> gh.Array:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, x: gh.Array, name: str) -> gh.Array:
        return ops.layer_norm(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def logits(self, tokens: gh.Array, places: gh.Array) -> gh.Array:
        """Cache the keys and values of tokens at some places, and score the token after them."""
        embedding = self.weights["wte.weight"]
        x = embedding[tokens].astype("float32") + self.weights["wpe.weight"][places]
        seen = self.places <= places[:, None]
        for number, cache in enumerate(self.caches):
            h = f"h.{number}"
            qkv = self.linear(self.norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn")
            qkv = gh.permute_dims(qkv.reshape(len(x), 3, cache.shape[1], -1), (1, 2, 0, 3))
            ops.scatter(cache, places, qkv[1:], axis=2)
            y = ops.attention(qkv[0], cache[0], cache[1], mask=seen)
            x = x + self.linear(gh.permute_dims(y, (1, 0, 2)).reshape(x.shape), f"{h}.attn.c_proj")
            y = self.linear(self.norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
            x = x + self.linear(ops.gelu(y, approximate=True), f"{h}.mlp.c_proj")
        return self.norm(x[-1:], "ln_f") @ embedding.T

    def next_token(self, tokens: gh.Array, places: gh.Array) -> tuple[gh.Array, gh.Array]:
        """Return the next token and its place, which stay on the device."""
        return gh.argmax(self.logits(tokens, places), axis=1), places[-1:] + 1

    def plan(self) -> None:
        """Record the step from one token to the next, so that Python does not repeat it."""
        self.step = gh.plan(self.next_token, gh.zeros(1, "int64"), gh.zeros(1, "int64"))

    def generate(self, prompt: list[int], count: int) -> list[int]:
        """Return the tokens that follow a prompt."""
        steps = [self.next_token(gh.asarray(prompt), gh.arange(len(prompt)))]
        while len(steps) < count:
            steps.append(self.step(*steps[-1]))
        return gh.concat([token for token, _ in steps]).numpy().tolist()


def main(text: str = "The history of the telescope", dtype: str = "float32") -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json")).compile()
    prompt, count = tokenizer.encode(text).ids, 40
    model = GPT2(hf_hub_download(NAME, "model.safetensors"), dtype, context=len(prompt) + count)
    model.plan()
    print(text + tokenizer.decode(model.generate(prompt, count)))


if __name__ == "__main__":
    main(*sys.argv[1:3])
