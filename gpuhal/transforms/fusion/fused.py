"""`gh.fuse`: trace a function of elementwise ops, and run it as one kernel."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import ASTYPE
from gpuhal.dispatch import operands
from gpuhal.runtime.text import name_of
from gpuhal.transforms.fusion.arguments import Arguments
from gpuhal.transforms.fusion.evaluator import Evaluator
from gpuhal.transforms.fusion.trace import Node, Trace, Tree
from gpuhal.transforms.fusion.tracer import Tracer, node_of, store, writable
from gpuhal.transforms.trees import sequence_like

_Result = TypeVar("_Result")

_MOST_NODES = 4096  # a function's cached traces are dropped once they have more nodes than this
_ACTIVE: ContextVar[Trace | None] = ContextVar("gpuhal.fuse", default=None)


def fuse(fn: Callable[..., _Result], /) -> Callable[..., _Result]:
    """Return `fn` as one kernel, whose results have the bits that `fn` itself would give.

    `fn` may use operators, the elementwise functions, `where`, `astype`, `ops.select` and the
    activations, and returns an array or a tuple of them. Anything else on its arrays, such as
    `if x > 0`, is a `TypeError`. The fused function also takes `out=`, an array for each result.

    Scalars are the kernel's arguments, so a new value compiles nothing. `fn` runs on every call,
    so it may compute with them, branch on them, and read variables that have since changed.

    >>> @gh.fuse
    ... def lerp(a, b, t):
    ...     return a + t * (b - a)
    >>> lerp(gh.asarray([0, 10], "float32"), gh.asarray([4, 20], "float32"), 0.5).numpy().tolist()
    [2.0, 15.0]
    """
    if not callable(fn):
        raise TypeError(f"fuse: fn must be callable, got {fn!r}")
    tree = Tree()

    @wraps(fn)
    def fused(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        return _run(fn, tree, arguments, keywords, out)

    return fused


def _run(fn: Callable[..., Any], tree: Tree, arguments: Any, keywords: Any, out: Any) -> Any:
    outer = _ACTIVE.get()
    if outer and outer.open:
        given = Arguments(outer)
        returned = _call(fn, given, arguments, keywords)
        given.stored()
        given.write_back(lambda tracer: tracer)
        return _inline(outer, returned, out)
    if tree.size > _MOST_NODES:
        tree.root, tree.size = Node(0), 0
    outs = None if out is None else _listed(out)
    context = operands.common_context("fuse", *arguments, *keywords.values(), *outs or ())
    trace = Trace(tree, context, outs or ())
    given = Arguments(trace)
    try:
        _ACTIVE.set(trace)  # within the block, or Ctrl-C could leave it open
        returned = _call(fn, given, arguments, keywords)
        values = _listed(returned)
        count = len(values)
        values += [x for x in given.stored() if not any(x is each for each in values)]
        nodes = tuple([_result(trace, each) for each in values])
    finally:
        try:
            trace.close()
        finally:
            _ACTIVE.set(outer)
    arrays = _launch(f"fused {name_of(fn)}", trace, nodes, count, outs)
    given.write_back(lambda x: next(a for a, v in zip(arrays, values, strict=True) if v is x))
    return _like(returned, arrays[:count])


def _call(fn: Callable[..., Any], given: Arguments, arguments: Any, keywords: Any) -> Any:
    traced = [given.traced(value) for value in arguments]
    return fn(*traced, **{name: given.traced(value) for name, value in keywords.items()})


def _listed(arrays: Any) -> list[Any]:
    return list(arrays) if isinstance(arrays, tuple | list) else [arrays]


def _like(returned: Any, arrays: list[Any]) -> Any:
    """Return the arrays in the form in which the function returned its own."""
    several = isinstance(returned, tuple | list)
    return sequence_like(type(returned), arrays) if several else arrays[0]


def _result(trace: Trace, value: Any) -> Node:
    """Return the node of something that the function returned, which is a new array."""
    if type(value) is Tracer:
        node = node_of(trace, value, "fuse: a result")
    elif isinstance(value, Array):
        node = trace.read(value)
    elif isinstance(value, np.ndarray | np.generic | int | float | complex):
        node = trace.read(trace.upload(value, "fuse: a result"))
    else:
        raise TypeError(f"fuse: fn must return an array or a tuple of arrays, got {value!r}")
    return node if node.ufunc else trace.apply(ASTYPE, [node])


def _require_count(outs: list[Any], count: int) -> None:
    if len(outs) != count:
        raise ValueError(f"fuse: out must have {count} arrays, one a result, and has {len(outs)}")


def _launch(
    name: str, trace: Trace, nodes: tuple[Node, ...], count: int, outs: list[Any] | None
) -> list[Array]:
    """Compute the nodes, of which the first `count` are those that the function returned."""
    context = trace.context
    if context is None or not count:
        raise TypeError("fuse: fn must return an array or a tuple of arrays, got an empty one")
    if outs is not None:
        _require_count(outs, count)
        for out, node in zip(outs, nodes, strict=False):
            if out is None:
                raise TypeError("fuse: out is written, so each must be a gh.Array, got None")
            operands.output(out, context, node.shape, node.dtype, "fuse")
    evaluate = trace.last.evaluators.get(nodes)
    if evaluate is None:
        evaluate = trace.last.evaluators[nodes] = Evaluator(name, nodes, context).run
    return evaluate(outs, trace.arrays, trace.numbers)


def _inline(trace: Trace, returned: Any, out: Any) -> Any:
    """Return the results of a fused function that another one called, as part of its trace."""
    nodes = [_result(trace, each) for each in _listed(returned)]
    if out is None:
        tracers = [Tracer(trace, node) for node in nodes]
    else:
        tracers = _listed(out)
        _require_count(tracers, len(nodes))
        for tracer, node in zip(tracers, nodes, strict=True):
            writable(trace, tracer, "fuse")
            store(tracer, node, "fuse")
    return _like(returned, tracers)
