"""Kernels in OpenCL C, unchanged, through `gh.Kernel` and through PyOpenCL's own launch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.cli.bench.timing import Timer

SOURCE = """
kernel void saxpy(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + 0.5f * y[i];
}
kernel void blur(global float *out, global const float *x, int h, int w) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i > 0 && i < h - 1 && j > 0 && j < w - 1) {
        int at = i * w + j;
        out[at] = 0.25f * (x[at - w] + x[at + w] + x[at - 1] + x[at + 1]);
    }
}
kernel void gravity(global float4 *force, global const float4 *x, local float4 *tile) {
    int me = get_local_id(0), count = get_local_size(0);
    float4 own = x[get_global_id(0)], total = 0;
    for (int start = 0; start < get_global_size(0); start += count) {
        tile[me] = x[start + me];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < count; ++k) {
            float3 d = tile[k].xyz - own.xyz;
            float inverse = rsqrt(dot(d, d) + 0.01f);
            total.xyz += d * (tile[k].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    force[get_global_id(0)] = total;
}
"""
_BLOCK = 64


def timers(side: int) -> Iterator[tuple[str, dict[str, Timer]]]:
    """Yield each row's name and its two timers, having compared their results."""
    import pyopencl as cl

    context = cl.Context([gh.interop.native_stream().device])
    queue, program = cl.CommandQueue(context), cl.Program(context, SOURCE).build()

    def theirs(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        return cl.LocalMemory(value.nbytes) if isinstance(value, gh.LocalMemory) else value

    for row, name, given, size, block in _launches(side):
        ours = [gh.asarray(x) if isinstance(x, np.ndarray) else x for x in given]
        passed, kernel = [*map(theirs, given)], cl.Kernel(program, name)
        # PyOpenCL packs scalars several times as fast once it knows their types.
        kernel.set_scalar_arg_dtypes([x.dtype if np.isscalar(x) else None for x in given])
        works: list[Callable[[], Any]] = [
            partial(gh.Kernel(SOURCE, name=name), *ours, size=size, block=block),
            partial(kernel, queue, size, block, *passed),
        ]
        for work in works:
            work()
        cl.enqueue_copy(queue, expected := np.empty_like(given[0]), passed[0])
        np.testing.assert_allclose(ours[0].numpy(), expected, rtol=1e-3, atol=1e-2)
        own, other = Timer(works[:1], gh.device().synchronize), Timer(works[1:], queue.finish)
        yield row, {"gpuhal": own, "pyopencl": other}


def _launches(side: int) -> Iterator[tuple[str, str, list[Any], Any, Any]]:
    random, count = np.random.default_rng(0), -(-side // _BLOCK) * _BLOCK

    def arrays(*shape: int) -> list[Any]:
        return [np.zeros(shape, "float32"), random.random(shape, "float32")]

    yield "a launch", "saxpy", [*arrays(_BLOCK), np.float32(2)], (_BLOCK,), None
    yield "saxpy", "saxpy", [*arrays(side * side), np.float32(2)], (side * side,), None
    yield "blur", "blur", [*arrays(side, side), *np.int32([side, side])], (side, side), None
    tile = gh.LocalMemory(16 * _BLOCK)
    yield "gravity", "gravity", [*arrays(count, 4), tile], (count,), (_BLOCK,)
