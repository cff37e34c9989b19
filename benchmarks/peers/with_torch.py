"""PyTorch in eager mode, through its fused ATen ops, and on a GPU through cuDNN too."""

from functools import partial

import torch
from torch.nn import functional

import gpuhal as gh
from benchmarks.peers import listed, shared
from gpuhal.cli.bench.case import Contender, Staged
from gpuhal.cli.bench.cases import cliffs, linalg
from gpuhal.cli.bench.cases.programs import arithmetic_chain, tanh_chain

_ATEN = torch.ops.aten
_EPSILON = 1e-5


def _adam(var, m, v, grad):
    """Call what `torch.optim.Adam(fused=True)` calls, without the optimiser's Python."""
    step = torch.ones((), device=var.device)
    settings = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    lists = [var], [grad], [m], [v], [], [step]
    return partial(torch._fused_adam_, *lists, amsgrad=False, maximize=False, **settings)


def _batch_norm(*, cudnn):
    def prepare(x, out, scale, offset, axis, mean=None, variance=None):
        # Moving the axis makes a channels-last view, for which PyTorch has its own kernels.
        arguments = x.movedim(axis, 1), scale, offset, mean, variance, mean is None, 0.0, _EPSILON
        if cudnn:
            return lambda: torch.cudnn_batch_norm(*arguments)[0].movedim(1, axis)
        outputs = out.movedim(axis, 1), x.new_empty(0), x.new_empty(0)

        def work():
            torch.native_batch_norm(*arguments, out=outputs)

        return work

    return Staged(prepare)


def _batch_norm_gradient(*, cudnn):
    def prepare(x, dy, scale, mean, inv_stddev, axis):
        x, dy = x.movedim(axis, 1), dy.movedim(axis, 1)
        rest = scale, None, None, mean, inv_stddev
        if cudnn:
            reserve = torch.cudnn_batch_norm(x, scale, scale, None, None, True, 0.0, _EPSILON)[3]
            call = partial(_ATEN.cudnn_batch_norm_backward.default, x, dy, *rest, _EPSILON, reserve)
        else:
            backward = _ATEN.native_batch_norm_backward.default
            call = partial(backward, dy, x, *rest, True, _EPSILON, [True] * 3)
        return lambda: call()[0].movedim(1, axis)

    return Staged(prepare)


def _conv(x, weights, stride, padding, dilation, groups, feature_index, bias=None, dy=None):
    axes, x = x.ndim - 2, x.movedim(feature_index, 1)
    if feature_index != 1:  # a model would give its weights this layout once
        weights = weights.movedim(1, -1).contiguous().movedim(-1, 1)
    rest = [stride] * axes, [padding] * axes, [dilation] * axes, False, [0] * axes, groups
    if dy is None:
        return lambda: torch.convolution(x, weights, bias, *rest).movedim(1, feature_index)
    dy, backward = dy.movedim(feature_index, 1), _ATEN.convolution_backward.default

    def work():
        dx, *others = backward(dy, x, weights, weights.shape[:1], *rest, [True] * 3)
        return dx.movedim(1, feature_index), *others

    return work


def _attention(q, k, v, mask, causal):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal)


def _attention_gradient(q, k, v, dy, mask, causal):
    with torch.enable_grad():
        y = _attention(*(each.requires_grad_() for each in (q, k, v)), mask, causal)
    return partial(torch.autograd.grad, y, (q, k, v), dy, retain_graph=True)


def _layer_norm(x, scale, offset):
    return functional.layer_norm(x, scale.shape, scale, offset, _EPSILON)


def _pooling(function):
    def idiom(x, window, stride, padding, feature_index):
        y = function(x.movedim(feature_index, 1), window, stride, padding)
        return y.movedim(1, feature_index)

    return idiom


def _backward(forward, *names):
    """Time autograd alone. It has what the forward op saved, such as a pooling's indices."""

    def prepare(dy, **operands):
        with torch.enable_grad():
            leaves = [operands[name].requires_grad_() for name in names]
            y = forward(**operands)
        call = partial(torch.autograd.grad, y, leaves, dy, retain_graph=True)
        return call if names[1:] else lambda: call()[0]

    return Staged(prepare)


def _rows_and_pooling():
    forwards = {  # each op, and the operands that have a gradient
        "softmax": (lambda x, axis: x.softmax(axis), "x"),
        "log_softmax": (lambda x, axis: x.log_softmax(axis), "x"),
        "cross_entropy": (
            lambda logits, labels: functional.cross_entropy(logits, labels, reduction="none"),
            "logits",
        ),
        "layer_norm": (_layer_norm, "x", "scale", "offset"),
        "rms_norm": (lambda x, scale: torch.rms_norm(x, scale.shape, scale, 1e-6), "x", "scale"),
        "max_pool": (_pooling(functional.max_pool2d), "x"),
        "avg_pool": (_pooling(functional.avg_pool2d), "x"),
        "gelu": (
            lambda x, approximate: functional.gelu(
                x, approximate="tanh" if approximate else "none"
            ),
            "x",
        ),
        "silu": (lambda x: functional.silu(x), "x"),
    }
    table = {op: forward for op, (forward, *_) in forwards.items()}
    return table | {f"{op}_grad": _backward(*entry) for op, entry in forwards.items()}


def _scatter_add(table, at, x):
    spread = at if x.ndim == 1 else at[:, None].expand_as(x)
    return partial(table.scatter_add_, 0, spread, x)


