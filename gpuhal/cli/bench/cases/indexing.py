"""Cases that follow indices or a mask. Ours check every index, and the peers need not."""

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Operands, Tag
from gpuhal.cli.bench.inputs import PATTERNS, indices, normal, whole, zeros


def _kind(width: int) -> str:
    return "scalars" if width == 1 else f"rows of {width}"


def _extents(n: int, width: int) -> tuple[int, int, tuple[int, ...]]:
    """Return how many indices, into how many rows, of what shape.

    An index is twice a scalar's size, so scalars are fewer. Their table fits in a cache, as a
    histogram does; a table of rows does not, as an embedding does not.
    """
    if width == 1:
        return n // 4, min(65_536, n // 16), ()
    count = max(n // width, 4)
    return count, count // 2, (width,)


def _gather(width: int) -> Case:
    def inputs(n: int) -> Operands:
        count, bound, row = _extents(n, width)
        return {
            "table": normal(bound, *row),
            "at": indices(count, bound),
            "out": zeros(count, *row),
        }

    return Case(
        f"gather, {_kind(width)}",
        "gather",
        inputs,
        lambda table, at, out: ops.gather(table, at, out=out),
    )


GATHER = [_gather(width) for width in (64, 1, 4, 1024)]


def _scatter(width: int, pattern: str, *, ordered: bool = True) -> Case:
    def inputs(n: int) -> Operands:
        count, bound, row = _extents(n, width)
        if pattern == "all-equal" and width == 1:
            count //= 4  # one GPU thread has to add them all
        at = indices(count, bound, pattern)
        return {"table": whole(bound, *row), "at": at, "x": whole(count, *row)}

    tags: list[Tag] = ["ordered" if ordered else "unordered"]
    if width > 1:
        tags.append("rows")
    if pattern == "all-equal":
        tags.append("all-equal")
    return Case(
        f"scatter-add, {_kind(width)}, {pattern}{'' if ordered else ', any order'}",
        "scatter_add",
        inputs,
        lambda table, at, x: ops.scatter(table, at, x, op="add", deterministic=ordered),
        tuple(tags),
        ("table",),
        seldom_touched=() if pattern == "uniform" else ("table",),
    )


_SHAPES = [
    *((width, pattern) for width in (64, 1) for pattern in ("uniform", "Zipf", "all-equal")),
    (4, "uniform"),
    (1024, "uniform"),
]
SCATTER = [_scatter(*each, ordered=ordered) for ordered in (True, False) for each in _SHAPES]

INDEX_PATTERNS = [_scatter(width, pattern) for width in (1, 64) for pattern in PATTERNS]
"""Cases that would show a scatter whose time grows faster than its updates."""


def _masked(x: gh.Array, above: float) -> gh.Array:
    return x[x > above]


MASKING = [
    Case("x[x > 0]", "mask", lambda n: {"x": normal(n), "above": 0.0}, _masked),
    Case("x[x > 2], which keeps 2%", "mask", lambda n: {"x": normal(n), "above": 2.0}, _masked),
]
