"""Train a small network in float32 for a few steps, with its gradients written out."""

import gpuhal as gh
from gpuhal import ops

random = gh.random.Generator(seed=0)
x, first, second = random.normal((32, 10)), random.normal((10, 16)), random.normal((16, 4))
wanted = gh.astype(gh.argmax(x[:, :4], axis=1)[:, None] == gh.arange(4), "float32")
bias = gh.zeros(16, "float32")
for _ in range(3):
    hidden = ops.relu(x @ first + bias)
    logits = gh.tanh(hidden @ second)
    powers = gh.exp(logits - gh.max(logits, axis=1, keepdims=True))
    shares = powers / gh.sum(powers, axis=1, keepdims=True)
    loss = -gh.mean(wanted * gh.log(shares))
    d_logits = (shares - wanted) * (1 - gh.square(logits))
    d_hidden = ops.relu_grad(hidden, d_logits @ second.T)
    second -= 0.01 * (hidden.T @ d_logits)
    first -= 0.01 * (x.T @ d_hidden)
    bias -= 0.01 * gh.sum(d_hidden, axis=0)
    print(f"{loss.item():.4f}")
