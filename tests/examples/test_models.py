import numpy as np
import pytest

import gpuhal as gh
from tests.examples import small_models
from tests.examples.small_models import COUNT, HEADS, IMAGES, PROMPT

pytestmark = pytest.mark.large


@pytest.fixture
def saved(tmp_path):
    def save(weights):
        save_file(weights, path := tmp_path / "model.safetensors")
        return path

    save_file = pytest.importorskip("safetensors.numpy").save_file
    return save


@pytest.fixture
def record():
    with np.load(small_models.RECORD) as opened:
        yield opened


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_gpt2_writes_what_pytorch_does(dtype, saved, record):
    from examples.models.gpt2 import GPT2

    model = GPT2(saved(small_models.gpt2()), dtype, HEADS, context=12)
    tokens = record[f"{dtype} tokens"].tolist()
    assert model.generate(PROMPT, COUNT) == tokens
    model.plan()
    model.generate(PROMPT[::-1], COUNT)  # which leaves other keys in the cache
    assert model.generate(PROMPT, COUNT) == tokens
    logits = model.logits(gh.asarray(tokens[-1:]), gh.asarray([len(PROMPT) + COUNT - 1]))
    np.testing.assert_allclose(logits.numpy(), record[f"{dtype} logits"], 1e-5, 1e-5)


def test_resnet_scores_as_pytorch_does(saved, record):
    from examples.models.resnet import ResNet

    logits = ResNet(saved(small_models.resnet())).logits(gh.asarray(IMAGES))
    np.testing.assert_allclose(logits.numpy(), record["classes"], 1e-5, 1e-5)
