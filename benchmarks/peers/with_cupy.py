"""CuPy. Where it has no single function, it gets an `ElementwiseKernel`."""

from functools import partial

import cupy

import gpuhal as gh
from benchmarks.peers import listed, shared
from benchmarks.peers.with_numpy import other_axes, per_channel, shared_table
from gpuhal.cli.bench.case import Contender, Staged


def _kernel(name, reads, code, writes="out"):
    """Return an idiom of one kernel, whose operands are float32 but for `cond`."""

    def declared(names):
        return ", ".join(f"{'bool' if n == 'cond' else 'float32'} {n}" for n in names.split())

    kernel = cupy.ElementwiseKernel(declared(reads), declared(writes), code, f"peer_{name}")
    order = f"{reads} {writes}".split()
    return Staged(lambda **operands: partial(kernel, *(operands[each] for each in order)))


_AFFINE = cupy.ElementwiseKernel(
    "float32 x, float32 gain, float32 shift", "float32 out", "out = x * gain + shift", "peer_affine"
)
_ADAM = """
m += (grad - m) * 0.1f;
v += (grad * grad - v) * 0.001f;
var -= 3.16227766e-4f * m / (sqrtf(v) + 1e-8f);
"""
_INNER = "fabsf(x * y + x) * 0.5f - y"


def _inference(x, out, scale, offset, mean, variance, axis):
    gain = scale / cupy.sqrt(variance + 1e-5)
    return _AFFINE(x, *per_channel(axis, gain, offset - mean * gain), out)


def _training(x, out, scale, offset, axis):
    axes = other_axes(axis)
    return _inference(x, out, scale, offset, x.mean(axes), x.var(axes), axis)


_SHARED = shared_table(cupy)
_TABLE = {
    **_SHARED,
    "select": _kernel("select", "cond x y", "out = cond ? x : y"),
    "leaky_relu": _kernel("leaky_relu", "x", "out = x > 0 ? x : 0.01f * x"),
    "elu": _kernel("elu", "x", "out = x > 0 ? x : expm1f(x)"),
    "sigmoid": _kernel("sigmoid", "x", "out = 1 / (1 + expf(-x))"),
    "relu_grad": _kernel("relu_grad", "y dy", "out = y > 0 ? dy : 0.0f"),
    "elu_grad": _kernel("elu_grad", "y dy", "out = y > 0 ? dy : dy * (y + 1)"),
    "sigmoid_grad": _kernel("sigmoid_grad", "y dy", "out = dy * y * (1 - y)"),
    "tanh_grad": _kernel("tanh_grad", "y dy", "out = dy * (1 - y * y)"),
    "gather": lambda table, at, out: cupy.take(table, at, 0, out),
    "uniform": {
        "": _SHARED["uniform"],
        "cuRAND": lambda out: cupy.random.random_sample(out.shape, dtype=cupy.float32),
    },
    "normal": {
        "": _SHARED["normal"],
        "cuRAND": lambda out: cupy.random.standard_normal(out.shape, dtype=cupy.float32),
    },
    "adam": _kernel("adam", "grad", _ADAM, writes="var m v"),
    "batch_norm_inference": _inference,
    "batch_norm_training": _training,
    "sort": lambda x: cupy.sort(x),  # its sorts are always stable
    "argsort": lambda x: cupy.argsort(x),
    "arithmetic_chain": _kernel("chain", "x y", f"out = (({_INNER}) * x + y) * 0.25f"),
    "tanh_chain": _kernel("tanh_chain", "x y", f"out = tanhf({_INNER}) * x + y"),
}


def contender(device: gh.Device) -> Contender:
    """Return CuPy, on the same GPU."""
    gpu = cupy.cuda.Device(int(device.spec.partition(":")[2]))
    gpu.use()

    def idioms(case, _):
        return {} if "ordered" in case.tags else listed(_TABLE, case)  # `add.at` is atomic

    def take(x):
        copy = shared(x, cupy.from_dlpack, cupy.asarray).copy()
        gpu.synchronize()
        return copy

    return Contender("CuPy", cupy.__version__, idioms, take, gpu.synchronize)
