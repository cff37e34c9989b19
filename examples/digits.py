"""Train a small classifier of handwritten digits, with the gradients written out.

Each pixel's position and value pick a row of an embedding. The 64 rows are summed, normalised and
rectified, and a dense layer gives the logits. The data is scikit-learn's copy of Alpaydin and
Kaynak's Optical Recognition of Handwritten Digits, so this needs `pip install scikit-learn`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import gpuhal as gh
from gpuhal import ops

PIXELS, LEVELS, WIDTH, CLASSES, BATCH = 64, 17, 64, 10, 64
PRODUCT = gh.Kernel.from_file(Path(__file__).with_name("digits.h"), name="product")
CROSS_ENTROPY = gh.Kernel.from_file(Path(__file__).with_name("digits.h"), name="cross_entropy")


def load() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the images as rows of the embedding, and their labels, in a fixed shuffled order."""
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return (np.arange(PIXELS) * LEVELS + images.astype(np.int64))[order], labels[order]


def product(a: gh.Array, b: gh.Array) -> gh.Array:
    out = gh.empty((a.shape[0], b.shape[1]), "float32")
    strides = [stride // 4 for stride in a.strides + b.strides]
    PRODUCT(out, a, b, *a.shape, b.shape[1], strides, size=out.size)
    return out


def column_sums(x: gh.Array) -> gh.Array:
    return product(gh.ones((1, len(x)), "float32"), x)[0]


class Model:
    def __init__(self, seed: int = 0) -> None:
        random = gh.random.Generator(seed)
        self.embedding = random.truncated_normal((PIXELS * LEVELS, WIDTH), stddev=0.02)
        self.scale, self.offset = gh.ones(WIDTH, "float32"), gh.zeros(WIDTH, "float32")
        self.weights = random.truncated_normal((WIDTH, CLASSES), stddev=WIDTH**-0.5)
        self.bias = gh.zeros(CLASSES, "float32")
        self.parameters = [self.embedding, self.scale, self.offset, self.weights, self.bias]
        self.moments = [[gh.zeros(p.shape, "float32") for p in self.parameters] for _ in "mv"]
        self.steps = gh.zeros((), "float32")  # on the device, so that a plan can count them

    def features(self, tokens: gh.Array) -> gh.Array:
        rows = ops.gather(self.embedding, tokens.T)
        return column_sums(rows.reshape(PIXELS, -1)).reshape(-1, WIDTH)

    def logits(self, hidden: gh.Array) -> gh.Array:
        return ops.add_(product(hidden, self.weights), self.bias)

    def step(self, tokens: gh.Array, labels: gh.Array) -> tuple[gh.Array, list[gh.Array]]:
        """Train on a batch without waiting; return its losses and the parameters' gradients."""
        x = self.features(tokens)
        y, mean, _, inv_stddev = ops.batch_norm_training(x, self.scale, self.offset)
        hidden = ops.relu_(y)  # the gradient needs only the output
        logits, count = self.logits(hidden), len(labels)
        losses, d_logits = gh.empty(count, "float32"), gh.empty(logits.shape, "float32")
        CROSS_ENTROPY(losses, d_logits, logits, labels, count, CLASSES, size=count)

        dy = ops.relu_grad(hidden, product(d_logits, self.weights.T))
        dx, d_scale, d_offset = ops.batch_norm_grad(x, self.scale, mean, inv_stddev, dy)
        d_embedding = gh.zeros(self.embedding.shape, "float32")
        ops.scatter(d_embedding, tokens, dx[:, None], op="add")
        d_weights, d_bias = product(hidden.T, d_logits), column_sums(d_logits)
        gradients = [d_embedding, d_scale, d_offset, d_weights, d_bias]

        ops.add_(self.steps, 1)
        # A row that every image uses has a gradient of 0 but for rounding. With the default
        # epsilon, Adam would blow that noise up to a real step.
        settings = {"lr": 0.002, "epsilon": 1e-5, "step": self.steps}
        ops.apply_adam(self.parameters, *self.moments, gradients, **settings)
        return losses, gradients

    def predict(self, tokens: gh.Array, training_tokens: gh.Array) -> NDArray[np.int64]:
        """Classify, normalising by the statistics of the whole training set."""
        affine = self.scale, self.offset
        _, mean, variance, _ = ops.batch_norm_training(self.features(training_tokens), *affine)
        y = ops.batch_norm_inference(self.features(tokens), *affine, mean, variance)
        return self.logits(ops.relu_(y)).numpy().argmax(axis=1)


def main(epochs: int = 12) -> float:
    host_tokens, host_labels = load()
    tokens, labels = gh.asarray(host_tokens), gh.asarray(host_labels)
    split = 23 * BATCH  # the other 325 images are held out
    model = Model()
    train = gh.plan(lambda *batch: model.step(*batch)[0], tokens[:BATCH], labels[:BATCH])
    for epoch in range(epochs):
        history = ops.TensorList("float32", (BATCH,))
        for start in range(0, split, BATCH):
            history.append(train(tokens[start:][:BATCH], labels[start:][:BATCH]))
        print(f"epoch {epoch + 1:2}: loss {history.stack().numpy().mean():.4f}")
    accuracy = float(np.mean(model.predict(tokens[split:], tokens[:split]) == host_labels[split:]))
    print(f"held-out accuracy on {gh.device()}: {accuracy:.1%}")
    return accuracy


if __name__ == "__main__":
    main()
