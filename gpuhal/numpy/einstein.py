"""`einsum`, as a chain of matrix products in the order that NumPy's planner chooses."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays import orders
from gpuhal.arrays.array import Array, wrap
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.dispatch import operands as checks
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape

_LETTERS = ascii_uppercase + ascii_lowercase  # label 0 is "A" in the form with lists
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_ANY_SIZE = 2**62  # by default NumPy's planner allows no temporary larger than the operands


@dataclass(frozen=True)
class _Term:
    """An array with a label for each axis."""

    x: Array
    labels: str

    def arranged(self, labels: str) -> Array:
        """Return a view with the axes in this order, and of length 1 for a label that it lacks."""
        x = gh.permute_dims(self.x, tuple(self.labels.index(c) for c in labels if c in self.labels))
        return x[(*(slice(None) if c in self.labels else None for c in labels), ...)]

    def summed(self, kept: Collection[str]) -> "_Term":
        """Sum over the labels that are not kept, in the array's own dtype."""
        if not (axes := tuple(k for k, c in enumerate(self.labels) if c not in kept)):
            return self
        x = self.x.any(axes) if self.x.dtype.kind == "b" else self.x.sum(axes, self.x.dtype)
        return _Term(x, "".join(c for c in self.labels if c in kept))


def _spelled(labels: Any) -> str:
    """Return a list of numbers and ellipses as text."""
    numbers = [c if c is ... else layout.integer(c, "einsum: a label") for c in labels]
    if any(c is not ... and not 0 <= c < len(_LETTERS) for c in numbers):
        raise ValueError(f"einsum: labels must be from 0 to {len(_LETTERS) - 1}, got {labels}")
    return "".join("..." if c is ... else _LETTERS[c] for c in numbers)


