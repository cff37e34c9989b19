"""Record PyTorch's autograd on the digits example's first steps, in float64.

    python -m tests.examples.record_digits

Only the data and the initial weights come from the example.
"""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from examples import digits

tokens, labels = map(torch.from_numpy, digits.load())
parameters = [
    torch.from_numpy(p.numpy()).double().requires_grad_() for p in digits.Model().parameters
]
embedding, scale, offset, weights, bias = parameters
optimizer = torch.optim.Adam(parameters, lr=0.002)
record = {}
for step in range(3):
    batch = slice(step * digits.BATCH, (step + 1) * digits.BATCH)
    x = functional.embedding(tokens[batch], embedding).sum(1)
    hidden = functional.batch_norm(x, None, None, scale, offset, training=True).relu()
    losses = functional.cross_entropy(hidden @ weights + bias, labels[batch], reduction="none")
    optimizer.zero_grad()
    losses.mean().backward()
    record[f"losses {step}"] = losses.detach().numpy()
    for place, parameter in enumerate(parameters):
        record[f"gradient {step} {place}"] = np.float32(parameter.grad.numpy().ravel()[::7])
    # PyTorch adds epsilon to the corrected root, and TensorFlow and gpuhal to the uncorrected one.
    optimizer.param_groups[0]["eps"] = 1e-5 / (1 - 0.999 ** (step + 1)) ** 0.5
    optimizer.step()
np.savez_compressed(Path(__file__).with_name("digits.npz"), **record)
