"""One draw from a given state: the kernel's launch, and the same numbers on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import ceil_div
from gpuhal.kernels.philox import header, philox
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import FLOAT32, FLOAT64, UINT64, HostArray
from gpuhal.runtime.view import View, allocate

# The distributions, which draw.h describes.
INTEGERS, EVEN = "INTEGERS", "EVEN"
UNIFORM, NORMAL, TRUNCATED = "UNIFORM", "NORMAL", "TRUNCATED"

_KERNEL = OpKernel(__file__, "draw.h", "draw", fill=lambda text: f"{header()}\n{text}")
_CPU_GRAIN = 2048
_BLOCKS_AN_ELEMENT = 64  # that a distribution with retries sets aside, as in draw.h


@dataclass(frozen=True)
class Draw:
    """What to draw, and from where. draw.h tells what the parameters mean."""

    distribution: str
    key: int
    counter: int
    parameters: HostArray
    """Shift, scale and limit: widened for floats, and unsigned for integers."""


def _per_block(out: View | HostArray) -> int:
    return 2 if out.dtype.itemsize == 8 else 4


def on_device(out: View, advance: View | None = None, *, draw: Draw) -> None:
    """Fill `out`. `advance` is a number to add to the counter: two uint64, the low first."""
    if not out.size:
        return
    context, per_block = out.context, _per_block(out)
    direct = out.contiguous and (context.capabilities.cpu_shape or walk.is_aligned(out, per_block))
    target = out if direct else allocate(context, out.shape, out.dtype)
    stored = draw.parameters.dtype if out.dtype.kind in "iu" else out.dtype
    types: dict[str, object] = {"T": stored, "P": draw.parameters.dtype}
    types |= {"FRACTION_BITS": dtypes.TRAITS[stored].fraction_bits}
    kernel = _KERNEL.variant(context, DISTRIBUTION=draw.distribution, PER_BLOCK=per_block, **types)
    state = (draw.key | draw.counter << 64).to_bytes(24, "little")
    scalars = advance is not None, out.size, state, draw.parameters.tobytes()
    # With no advance, its pointer gets any buffer and is not read.
    views = target, advance or target.dense((0,), -(target.offset % 8), UINT64)
    kernel.over(kernel.looping(ceil_div(out.size, per_block)), _CPU_GRAIN, views, *scalars)
    if not direct:
        elementwise.copy(out, target)


def _units(words: HostArray, dtype: Any) -> HostArray:
    if dtype == FLOAT64:
        bits = (words[:, ::2] & 0xFFFFF).astype(UINT64) << 32 | words[:, 1::2]
        return np.asarray(bits / 2**52)
    count = dtypes.TRAITS[np.dtype(dtype)].fraction_bits
    return np.asarray((words & 2**count - 1) / 2**count, FLOAT32)


def _normals(words: HostArray, dtype: Any, least: float) -> HostArray:
    units = _units(words, dtype)
    radius = np.sqrt(-2 * np.log(np.maximum(units[:, ::2], least if dtype == FLOAT64 else 1e-7)))
    angle = (2 * np.pi * units[:, 1::2].astype(FLOAT64)).astype(dtype)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).reshape(units.shape)


def _truncated(draw: Draw, groups: int, per_block: int) -> HostArray:
    kept = np.empty((groups, per_block), draw.parameters.dtype)
    filled = np.zeros(groups, int)
    attempt = 0
    while (waiting := np.flatnonzero(filled < per_block)).size:
        words = philox(draw.key, draw.counter, waiting * _BLOCKS_AN_ELEMENT * per_block + attempt)
        for column in _normals(words, kept.dtype, draw.parameters[2]).T:
            good = (np.abs(column) < 2) & (filled[waiting] < per_block)
            kept[waiting[good], filled[waiting[good]]] = column[good]
            filled[waiting[good]] += 1
        attempt += 1
    return kept


def _words(draw: Draw, blocks: HostArray, per_block: int) -> HostArray:
    words = philox(draw.key, draw.counter, blocks)
    return words.view(UINT64) if per_block == 2 else words


def _even_words(draw: Draw, groups: int, per_block: int) -> HostArray:
    """Return each element's first word that is not in an incomplete cycle of remainders."""
    blocks = np.arange(groups) * _BLOCKS_AN_ELEMENT * per_block
    words = _words(draw, blocks, per_block)
    count = 2 ** (8 * words.itemsize)
    last = count - 1 - count % (int(draw.parameters[1]) or count)
    while (waiting := np.flatnonzero((words > last).any(axis=1))).size:
        blocks += 1
        fresh = _words(draw, blocks[waiting], per_block)
        words[waiting] = np.where(words[waiting] > last, fresh, words[waiting])
    return words


def on_host(out: HostArray, *, draw: Draw) -> None:
    """Fill `out` as `on_device` does: integers and uniforms exactly, normals to a few ULP."""
    per_block = _per_block(out)
    groups = ceil_div(out.size, per_block)
    shift, scale, limit = draw.parameters
    if draw.distribution == TRUNCATED:
        values = _truncated(draw, groups, per_block) * scale + shift
    elif draw.distribution in (INTEGERS, EVEN):
        even = draw.distribution == EVEN
        bits = (
            _even_words(draw, groups, per_block)
            if even
            else _words(draw, np.arange(groups), per_block)
        )
        values = (bits % scale if scale else bits).astype(shift.dtype) + shift
    else:
        words = philox(draw.key, draw.counter, np.arange(groups))
        if draw.distribution == NORMAL:
            values = _normals(words, shift.dtype, limit) * scale + shift
        else:
            values = np.minimum(_units(words, out.dtype) * scale + shift, limit)
    out[...] = values.ravel()[: out.size].reshape(out.shape)
