"""Byte counts: rounding them for the pools, and showing them to people."""

from functools import lru_cache


@lru_cache(1024)
def size_class(nbytes: int) -> int:
    """Round up to 256 bytes or to one of 16 steps for each doubling, so that blocks get reused."""
    step = 1 << max((nbytes - 1).bit_length() - 5, 8)
    return max(nbytes + -nbytes % step, 256)


def readable(nbytes: int) -> str:
    """Return a size such as `1.5 GiB`."""
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 5)
    return f"{nbytes / 1024**power:.1f} {'KMGTP'[power - 1]}iB" if power else f"{nbytes} B"
