"""`packbits` and `unpackbits`, which treat eight bytes of 0 or 1 as one little-endian integer."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout

_ONE_IN_EACH_BYTE = 0x0101010101010101
_OWN_BIT_IN_EACH_BYTE = {"big": 0x0102040810204080, "little": 0x8040201008040201}
# Multiplying by one of these moves each byte's lowest bit to its place in the top byte.
_GATHERING = {"big": 0x8040201008040201, "little": 0x0102040810204080}


def _lines(op: str, x: Array, axis: int | None, bitorder: str) -> Array:
    operands.choice(bitorder, ("big", "little"), f"{op}: bitorder")
    return x.reshape(-1) if axis is None else gh.moveaxis(with_rank(x, 1), axis, -1)


def _zero_extended(lines: Array, length: int) -> Array:
    longer = gh.empty((*lines.shape[:-1], length), lines.dtype, lines.device)
    longer[..., : lines.shape[-1]] = lines
    longer[..., lines.shape[-1] :] = 0
    return longer


@as_numpy
def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Array:
    x = on_common_device("packbits", a)
    if x.dtype.kind not in "biu":
        raise TypeError(f"packbits: a must hold bools or integers, got {x.dtype}")
    bits = _lines("packbits", x, axis, bitorder).astype(bool, copy=False)
    if (missing := -bits.shape[-1] % 8) or not bits._view.contiguous or bits._view.offset % 8:
        bits = _zero_extended(bits, bits.shape[-1] + missing)
    packed = ((bits.reshape(-1).view("uint64") * _GATHERING[bitorder]) >> 56).astype("uint8")
    packed = packed.reshape(*bits.shape[:-1], bits.shape[-1] // 8)
    return packed if axis is None else gh.moveaxis(packed, -1, axis)


@as_numpy
def unpackbits(
    a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    x = on_common_device("unpackbits", a)
    if x.dtype != "uint8":
        raise TypeError(f"unpackbits: a must be uint8, got {x.dtype}")
    lines = _lines("unpackbits", x, axis, bitorder)
    spread = (lines.astype("uint64") * _ONE_IN_EACH_BYTE) & _OWN_BIT_IN_EACH_BYTE[bitorder]
    # Adding 127 carries into the top bit of each byte that is not zero.
    bits = (((spread + 127 * _ONE_IN_EACH_BYTE) >> 7) & _ONE_IN_EACH_BYTE).view("uint8")
    if count is not None:
        wanted, length = layout.integer(count, "unpackbits: count"), bits.shape[-1]
        if wanted < -length:
            raise ValueError(f"unpackbits: count is {wanted}, and there are only {length} bits")
        bits = _zero_extended(bits, wanted) if wanted > length else bits[..., :wanted]
    return bits if axis is None else gh.moveaxis(bits, -1, axis)
