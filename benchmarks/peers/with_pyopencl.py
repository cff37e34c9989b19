"""`pyopencl.array` on the same OpenCL device, with a memory pool, where it has the op."""

from functools import partial

import numpy as np
import pyopencl as cl
from pyopencl import array, clmath, clrandom, tools

import gpuhal as gh
from benchmarks.peers import listed
from gpuhal.cli.bench.case import Contender, Staged
from gpuhal.cli.bench.inputs import Input


def _copy(x, out):
    cl.enqueue_copy(x.queue, out.data, x.data)


def _draw(method):
    return Staged(
        lambda out: partial(_fill, getattr(clrandom.PhiloxGenerator(out.context), method), out)
    )


def _fill(method, out):
    method(out)


_TABLE = {
    "copy": _copy,
    "add": lambda x, y, out: x + y,
    "divide": lambda x, y, out: x / y,
    "less": lambda x, y, out: x < y,
    "select": lambda cond, x, y, out: array.if_positive(cond, x, y, out=out),
    "relu": lambda x, out: array.maximum(x, np.float32(0), out=out),
    "tanh": lambda x, out: clmath.tanh(x),
    "exp": lambda x, out: clmath.exp(x),
    "log": lambda x, out: clmath.log(x),
    "sqrt": lambda x, out: clmath.sqrt(x),
    "add_": lambda x, y: x.__iadd__(y),
    "gather": lambda table, at, out: array.take(table, at, out=out),
    "uniform": _draw("fill_uniform"),
    "normal": _draw("fill_normal"),
    "sum": lambda x, axis: array.sum(x),
    "max": lambda x, axis: array.max(x),
    "cumulative_sum": lambda x, out, axis: array.cumsum(x),
    "new_add": lambda x, y: x + y,
    "new_exp": lambda x: clmath.exp(x),
    "new_select": lambda cond, x, y: array.if_positive(cond, x, y),
}


def _idioms(case, described):
    """It has no strides, broadcasting, axes or float16."""
    inputs = [each for each in described.values() if isinstance(each, Input)]
    plain = all(len(x.shape) == 1 and not x.view and x.dtype != "float16" for x in inputs)
    return listed(_TABLE, case) if plain else {}


def contender(device: gh.Device) -> Contender:
    """Return PyOpenCL's arrays, in a context of their own."""
    same = [
        each
        for platform in cl.get_platforms()
        for each in platform.get_devices()
        if each.name.strip() == device.name
    ]
    if not same:
        raise LookupError(f"PyOpenCL has no device named {device.name}")
    queue = cl.CommandQueue(cl.Context(same[:1]))
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))

    def take(x):
        host = x.numpy()
        return array.to_device(queue, host.view("int8") if host.dtype == bool else host, pool)

    def pair(ours, theirs):
        return ours.numpy(), theirs.get()

    return Contender("pyopencl.array", cl.VERSION_TEXT, _idioms, take, queue.finish, pair)
