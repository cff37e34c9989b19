"""How a transform's length is split into stages and passes."""

from functools import lru_cache
from math import prod

_PRIMES = 7, 5, 3, 2
"""Those that `butterflies.h` has a radix for."""


def _small_factors(n: int) -> list[int]:
    """Return the prime factors of `n` that are in `_PRIMES`, falling."""
    found = []
    for prime in _PRIMES:
        while n % prime == 0:
            found.append(prime)
            n //= prime
    return found


@lru_cache(1024)
def is_smooth(n: int) -> bool:
    """Say whether butterflies alone can transform a length."""
    return prod(_small_factors(n)) == n


@lru_cache(1024)
def smooth_above(least: int) -> int:
    """Return the first smooth length from `least` on."""
    odd = [1]
    for prime in _PRIMES[:-1]:
        for each in odd:  # the list grows, so that this reaches every power
            if each < least:
                odd.append(each * prime)
    return min(each << (-(-least // each) - 1).bit_length() for each in odd)


def radices(n: int) -> list[int]:
    """Return the radix of each stage for a smooth length."""
    factors = _small_factors(n)
    eights, twos = divmod(factors.count(2), 3)
    return [8] * eights + [[], [2], [4]][twos] + [each for each in factors if each != 2]


@lru_cache(1024)
def pass_lengths(n: int, longest: int) -> tuple[int, ...]:
    """Split a smooth length into few factors of like size, none of them above `longest`."""
    count = 1
    while True:
        lengths = [1] * count
        for prime in _small_factors(n):
            lengths[lengths.index(min(lengths))] *= prime
        if max(lengths) <= longest:
            return tuple(lengths)
        count += 1
