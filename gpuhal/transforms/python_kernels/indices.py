"""`gh.parallel`, as ordinary Python runs it."""

from collections.abc import Iterator
from itertools import product
from typing import Any, SupportsIndex

Axis = SupportsIndex | range


def parallel(*axes: Axis | tuple[Axis, ...]) -> Iterator[Any]:
    """Loop over one to three axes in a `gh.kernel`. The iterations run at once, in no set order.

    Each axis is a length or a `range`, and a shape stands for its axes. The loop's size is the
    launch's. Outside a kernel this is an ordinary iterator.

    >>> list(gh.parallel(2, range(1, 3)))
    [(0, 1), (0, 2), (1, 1), (1, 2)]
    """
    given: Any = axes[0] if len(axes) == 1 and isinstance(axes[0], tuple) else axes
    ranges = [each if isinstance(each, range) else range(each) for each in given]
    return iter(ranges[0]) if len(ranges) == 1 else product(*ranges)