def _subscripts_and_arrays(given: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    if len(given) < 2:
        raise ValueError("einsum: it needs subscripts and at least one operand")
    if isinstance(given[0], str):
        return given[0].replace(" ", ""), given[1:]
    output = f"->{_spelled(given[-1])}" if len(given) % 2 else ""
    return ",".join(map(_spelled, given[1::2])) + output, given[:-1:2]


def _pieces(term: str) -> tuple[str, bool, str]:
    if not (match := _TERM.fullmatch(term)):
        raise ValueError(f"einsum: {term!r} must be letters, with at most one '...'")
    return match[1], bool(match[2]), match[3]


@lru_cache(1024)
def _parsed(subscripts: str, ranks: Shape) -> tuple[list[str], str]:
    """Return the labels of each operand and of the result, with spare letters for an ellipsis."""
    left, arrow, right = subscripts.partition("->")
    if len(terms := left.split(",")) != len(ranks):
        raise ValueError(
            f"einsum: {subscripts!r} has {len(terms)} terms, for {len(ranks)} operands"
        )
    spare, inputs, widest = "".join(c for c in _LETTERS if c not in subscripts), [], 0
    for term, rank in zip(terms, ranks, strict=True):
        before, dots, after = _pieces(term)
        if not 0 <= (hidden := rank - len(before + after)) <= dots * len(spare):
            raise ValueError(f"einsum: {term!r} does not fit an operand with {rank} axes")
        inputs.append(before + spare[:hidden][::-1] + after)
        widest = max(widest, hidden)
    broadcast, uses = spare[:widest][::-1], Counter(filter(str.isalpha, left))
    if not arrow:
        return inputs, broadcast + "".join(sorted(c for c in uses if uses[c] == 1))
    before, dots, after = _pieces(right)
    if len({*before, *after} & uses.keys()) != len(before + after):
        raise ValueError(f"einsum: the output {right!r} repeats a label, or has one of no operand")
    if broadcast and not dots:
        raise ValueError(f"einsum: the output {right!r} needs '...' for the operands' other axes")
    return inputs, before + broadcast + after


def _extents(inputs: Sequence[str], arrays: Sequence[Array]) -> dict[str, int]:
    extents: dict[str, int] = {}
    for labels, x in zip(inputs, arrays, strict=True):
        own: dict[str, int] = {}
        for label, extent in zip(labels, x.shape, strict=True):
            known = extents.get(label, 1)
            if own.setdefault(label, extent) != extent or (1 != known != extent != 1):
                shapes = ", ".join(str(each.shape) for each in arrays)
                raise ValueError(f"einsum: axes with one label differ in length, in {shapes}")
            extents[label] = known if extent == 1 else extent
    return extents


def _simplified(x: Array, labels: str, extents: dict[str, int]) -> _Term:
    """Return a view with a diagonal for each repeated label, and no axis that is broadcast."""
    strides: dict[str, int] = {}
    for label, extent, stride in zip(labels, x.shape, x._view.strides, strict=True):
        if extent == extents[label]:
            strides[label] = strides.get(label, 0) + stride
    view = x._view.arranged(tuple(extents[c] for c in strides), tuple(strides.values()))
    return _Term(wrap(view), "".join(strides))


def _contracted(a: _Term, b: _Term, kept: str, extents: dict[str, int]) -> _Term:
    """Multiply two terms and sum over the labels that are not kept, whose order it favours."""
    a, b = a.summed(kept + b.labels), b.summed(kept + a.labels)
    labels = "".join(c for c in dict.fromkeys(kept) if c in a.labels + b.labels)
    if not (inner := "".join(c for c in a.labels if c not in kept)):
        return _Term(a.arranged(labels) * b.arranged(labels), labels)
    batch = "".join(c for c in labels if c in a.labels and c in b.labels)
    free = [c for c in labels if c not in batch]
    if free and free[0] in b.labels:
        a, b = b, a
    rows, columns = ("".join(c for c in free if c in term.labels) for term in (a, b))

    def matrices(term: _Term, *groups: str) -> Array:
        sides = [prod(extents[c] for c in group) for group in (*batch, *groups)]
        return term.arranged(batch + "".join(groups)).reshape(sides)

    product = matrices(a, rows, inner) @ matrices(b, inner, columns)
    labels = batch + rows + columns
    return _Term(product.reshape([extents[c] for c in labels]), labels)


def _stand_in(shape: Sequence[int]) -> Any:
    return np.broadcast_to(0.0, shape)


@lru_cache(1024)
def _path(subscripts: str, shapes: tuple[Shape, ...], optimize: Any) -> list[tuple[int, ...]]:
    if isinstance(optimize, bool | None):
        if len(shapes) <= 2:
            return [tuple(range(len(shapes)))]
        optimize = "greedy"
    optimize = (optimize, _ANY_SIZE) if isinstance(optimize, str) else optimize
    if optimize[0] == "einsum_path":
        optimize = list(optimize)
    steps = np.einsum_path(subscripts, *map(_stand_in, shapes), optimize=optimize)[0][1:]
    return [tuple(map(int, step)) for step in steps]


def _dtype(arrays: Sequence[Array], dtype: Any, casting: Any, out: Array | None) -> dtypes.DType:
    given = [x.dtype for x in arrays]
    if dtype is None:
        dtype = dtypes.promote(*given, *([] if out is None else [out.dtype]))
    found = dtypes.supported(dtype, "einsum")
    casts = [(each, found) for each in given] + ([] if out is None else [(found, out.dtype)])
    for source, target in casts:
        if not np.can_cast(source, target, casting):
            raise TypeError(f"einsum: {source} cannot be cast to {target} by the rule {casting!r}")
    return found


def einsum(
    *operands: Any,
    out: Array | None = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Array:
    """`numpy.einsum`, on the device.

    Operands are contracted in pairs, in a greedy order unless `optimize` names another or is a
    path. So rounding is like that of NumPy's `optimize=True`. One operand with no sum gives a view.

    >>> gh.numpy.einsum("ij,j", [[1, 2], [3, 4]], [10, 1]).tolist()
    [12, 34]
    """
    subscripts, given = _subscripts_and_arrays(operands)
    checks.choice(order, ("K", "A", "C", "F"), "einsum: order")
    if out is not None:
        checks.writable(out, "einsum: out")
    arrays = all_on_common_device("einsum", *given, *([] if out is None else [out]))[: len(given)]
    inputs, output = _parsed(subscripts, tuple(x.ndim for x in arrays))
    extents, kind = _extents(inputs, arrays), _dtype(arrays, dtype, casting, out)
    terms = [_simplified(*pair, extents) for pair in zip(arrays, inputs, strict=True)]
    terms = [_Term(term.x.astype(kind, copy=False), term.labels) for term in terms]
    if isinstance(optimize, list):
        optimize = tuple(tuple(each) if isinstance(each, list) else each for each in optimize)
    simple = ",".join(term.labels for term in terms) + "->" + output
    for step in _path(simple, tuple(term.x.shape for term in terms), optimize):
        chosen = [terms[place] for place in step]
        terms = [term for place, term in enumerate(terms) if place not in step]
        while len(chosen) > 1:
            kept = output + "".join(term.labels for term in (*chosen[2:], *terms))
            chosen[:2] = [_contracted(chosen[0], chosen[1], kept, extents)]
        terms += chosen
    if len(terms) > 1:
        raise ValueError(f"einsum: the path {optimize} leaves {len(terms)} operands")
    found = terms[0].summed(output).arranged(output)
    if out is not None:
        if out.shape != found.shape:
            raise ValueError(f"einsum: out must have shape {found.shape}, got {out.shape}")
        out[...] = found.astype(out.dtype, copy=False)
        return out
    if order == "A":
        order = "F" if all(orders.is_contiguous(x._view, "F") for x in arrays) else "C"
    if order == "K" or (found.T if order == "F" else found)._view.contiguous:
        return found
    return found.T.copy().T if order == "F" else found.copy()


def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """`numpy.einsum_path`, which needs only the operands' shapes.

    >>> gh.numpy.einsum_path("ij,jk,k", gh.ones((9, 9)), gh.ones((9, 9)), gh.ones(9))[0]
    ['einsum_path', (1, 2), (0, 1)]
    """
    given = [_stand_in(each.shape) if isinstance(each, Array) else each for each in operands]
    return np.einsum_path(*given, optimize=optimize)
