"""A stable radix sort of integer keys, which looks only at the bits that can differ."""

from gpuhal.kernel.program import group_size
from gpuhal.kernel.variant import OpKernel
from gpuhal.runtime.view import View, allocate

_COUNT = OpKernel(__file__, "radix_sort.h", "count_digits")
_SCAN = OpKernel(__file__, "radix_sort.h", "scan_counts")
_PLACE = OpKernel(__file__, "radix_sort.h", "place_by_digit")

_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
_ITEMS = 9  # for each thread; odd, so that threads' items start in different memory banks
_GROUPS_PER_UNIT = 8
_LONGEST_SPAN = 2**30  # a group counts in 32 bits


def sort_with_origins(keys: View, bits: int) -> tuple[View, View]:
    """Return contiguous keys ordered by their low `bits` bits, and where each one came from.

    The keys are not negative, and are overwritten. Their dtype is int64, or int32 if there are
    fewer than 2^30.
    """
    context, size, dtype = keys.context, keys.size, keys.dtype
    capabilities = context.capabilities
    tile = 4096 if capabilities.cpu_shape else _ITEMS * group_size(capabilities)
    tiles = -(-size // (tile * capabilities.compute_units * _GROUPS_PER_UNIT))
    span = min(tiles, _LONGEST_SPAN // tile) * tile
    groups = -(-size // span)
    count, scan, place = (
        kernel.variant(context, K=dtype, ITEMS=_ITEMS) for kernel in (_COUNT, _SCAN, _PLACE)
    )

    passes = -(-max(bits, 1) // _DIGIT_BITS)
    width = -(-max(bits, 1) // passes)
    counts = allocate(context, (_DIGITS, groups), dtype)
    totals = allocate(context, (_DIGITS,), dtype)
    new_keys, new_origins = (allocate(context, (size,), dtype) for _ in range(2))
    origins = allocate(context, (size,), dtype) if passes > 1 else keys
    for shift in range(0, passes * width, width):
        count.in_groups(groups, (counts, keys), size, span, shift, width)
        scan.in_groups(1 << width, (counts, totals), groups)
        views = new_keys, new_origins, keys, origins, counts, totals
        place.in_groups(groups, views, size, span, shift, width)
        keys, new_keys, origins, new_origins = new_keys, keys, new_origins, origins
    return keys, origins
