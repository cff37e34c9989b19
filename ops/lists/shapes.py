"""Shapes that may be known only in part, and the shapes of lists' results."""

from collections.abc import Iterable, Sequence

from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable
from gpuhal.runtime import layout
from gpuhal.runtime.view import Shape, checked_shape

Pattern = tuple[int | None, ...] | None
"""None stands for an unknown extent or, alone, for an unknown rank."""


def pattern(given: Iterable[int | None] | None, what: str) -> Pattern:
    """Read an `element_shape`. As in TensorFlow, an extent of -1 is unknown too."""
    if given is None:
        return None
    if not isinstance(given, Iterable):
        raise TypeError(f"{what} must be None, or a sequence of ints and Nones, got {given!r}")
    extents = [-1 if n is None else layout.integer(n, f"{what}: an extent") for n in given]
    checked_shape([n if n != -1 else 1 for n in extents], what)
    return tuple(None if n == -1 else n for n in extents)


def merge(known: Pattern, shape: Pattern, what: str) -> Pattern:
    """Return a pattern with the extents that either one knows, refusing a contradiction."""
    if known is None or shape is None or known == shape:
        return shape if known is None else known
    pairs = list(zip(known, shape, strict=False))
    if len(known) != len(shape) or any(None not in (a, b) and a != b for a, b in pairs):
        raise ValueError(f"{what}: shape {shape} does not match {known}")
    return tuple(b if a is None else a for a, b in pairs)


def is_complete(known: Pattern) -> bool:
    """Say whether every extent is known."""
    return known is not None and None not in known


def complete(known: Pattern, shapes: Iterable[Shape], what: str) -> Shape:
    """Return the one shape that a pattern and some items' shapes allow."""
    for shape in dict.fromkeys(shapes):
        known = merge(known, shape, what)
    if known is None or None in known:
        raise ValueError(f"{what}: the items' shape is unknown ({known}); give element_shape")
    return tuple(n for n in known if n is not None)


def rows(shape: Shape, count: int | None, what: str) -> list[Shape]:
    """Return the shapes of an array's rows, of which there must be `count` if that is given."""
    if not shape or count not in (None, shape[0]):
        need = "at least one axis" if count is None else f"a row for each of {count} indices"
        raise ValueError(f"{what} must have {need}, got shape {shape}")
    layout.require_listable(shape[0], what)
    return [shape[1:]] * shape[0]


def pieces(shape: Shape, lengths: Readable, what: str) -> list[Shape]:
    """Return the shapes of the pieces that `lengths` cut an array's first axis into."""
    counts = operands.integers(lengths, f"{what}: lengths")
    if not shape or min(counts, default=0) < 0 or sum(counts) != shape[0]:
        raise ValueError(
            f"{what}: lengths must not be negative, and must add up to the first axis of shape "
            f"{shape}; they add up to {sum(counts)}"
        )
    return [(count, *shape[1:]) for count in counts]


def concatenated(known: Pattern, shapes: Sequence[Shape], what: str) -> Shape:
    """Return the shape of items joined along their first axis."""
    if known == () or () in shapes:
        raise ValueError(f"{what}: 0-d items cannot be concatenated; use stack")
    rest = complete(known and known[1:], (shape[1:] for shape in shapes), what)
    return checked_shape((sum(shape[0] for shape in shapes), *rest), what)
