"""Local memory that a launch sizes."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import index
from typing import Any

from gpuhal.kernels.signature import Parameter

_LEAST_ALIGNMENT = 16


@dataclass(frozen=True, slots=True)
class LocalMemory:
    """A kernel's argument that gives each group so many bytes of uninitialised local memory.

    It goes where the kernel takes a `HAL_LOCAL` or `__local` pointer. For CUDA's
    `extern __shared__`, give one anywhere among the arguments. A new size compiles nothing.

    >>> flip = gh.Kernel('''
    ... HAL_KERNEL void flip(HAL_GLOBAL i32 *x, HAL_LOCAL i32 *row) {
    ...     row[hal_local_id(0)] = x[hal_local_id(0)];
    ...     hal_barrier();
    ...     x[hal_local_id(0)] = row[hal_local_size(0) - 1 - hal_local_id(0)];
    ... }''')
    >>> x = gh.asarray([1, 2, 3], "int32")
    >>> flip(x, gh.LocalMemory(x.nbytes), grid=1, block=3)
    >>> x.numpy().tolist()
    [3, 2, 1]
    """

    nbytes: int

    def __post_init__(self) -> None:
        if not hasattr(self.nbytes, "__index__"):
            raise TypeError(f"LocalMemory: nbytes must be an int, got {self.nbytes!r}")
        object.__setattr__(self, "nbytes", index(self.nbytes))
        if self.nbytes < 0:
            raise ValueError(f"LocalMemory: nbytes must not be negative, got {self.nbytes}")


def laid_out(pairs: Iterable[tuple[Parameter, Any]]) -> tuple[dict[str, int], int]:
    """Return each local parameter's offset in the launch's one block, and the block's size.

    The size is 0 only if there is no such parameter, since OpenCL refuses an empty block.
    """
    offsets, size = {}, 0
    for parameter, value in pairs:
        if parameter.is_local:
            alignment = parameter.storage.alignment if parameter.storage else 1
            offsets[parameter.name] = size = size + -size % max(alignment, _LEAST_ALIGNMENT)
            size += max(value.nbytes, 1)
    return offsets, size
