"""The work on which a prelude's inline assembly is compared with the C that it replaces."""

import numpy as np

from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program, group_size
from gpuhal.runtime import transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import FLOAT32, UINT32
from gpuhal.runtime.steps import LoadedKernel
from gpuhal.runtime.view import View, allocate

GUARD = "HAL_NO_ASSEMBLY"
"""A prelude that has inline assembly does without it where this is defined."""

_COUNT = 1 << 14


def text() -> str:
    """Return the kernel's source."""
    return source.beside(__file__, "assembly.h")


def program() -> Program:
    """Return the kernel that calls everything that a prelude may write in assembly."""
    return Program(signature.parse(text(), "use_assembly"), {})


def run(kernel: LoadedKernel, context: Context) -> list[View]:
    """Launch that kernel on numbers from the whole of each function's range."""
    random = np.random.default_rng(0)
    tame = np.exp2(random.uniform(-60, 60, (2, _COUNT))) * random.choice([-1, 1], (2, _COUNT))
    any_size = np.exp2(random.uniform(-149, 127.9, _COUNT))
    any_size[:3] = 0, -0.0, np.inf
    x = transfer.from_host(context, np.vstack([tame, any_size]), FLOAT32)
    results = [allocate(context, (_COUNT, width), UINT32) for width in (4, 2)]
    threads = group_size(context.capabilities)
    grid, block = (_COUNT // threads, 1, 1), (threads, 1, 1)
    context.queue().launch(kernel, grid, block, [*results, x], [_COUNT])
    return results
