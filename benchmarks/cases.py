"""The work that is timed. Every contender reuses its outputs, and returns its main result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal import ops

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """`ours(a)`, `numpy(xp, a)` and `torch(torch, a)` get the inputs as attributes of `a`."""

    name: str
    passes: float
    """The least traffic, in float32 arrays of the benchmark's size."""
    inputs: Callable[[int], Arrays]
    ours: Callable[..., Any]
    numpy: Callable[..., Any] | None
    torch: Callable[..., Any] | None
    tolerance: float = 1e-5
    random: bool = False
    """Results are compared by their mean and spread."""
    deterministic: bool = False
    """On a GPU, only PyTorch's deterministic mode is a peer."""
    gpu_only: bool = False


@lru_cache(6)  # contenders work on copies
def floats(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def vectors(*names: str) -> Callable[[int], Arrays]:
    return lambda n: {name: floats(n, seed=seed) for seed, name in enumerate(names)}


def _select_inputs(n: int) -> Arrays:
    return vectors("x", "y", "out")(n) | {"mask": floats(n, seed=9) > 0}


def _select_numpy(xp: Any, a: Any) -> Any:
    xp.copyto(a.out, a.y)  # `where` has no out=
    xp.copyto(a.out, a.x, where=a.mask)
    return a.out


def _indexed(rows: int, width: int | None) -> Callable[[int], Arrays]:
    def inputs(n: int) -> Arrays:
        row, bound = ((width,), min(rows, n)) if width else ((), min(rows, n))
        indices = np.random.default_rng(0).integers(0, bound, n // (width or 1))
        return {"table": floats(bound, *row), "indices": indices, "x": floats(len(indices), *row)}

    return inputs


def _scatter(name: str, passes: float, rows: int, width: int | None, *, ordered: bool) -> Case:
    return Case(
        name if ordered else f"{name}, any order",
        passes,
        _indexed(rows, width),
        lambda a: ops.scatter(a.table, a.indices, a.x, op="add", deterministic=ordered),
        lambda xp, a: (xp.add.at(a.table, a.indices, a.x), a.table)[1],
        lambda t, a: a.table.index_add_(0, a.indices, a.x),
        tolerance=1e-3,
        deterministic=ordered,
        gpu_only=not ordered,
    )


def _list_inputs(n: int) -> Arrays:
    count = min(10_000, n // 16)
    order = np.random.default_rng(0).permutation(count).tolist()
    return {"x": floats(count, n // count), "out": floats(count, n // count), "order": order}


def _stack(a: Any) -> Any:
    if not hasattr(a, "items"):
        a.items = ops.TensorList(a.x.dtype)
        a.items.scatter(np.argsort(a.order), a.x)  # so that neighbours in the list lie apart
    return a.items.stack(out=a.out)


def _stack_peer(library: Any, a: Any) -> Any:
    if not hasattr(a, "items"):
        a.items = [a.x[row] for row in a.order]
    return library.stack(a.items, out=a.out)


def _slice_inputs(n: int) -> Arrays:
    return {
        "x": floats(4, 4, 2, 2, 2, 2, 2, n // 256),
        "out": floats(4, 2, 2, 2, 2, 2, 2, n // 256),
    }


def _adam_inputs(n: int) -> Arrays:
    return vectors("var", "m", "grad")(n) | {"v": np.ones(n, "float32"), "step": np.ones((), "f4")}


def _adam_torch(t: Any, a: Any) -> Any:
    settings = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    t._fused_adam_(
        [a.var], [a.grad], [a.m], [a.v], [], [a.step], amsgrad=False, maximize=False, **settings
    )
    return a.var


def _batch_norm_cases(layout: str) -> list[Case]:
    """x has 64 channels. It is NCHW to every library; NHWC is a matter of its strides."""

    def inputs(n: int) -> Arrays:
        side = min(64, n // 1024)
        batch = n // (64 * side * side)
        big = {
            name: floats(batch, 64, side, side, seed=i) for i, name in enumerate(["x", "dy", "out"])
        }
        if layout == "NHWC":
            big = {
                k: v.reshape(batch, side, side, 64).transpose(0, 3, 1, 2) for k, v in big.items()
            }
        names = "scale", "offset", "mean", "spread", "first", "second"
        return big | {name: 1 + floats(64, seed=i) ** 2 for i, name in enumerate(names)}

    def training_numpy(xp: Any, a: Any) -> Any:
        mean, variance = a.x.mean((0, 2, 3), keepdims=True), a.x.var((0, 2, 3), keepdims=True)
        xp.subtract(a.x, mean, out=a.out)
        a.out *= a.scale[:, None, None] / xp.sqrt(variance + 1e-5)
        a.out += a.offset[:, None, None]
        return a.out

    def forward_torch(t: Any, a: Any, running: tuple[Any, Any]) -> Any:
        arguments = a.x, a.scale, a.offset, *running, running[0] is None, 0.0, 1e-5
        if a.x.is_cuda:  # cuDNN has no out=, and the allocator there is a pool
            return t.batch_norm(*arguments, True)
        return t.native_batch_norm(*arguments, out=(a.out, a.first.new(), a.second.new()))[0]

    def grad_torch(t: Any, a: Any) -> Any:  # its out= form allocates and then copies
        arguments = a.dy, a.x, a.scale, None, None, a.mean, a.spread, True, 1e-5, [True] * 3
        return t.ops.aten.native_batch_norm_backward(*arguments)[0]

    return [
        Case(
            f"batch norm training, {layout}",
            3,
            inputs,
            lambda a: ops.batch_norm_training(a.x, a.scale, a.offset, out=a.out).y,
            training_numpy,
            lambda t, a: forward_torch(t, a, (None, None)),
            tolerance=1e-2,  # NumPy's float32 sums over an outer axis are that rough
        ),
        Case(
            f"batch norm inference, {layout}",
            2,
            inputs,
            lambda a: ops.batch_norm_inference(a.x, a.scale, a.offset, a.mean, a.spread, out=a.out),
            None,
            lambda t, a: forward_torch(t, a, (a.mean, a.spread)),
        ),
        Case(
            f"batch norm gradient, {layout} (both allocate)",
            5,
            inputs,
            lambda a: ops.batch_norm_grad(a.x, a.scale, a.mean, a.spread, a.dy).dx,
            None,
            grad_torch,
            tolerance=1e-2,
        ),
    ]


def _unary(name: str, numpy: Any, torch: Any) -> Case:
    def inputs(n: int) -> Arrays:
        return {"x": np.abs(floats(n)) if name == "sqrt" else floats(n), "out": floats(n)}

    return Case(
        name,
        2,
        inputs,
        lambda a: getattr(ops, name)(a.x, out=a.out),
        numpy and (lambda xp, a: numpy(xp)(a.x, out=a.out)),
        lambda t, a: torch(t)(a.x, out=a.out),
    )


def _gradient(name: str, torch: Any) -> Case:
    return Case(
        f"{name}_grad",
        3,
        vectors("y", "dy", "out"),
        lambda a: getattr(ops, f"{name}_grad")(a.y, a.dy, out=a.out),
        None,
        lambda t, a: torch(t.ops.aten, a),
    )


def _draw(name: str, torch_name: str) -> Case:
    generator = gh.random.Generator(0)
    method = {"normal": "standard_normal", "uniform": "random"}[name]

    def numpy(xp: Any, a: Any) -> Any:
        if not hasattr(a, "generator"):
            a.generator = xp.random.default_rng(0)
        return getattr(a.generator, method)(a.out.shape, dtype="float32", out=a.out)

    return Case(
        f"random {name}",
        1,
        vectors("out"),
        lambda a: getattr(generator, name)(a.out.shape, out=a.out),
        numpy,
        lambda t, a: getattr(a.out, torch_name)(),
        random=True,
    )


def _with(function: Any, *arguments: Any) -> Any:
    return lambda x, out: function(x, *arguments, out=out)


CASES = [
    Case(
        "snapshot",
        2,
        vectors("x", "out"),
        lambda a: ops.snapshot(a.x, out=a.out),
        lambda xp, a: (xp.copyto(a.out, a.x), a.out)[1],
        lambda t, a: a.out.copy_(a.x),
    ),
    Case(
        "select, random mask",
        3.25,
        _select_inputs,
        lambda a: ops.select(a.mask, a.x, a.y, out=a.out),
        lambda xp, a: _select_numpy(xp, a) if xp is np else xp.where(a.mask, a.x, a.y),
        lambda t, a: t.where(a.mask, a.x, a.y, out=a.out),
    ),
    Case(
        "gather, rows of 64 from 100,000",
        2,
        _indexed(100_000, 64),
        lambda a: ops.gather(a.table, a.indices, out=a.x),
        lambda xp, a: xp.take(a.table, a.indices, 0, a.x),
        lambda t, a: t.index_select(a.table, 0, a.indices, out=a.x),
    ),
    *(
        _scatter("scatter-add, rows of 64 into 100,000", 3, 100_000, 64, ordered=o)
        for o in (True, False)
    ),
    *(
        _scatter("scatter-add, scalars into 65,536", 3, 65_536, None, ordered=o)
        for o in (True, False)
    ),
    Case(
        "rank-8 slice of whole rows",
        2,
        _slice_inputs,
        lambda a: ops.snapshot(ops.strided_slice(a.x, [0, 1], [4, 3]), out=a.out),
        lambda xp, a: (xp.copyto(a.out, a.x[:, 1:3]), a.out)[1],
        lambda t, a: a.out.copy_(a.x[:, 1:3]),
    ),
    Case("stack 10,000 items", 2, _list_inputs, _stack, _stack_peer, _stack_peer),
    _draw("uniform", "uniform_"),
    _draw("normal", "normal_"),
    Case(
        "Adam",
        7,
        _adam_inputs,
        lambda a: ops.apply_adam(a.var, a.m, a.v, a.grad, lr=1e-3, step=1) or a.var,
        None,
        _adam_torch,
    ),
    *_batch_norm_cases("NCHW"),
    *_batch_norm_cases("NHWC"),
    _unary("relu", lambda xp: _with(xp.maximum, 0), lambda t: _with(t.clamp_min, 0)),
    _unary("relu6", lambda xp: _with(xp.clip, 0, 6), lambda t: _with(t.clamp, 0, 6)),
    _unary("leaky_relu", None, lambda t: t.ops.aten.leaky_relu.out),
    _unary("sqrt", lambda xp: xp.sqrt, lambda t: t.sqrt),
    _unary("elu", None, lambda t: t.ops.aten.elu.out),
    _unary("exp", lambda xp: xp.exp, lambda t: t.exp),
    _unary("tanh", lambda xp: xp.tanh, lambda t: t.tanh),
    _unary("sigmoid", None, lambda t: t.sigmoid),
    _gradient("relu", lambda aten, a: aten.threshold_backward(a.dy, a.y, 0, grad_input=a.out)),
    _gradient("tanh", lambda aten, a: aten.tanh_backward(a.dy, a.y, grad_input=a.out)),
    _gradient("sigmoid", lambda aten, a: aten.sigmoid_backward(a.dy, a.y, grad_input=a.out)),
    Case(
        "add_",
        3,
        vectors("x", "y"),
        lambda a: ops.add_(a.x, a.y),
        lambda xp, a: xp.add(a.x, a.y, out=a.x),
        lambda t, a: a.x.add_(a.y),
    ),
    Case(
        "relu_",
        2,
        vectors("x"),
        lambda a: ops.relu_(a.x),
        lambda xp, a: xp.maximum(a.x, 0, out=a.x),
        lambda t, a: a.x.relu_(),
    ),
    Case(
        "clamp_",
        2,
        vectors("x"),
        lambda a: ops.clamp_(a.x, -1, 1),
        lambda xp, a: xp.clip(a.x, -1, 1, out=a.x),
        lambda t, a: a.x.clamp_(-1, 1),
    ),
]
