"""Cases of the elementwise engine."""

from collections.abc import Callable
from math import isqrt

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Operands, Staged, Tag, Work
from gpuhal.cli.bench.inputs import Input, Shape, mask, normal, positive, zeros

_TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


def _vectors(*names: str, dtype: str = "float32") -> Callable[[int], Operands]:
    return lambda n: {name: (zeros if name == "out" else normal)(n, dtype=dtype) for name in names}


def _add(name: str, inputs: Callable[[int], Operands], *tags: Tag) -> Case:
    return Case(name, "add", inputs, lambda x, y, out: gh.add(x, y, out=out), tags)


def _misaligned(n: int) -> Operands:
    x, y = normal(n + 1, view=lambda x: x[1:]), normal(n + 3, view=lambda y: y[3:])
    return {"x": x, "y": y, "out": zeros(n)}


def _strided(n: int) -> Operands:
    return {"x": normal(2 * n, view=lambda x: x[::2]), "y": normal(n), "out": zeros(n)}


def _transposed(n: int) -> Operands:
    square = isqrt(n), isqrt(n)
    return {"x": normal(*square, view=lambda x: x.T), "y": normal(*square), "out": zeros(*square)}


def _broadcast(rows: int, width: int, other: tuple[int, ...]) -> Operands:
    return {"x": normal(rows, width), "y": normal(*other), "out": zeros(rows, width)}


ARITHMETIC = [
    _add("add", _vectors("x", "y", "out"), "streaming"),
    _add("add, float16", _vectors("x", "y", "out", dtype="float16"), "streaming"),
    _add("add, float64", _vectors("x", "y", "out", dtype="float64"), "streaming"),
    _add("add, misaligned", _misaligned),
    _add("add, strided", _strided),
    _add("add, one operand transposed", _transposed),
    _add("add, a row broadcast", lambda n: _broadcast(isqrt(n), isqrt(n), (isqrt(n),))),
    _add("add, a column broadcast over 4", lambda n: _broadcast(n // 4, 4, (n // 4, 1))),
    Case(
        "divide",
        "divide",
        lambda n: {"x": normal(n), "y": positive(n), "out": zeros(n)},
        lambda x, y, out: gh.divide(x, y, out=out),
        ("streaming",),
        tolerance=1e-6,
    ),
    Case(
        "less",
        "less",
        lambda n: {"x": normal(n), "y": normal(n), "out": zeros(n, dtype="bool")},
        lambda x, y, out: gh.less(x, y, out=out),
        ("streaming",),
    ),
]


def _select(name: str, inputs: Callable[[int], Operands], *tags: Tag) -> Case:
    return Case(
        name, "select", inputs, lambda cond, x, y, out: ops.select(cond, x, y, out=out), tags
    )


def _whole_rows(n: int) -> Operands:
    shape = n // 64, 64
    return {
        "cond": mask(n // 64, 1),
        "x": normal(*shape),
        "y": normal(*shape),
        "out": zeros(*shape),
    }


SELECT = [
    _select("select", lambda n: {"cond": mask(n), **_vectors("x", "y", "out")(n)}, "streaming"),
    _select("select, rows of 64", _whole_rows),
]


def _unary(op: str, dtype: str = "float32") -> Case:
    def inputs(n: int) -> Operands:
        x = positive(n) if op in ("sqrt", "log") else normal(n, dtype=dtype)
        return {"x": x, "out": zeros(n, dtype=dtype)}

    name = op if dtype == "float32" else f"{op}, {dtype}"
    home = ops if hasattr(ops, op) else gh
    return Case(
        name,
        op,
        inputs,
        lambda x, out: getattr(home, op)(x, out=out),
        ("streaming",),
        tolerance=_TOLERANCES[dtype],
    )


def _gradient(op: str) -> Case:
    forward, backward = getattr(ops, op), getattr(ops, f"{op}_grad")

    def argument(shape: Shape) -> gh.Array:
        return gh.random.Generator(0).normal(shape)

    def inputs(n: int) -> Operands:
        y = Input(lambda _, shape: forward(argument(shape)), (n,))
        return {"y": y, "dy": normal(n), "out": zeros(n)}

    def from_the_input(y: gh.Array, dy: gh.Array, out: gh.Array) -> Work:
        x = argument(y.shape)
        return lambda: backward(forward(x, out=out), dy, out=out)

    return Case(
        f"{op}_grad",
        f"{op}_grad",
        inputs,
        lambda y, dy, out: backward(y, dy, out=out),
        ("streaming",),
        tolerance=1e-5,
        baselines={"from the input": Staged(from_the_input)},
    )


ACTIVATIONS = [
    *map(_unary, ["relu", "leaky_relu", "elu", "sigmoid", "tanh", "exp", "log", "sqrt"]),
    _unary("tanh", "float16"),
    _unary("exp", "float64"),
    *map(_gradient, ["relu", "elu", "sigmoid", "tanh"]),
]

IN_PLACE = [
    Case("add_", "add_", _vectors("x", "y"), lambda x, y: ops.add_(x, y), ("streaming",), ("x",)),
    Case("relu_", "relu_", _vectors("x"), lambda x: ops.relu_(x), ("streaming",), ("x",)),
    Case("clamp_", "clamp_", _vectors("x"), lambda x: ops.clamp_(x, -1, 1), ("streaming",), ("x",)),
]
