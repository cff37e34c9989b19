"""Philox4x32-10, which every random draw comes from: in C, and on the host."""

import numpy as np

from gpuhal.kernels import source
from gpuhal.runtime.dtypes import UINT32, UINT64, HostArray


def header() -> str:
    """Return the C."""
    return source.beside(__file__, "philox.h")


def philox(key: int, counter: int, blocks: HostArray) -> HostArray:
    """Return a row of four words for each `counter + block`."""
    mask = np.uint64(2**32 - 1)
    low = blocks.astype(UINT64) + np.uint64(counter % 2**64)
    high = np.uint64(counter >> 64) + (low < blocks.astype(UINT64)).astype(UINT64)
    a, b, c, d = low & mask, low >> 32, high & mask, high >> 32
    for turn in range(10):
        key0, key1 = (key + turn * 0x9E3779B9) % 2**32, ((key >> 32) + turn * 0xBB67AE85) % 2**32
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ key0, second & mask, first >> 32 ^ d ^ key1, first & mask
    return np.asarray(np.stack([a, b, c, d], axis=-1), UINT32)