def _table(*, on_gpu):
    def ways(idiom):
        return {"": idiom(cudnn=False)} | ({"cuDNN": idiom(cudnn=True)} if on_gpu else {})

    return {
        "copy": lambda x, out: out.copy_(x),
        "cast": lambda x, out: out.copy_(x),
        "stack": Staged(lambda x, out, order: partial(torch.stack, [x[i] for i in order], out=out)),
        "add": lambda x, y, out: torch.add(x, y, out=out),
        "divide": lambda x, y, out: torch.div(x, y, out=out),
        "less": lambda x, y, out: torch.lt(x, y, out=out),
        "select": lambda cond, x, y, out: torch.where(cond, x, y, out=out),
        "relu": lambda x, out: torch.clamp_min(x, 0, out=out),
        "leaky_relu": lambda x, out: torch._C._nn.leaky_relu(x, 0.01, out=out),
        "elu": lambda x, out: torch._C._nn.elu(x, out=out),
        "sigmoid": lambda x, out: torch.sigmoid(x, out=out),
        "tanh": lambda x, out: torch.tanh(x, out=out),
        "exp": lambda x, out: torch.exp(x, out=out),
        "log": lambda x, out: torch.log(x, out=out),
        "sqrt": lambda x, out: torch.sqrt(x, out=out),
        "relu_grad": lambda y, dy, out: _ATEN.threshold_backward.grad_input(
            dy, y, 0, grad_input=out
        ),
        "elu_grad": lambda y, dy, out: _ATEN.elu_backward.grad_input(
            dy, 1, 1, 1, True, y, grad_input=out
        ),
        "sigmoid_grad": lambda y, dy, out: _ATEN.sigmoid_backward.grad_input(dy, y, grad_input=out),
        "tanh_grad": lambda y, dy, out: _ATEN.tanh_backward.grad_input(dy, y, grad_input=out),
        "add_": lambda x, y: x.add_(y),
        "relu_": lambda x: x.relu_(),
        "clamp_": lambda x: x.clamp_(-1, 1),
        "gather": lambda table, at, out: torch.index_select(table, 0, at, out=out),
        "scatter_add": {
            "index_add_": lambda table, at, x: table.index_add_(0, at, x),
            "scatter_add_": Staged(_scatter_add),
        },
        "mask": lambda x, above: x[x > above],
        "uniform": lambda out: out.uniform_(),
        "normal": lambda out: out.normal_(),
        "adam": Staged(_adam),
        "batch_norm_training": ways(_batch_norm),
        "batch_norm_inference": ways(_batch_norm),
        "batch_norm_gradient": ways(_batch_norm_gradient),
        "conv": Staged(_conv),
        "conv_grad": Staged(_conv),
        "attention": _attention,
        "attention_grad": Staged(_attention_gradient),
        **_rows_and_pooling(),
        "sum": lambda x, axis: x.sum(axis),
        "max": lambda x, axis: x.amax(() if axis is None else axis),
        "argmax": lambda x, axis: x.argmax(axis),
        "var": lambda x, axis: x.var(axis, correction=0),
        "cumulative_sum": lambda x, out, axis: torch.cumsum(x, axis, out=out),
        "sort": lambda x: torch.sort(x, stable=True).values,
        "argsort": lambda x: torch.argsort(x, stable=True),
        "unstable_sort": lambda x: torch.sort(x).values,
        "matmul": lambda x, y, out: torch.matmul(x, y, out=out),
        "narrow_weights": lambda x, w, out: torch.matmul(x, w.float(), out=out),
        "fft": lambda x: torch.fft.fft(x),
        "fftn": lambda x: torch.fft.fftn(x),
        **linalg.idioms(torch.linalg),
        "arithmetic_chain": lambda x, y, out: arithmetic_chain(torch, x, y),
        "tanh_chain": lambda x, y, out: tanh_chain(torch, x, y),
        "fill_rows": cliffs.fill_rows,
        "any": lambda x: x.any(),
        "inverse_power": lambda x, out: torch.pow(x, -1, out=out),
        "floor_divide": lambda x, out: torch.floor_divide(x, 7, out=out),
        "stack_views": Staged(lambda x: partial(torch.stack, list(x))),
        "new_add": lambda x, y: x + y,
        "new_exp": lambda x: torch.exp(x),
        "new_select": lambda cond, x, y: torch.where(cond, x, y),
    }


def _tensor(host):
    if host.dtype.name == "bfloat16":  # which `from_numpy` refuses
        return torch.from_numpy(host.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(host)


def contender(device: gh.Device) -> Contender:
    """Return PyTorch: on the same GPU for CUDA and HIP, and otherwise on the CPU."""
    on_gpu = device.platform != "opencl"
    table = _table(on_gpu=on_gpu)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False  # which is not float32
    torch.utils.deterministic.fill_uninitialized_memory = False  # an aid to debugging, and slow

    def idioms(case, _):
        if on_gpu:  # its scatter on a CPU repeats its bits in either mode
            torch.use_deterministic_algorithms("ordered" in case.tags)
        return listed(table, case)

    if not on_gpu:
        take = lambda x: _tensor(x.numpy())  # noqa: E731
        return Contender("PyTorch", torch.__version__, idioms, take, compiles=False)

    def take(x):
        copy = shared(x, torch.from_dlpack, lambda host: _tensor(host).cuda()).clone()
        torch.cuda.synchronize()
        return copy

    torch.cuda.set_device(int(device.spec.partition(":")[2]))
    return Contender("PyTorch", torch.__version__, idioms, take, torch.cuda.synchronize)
