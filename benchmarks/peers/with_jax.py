"""`jax.jit` on the CPU. What a case writes is donated, so that XLA reuses that memory."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import gpuhal as gh
from benchmarks.peers import listed
from benchmarks.peers.with_numpy import other_axes, per_channel
from gpuhal.cli.bench.case import Contender, Staged
from gpuhal.cli.bench.cases.programs import arithmetic_chain, tanh_chain
from gpuhal.cli.bench.inputs import Input

_UNCHECKED = "promise_in_bounds"


def _adam(var, m, v, grad):
    m, v = m + (grad - m) * 0.1, v + (grad * grad - v) * 0.001
    return var - 1e-3 * 0.001**0.5 / 0.1 * m / (jnp.sqrt(v) + 1e-8), m, v


def _inference(x, out, scale, offset, mean, variance, axis):
    gain = scale * jax.lax.rsqrt(variance + 1e-5)
    gain, shift = per_channel(axis, gain, offset - mean * gain)
    return x * gain + shift


def _training(x, out, scale, offset, axis):
    axes = other_axes(axis)
    return _inference(x, out, scale, offset, x.mean(axes), x.var(axes), axis)


def _gradient(x, dy, scale, mean, inv_stddev, axis):
    scale, mean, inv_stddev = per_channel(axis, scale, mean, inv_stddev)
    average = partial(jnp.mean, axis=other_axes(axis), keepdims=True)
    normalised = (x - mean) * inv_stddev
    return scale * inv_stddev * (dy - average(dy) - normalised * average(dy * normalised))


# It has no masking, whose shape `jit` cannot know, and no list whose length may change.
_TABLE = {
    "copy": lambda x, out: jnp.copy(x),
    "cast": lambda x, out: x.astype(out.dtype),
    "add": lambda x, y, out: x + y,
    "divide": lambda x, y, out: x / y,
    "less": lambda x, y, out: x < y,
    "select": lambda cond, x, y, out: jnp.where(cond, x, y),
    "relu": lambda x, out: jax.nn.relu(x),
    "leaky_relu": lambda x, out: jax.nn.leaky_relu(x),
    "elu": lambda x, out: jax.nn.elu(x),
    "sigmoid": lambda x, out: jax.nn.sigmoid(x),
    "tanh": lambda x, out: jnp.tanh(x),
    "exp": lambda x, out: jnp.exp(x),
    "log": lambda x, out: jnp.log(x),
    "sqrt": lambda x, out: jnp.sqrt(x),
    "relu_grad": lambda y, dy, out: jnp.where(y > 0, dy, 0),
    "elu_grad": lambda y, dy, out: jnp.where(y > 0, dy, dy * (y + 1)),
    "sigmoid_grad": lambda y, dy, out: dy * y * (1 - y),
    "tanh_grad": lambda y, dy, out: dy * (1 - y * y),
    "add_": lambda x, y: x + y,
    "relu_": lambda x: jax.nn.relu(x),
    "clamp_": lambda x: jnp.clip(x, -1, 1),
    "gather": lambda table, at, out: table.at[at].get(mode=_UNCHECKED),
    "scatter_add": lambda table, at, x: table.at[at].add(x, mode=_UNCHECKED),
    "uniform": lambda out, key: jax.random.uniform(key, out.shape, out.dtype),
    "normal": lambda out, key: jax.random.normal(key, out.shape, out.dtype),
    "adam": _adam,
    "batch_norm_training": _training,
    "batch_norm_inference": _inference,
    "batch_norm_gradient": _gradient,
    "sum": lambda x, axis: x.sum(axis),
    "max": lambda x, axis: x.max(axis),
    "argmax": lambda x, axis: x.argmax(axis),
    "var": lambda x, axis: x.var(axis),
    "cumulative_sum": lambda x, out, axis: jnp.cumsum(x, axis),
    "sort": lambda x: jnp.sort(x, stable=True),
    "argsort": lambda x: jnp.argsort(x, stable=True),
    "matmul": lambda x, y, out: x @ y,
    "narrow_weights": lambda x, w, out: x @ w,
    "fft": lambda x: jnp.fft.fft(x),
    "fftn": lambda x: jnp.fft.fftn(x),
    "arithmetic_chain": lambda x, y, out: arithmetic_chain(jnp, x, y),
    "tanh_chain": lambda x, y, out: tanh_chain(jnp, x, y),
    "new_add": lambda x, y: x + y,
    "new_exp": lambda x: jnp.exp(x),
    "new_select": lambda cond, x, y: jnp.where(cond, x, y),
}


def _jitted(function, case, described):
    """Return an idiom that is compiled beforehand, with the case's views fused into it."""
    written = case.written(described)
    views = {name: each.seen for name, each in described.items() if isinstance(each, Input)}
    constants = {name: each for name, each in described.items() if name not in views}
    extra = {"key": jax.random.key(0)} if "random" in case.tags else {}
    read = [name for name in views if name not in written]

    def traced(donated, others, extra):
        arrays = zip((*written, *read), (*donated, *others), strict=True)
        results = function(**{name: views[name](x) for name, x in arrays}, **constants, **extra)
        return results if isinstance(results, tuple) else (results,)

    # Unless it is kept, an `out` that is never read is dropped before it can be donated.
    jitted = jax.jit(traced, donate_argnums=0, keep_unused=True)

    def prepare(**operands):
        donated, others = (tuple(operands[name] for name in names) for names in (written, read))
        compiled = jitted.lower(donated, others, extra).compile()

        def work():
            nonlocal donated
            results = compiled(donated, others, extra)
            results[0].block_until_ready()
            donated = results if written else ()
            return results

        return work

    return Staged(prepare)


def contender(device: gh.Device) -> Contender:
    """Return JAX."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # spares it a hop between threads

    def idioms(case, described):
        return {way: _jitted(f, case, described) for way, f in listed(_TABLE, case).items()}

    def take(x):
        # Memory that it borrows from NumPy cannot be donated.
        return jax.device_put(x.numpy()).copy().block_until_ready()

    def pair(ours, theirs):
        return ours.numpy(), np.array(theirs)

    return Contender(
        "jax.jit", jax.__version__, idioms, take, pair=pair, compiles=False, donates=True
    )
