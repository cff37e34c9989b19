"""A result has the same bits whether a tuned, a general or an unoptimised kernel made it.

These tests also bring the general kernels into CI's record of launches.
"""

import hashlib

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.kernels import background
from tests.support import run_python

OPS = {
    "arithmetic": lambda x, i: (x - x[0]) * x / 3,
    "math": lambda x, i: gh.tanh(gh.log(gh.exp(x))),
    "half": lambda x, i: gh.astype(x, "float16") * 3,
    "transpose": lambda x, i: ops.snapshot(x.T),
    "sum": lambda x, i: gh.sum(x),
    "sum of rows": lambda x, i: gh.sum(x, axis=1),
    "variance of columns": lambda x, i: gh.var(x, axis=0),
    "argmax": lambda x, i: gh.argmax(x, axis=1),
    "scan of rows": lambda x, i: gh.cumulative_sum(x, axis=1),
    "scan of columns": lambda x, i: gh.cumulative_sum(x, axis=0),
    "matmul": lambda x, i: x.T @ x,
    "sort": lambda x, i: gh.sort(x, axis=1),
    "argsort": lambda x, i: gh.argsort(x.reshape(-1)),
    "gather": lambda x, i: x[i],
    "scatter": lambda x, i: ops.scatter(ops.snapshot(x), i, x, op="add"),
    "mask": lambda x, i: x[x > 0],
    "concat": lambda x, i: gh.concat([x, x[1:]]),
    "normal": lambda x, i: gh.random.Generator(seed=1).normal(x.shape),
    "batch norm": lambda x, i: ops.batch_norm_training(x, x[0], x[1]).y,
}
SHAPES = (700, 7), (45, 300)


def digest(name, shape):
    random = np.random.default_rng(0)
    x, indices = random.standard_normal(shape, "float32"), random.integers(0, 40, shape[0])
    result = OPS[name](gh.asarray(x), gh.asarray(indices)).numpy()
    return hashlib.sha256(result.tobytes()).hexdigest()


@pytest.mark.parametrize("shape", SHAPES, ids=["narrow", "wide"])
@pytest.mark.parametrize("name", OPS)
def test_general_and_tuned_kernels_agree(name, shape):
    with background.using("general"):
        general = digest(name, shape)
    with background.using("wait"):
        assert general == digest(name, shape)


def test_a_first_run_with_an_empty_cache_agrees_too(device, tmp_path):
    if not device.capabilities.cpu_shape:
        pytest.skip("only a CPU has quick builds")
    code = """
    from tests.kernels.test_tiers import OPS, SHAPES, digest
    print(*(digest(name, shape) for name in OPS for shape in SHAPES))
    """
    cold = {"GPUHAL_COMPILE": "auto", "GPUHAL_CACHE_DIR": str(tmp_path)}
    child = run_python(code, device=device, env=cold)
    with background.using("wait"):
        tuned = [digest(name, shape) for name in OPS for shape in SHAPES]
    assert child.stdout.split() == tuned, child.stderr
