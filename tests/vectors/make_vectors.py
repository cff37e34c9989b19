"""Record what TensorFlow, PyTorch and NumPy compute, as test vectors.

    python make_vectors.py --seed 1 --out vectors

Each family becomes ``<family>.json`` (the cases) and ``<family>.npz`` (their
arrays); README.md describes the format. This script chooses the inputs, the
tolerances and the names of error categories; every expected result comes from a
framework. It stops if a framework refuses a case meant to be valid, or accepts
one meant to be refused. Needs the ``tensorflow-cpu`` and ``torch`` packages.
"""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

# Must precede the import: record TensorFlow's own kernels, not oneDNN's.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
import torch
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Attrs = dict[str, Any]
Shape = tuple[int, ...]
T = TypeVar("T")

LOG = logging.getLogger("make_vectors")
TENSORFLOW = f"tensorflow {tf.__version__}"
TORCH = f"torch {torch.__version__}"
NUMPY = f"numpy {np.__version__}"
REFUSALS = (tf.errors.OpError, RuntimeError, ValueError, IndexError)

INTS = ("int8", "uint8", "int16", "int32", "int64")
FLOATS = ("float16", "float32", "float64")
REALS = INTS + FLOATS
NUMBERS = (*REALS, "complex64")
DTYPES = ("bool", *NUMBERS)
INDEX_DTYPES = ("int32", "int64")

BITWISE = "bitwise"  # NaN payloads and the sign of zero must survive
DUPLICATES = "duplicates"  # some element is written more than once
QUIRK = "quirk"  # an accident of this framework, or frameworks disagree


# --------------------------------------------------------------------------
# Recording
# --------------------------------------------------------------------------


class Tolerance(NamedTuple):
    """Passes when ``|actual - expected| <= atol + rtol * |expected|``."""

    rtol: float = 0.0
    atol: float = 0.0


EXACT = Tolerance()


def is_inexact(dtype: str) -> bool:
    return np.dtype(dtype).kind in "fc"


def ulps(dtype: str, relative: float, absolute: float = 0.0) -> Tolerance:
    """A tolerance in units of the dtype's machine epsilon; exact for integers."""
    if not is_inexact(dtype):
        return EXACT
    eps = float(np.finfo(dtype).eps)
    return Tolerance(float(f"{relative * eps:.2g}"), float(f"{absolute * eps:.2g}"))


def i32(value: ArrayLike) -> Array:
    return np.asarray(value, np.int32)


def attempt(label: str, compute: Callable[[], T], error: str | None) -> T | None:
    """Run ``compute``, insisting that it is refused exactly when ``error`` is set."""
    try:
        result = compute()
    except REFUSALS as refusal:
        if error is None:
            raise AssertionError(f"{label} was refused") from refusal
        LOG.info("%s [%s]: %s", label, error, " ".join(str(refusal).split())[-200:])
        return None
    if error is not None:
        raise AssertionError(f"{label} was accepted, expected {error}")
    return result


class Family:
    """The cases of one family, their arrays, and the source of their inputs."""

    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.cases: list[Attrs] = []
        self._arrays: Arrays = {}
        self._keys: dict[tuple[str, Shape, bytes], str] = {}

    def integer(self, low: int, high: int) -> int:
        """A random integer, both ends included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shape(self, rank: int) -> Shape:
        """A random shape whose size stays small at any rank."""
        low, high = {1: (3, 23), 2: (2, 7), 3: (2, 4), 4: (2, 3)}.get(rank, (1, 3))
        while True:
            shape = tuple(self.integer(low, high) for _ in range(rank))
            if min(2 ** (rank - 2), 48) <= math.prod(shape) <= 150:
                return shape

    def values(self, dtype: str, shape: Shape) -> Array:
        """Integers over the dtype's whole range, or normal floats of scale 2."""
        kind = np.dtype(dtype).kind
        if kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if kind in "iu":
            info = np.iinfo(dtype)
            return np.asarray(self.rng.integers(info.min, info.max, shape, np.dtype(dtype), True))
        real, imaginary = self.rng.normal(0, 2, (2, *shape))
        return np.asarray(real + 1j * imaginary if kind == "c" else real).astype(dtype)

    def factors(self, dtype: str, shape: Shape) -> Array:
        """Values away from zero, safe to multiply and divide by repeatedly."""
        kind = np.dtype(dtype).kind
        sign = 1 if kind == "u" else self.rng.choice([-1, 1], shape)
        if kind in "iu":
            return np.asarray(sign * self.rng.integers(2, 6, shape)).astype(dtype)
        phase = np.exp(1j * self.rng.uniform(0, 6, shape)) if kind == "c" else sign
        return np.asarray(phase * self.rng.uniform(0.6, 1.6, shape)).astype(dtype)

    def extremes(self, dtype: str) -> Array:
        """The dtype's awkward values, shuffled."""
        special: list[Any]
        if is_inexact(dtype):
            real = np.finfo(dtype)
            special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, real.max, real.min]
            special.append(real.smallest_subnormal)
        else:
            info = np.iinfo(dtype)
            special = [info.min, info.max, 0, 1, info.max - 1]
            if dtype == "int64":
                special += [2**32, 2**32 + 1, 2**53 + 1, -(2**53) - 1]
        return self.rng.permutation(np.array(special, dtype))

    def store(self, array: Array) -> str:
        """Keep an array and return its key; equal arrays share one key."""
        identity = (array.dtype.str, array.shape, array.tobytes())
        if identity not in self._keys:
            self._keys[identity] = f"a{len(self._arrays)}"
            self._arrays[self._keys[identity]] = np.array(array, order="C")
        return self._keys[identity]

    def next_id(self, op: str, label: str) -> str:
        return f"{self.name}-{len(self.cases):03d}-{op}-{label}"

    def record(
        self,
        label: str,
        op: str,
        source: str,
        attrs: Attrs,
        inputs: Arrays,
        compute: Callable[[], Arrays],
        tolerance: Tolerance = EXACT,
        error: str | None = None,
        tags: Sequence[str] = (),
    ) -> Arrays:
        """Run ``compute`` and add the case. Returns the outputs (none if refused)."""
        case: Attrs = {"id": self.next_id(op, label), "op": op, "source": source, "attrs": attrs}
        case["inputs"] = {name: self.store(array) for name, array in inputs.items()}
        outputs = attempt(case["id"], compute, error)
        if outputs is None:
            case["error"] = error
        else:
            case["outputs"] = {name: self.store(array) for name, array in outputs.items()}
        self.cases.append({**case, **tolerance._asdict(), "tags": list(tags)})
        return outputs or {}

    def raw(
        self, label: str, op: str, inputs: Arrays, attrs: Attrs | None = None, **options: Any
    ) -> Arrays:
        """Record one call of ``tf.raw_ops.<op>``."""
        attrs = attrs or {}
        compute = partial(run_raw, op, inputs, attrs)
        return self.record(label, op, TENSORFLOW, attrs, inputs, compute, **options)

    def write(self, directory: Path) -> None:
        encode = partial(json.dumps, separators=(",", ":"), allow_nan=False)
        lines = ",\n".join(encode(case) for case in self.cases)
        (directory / f"{self.name}.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")
        np.savez_compressed(directory / f"{self.name}.npz", allow_pickle=False, **self._arrays)


# --------------------------------------------------------------------------
# Running TensorFlow
# --------------------------------------------------------------------------

VARIABLE_INPUTS = ("ref", "resource", "var", "m", "v")


def call_raw(op: str, args: Mapping[str, Any], attrs: Attrs) -> Any:
    typed = {k: tf.as_dtype(v) if k.endswith("type") else v for k, v in attrs.items()}
    return getattr(tf.raw_ops, op)(**args, **typed)


def name_results(result: Any) -> dict[str, Any]:
    """Results by the op's own names if there are several, else as ``output``."""
    return dict(result._asdict()) if hasattr(result, "_asdict") else {"output": result}


def graph_runner(graph: Any) -> Any:
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


def run_raw(op: str, inputs: Arrays, attrs: Attrs) -> Arrays:
    """Run a raw op. One that updates variables returns their new values."""
    updated = [name for name in inputs if name in VARIABLE_INPUTS]
    if updated and not op.startswith("Resource"):
        return run_on_ref_variables(op, inputs, attrs, updated)
    variables = {name: tf.Variable(inputs[name]) for name in updated}
    args = {k: variables[k].handle if k in variables else tf.constant(v) for k, v in inputs.items()}
    result = call_raw(op, args, attrs)
    results = variables if result is None else name_results(result)
    return {name: np.array(value.numpy()) for name, value in results.items()}


def run_on_ref_variables(op: str, inputs: Arrays, attrs: Attrs, updated: list[str]) -> Arrays:
    """Ops on reference variables exist only inside graphs."""
    with tf.Graph().as_default() as graph, graph_runner(graph) as runner:
        args = {name: tf.constant(array) for name, array in inputs.items()}
        for name in updated:
            variable = tf.raw_ops.VariableV2(shape=args[name].shape, dtype=args[name].dtype)
            runner.run(tf.raw_ops.Assign(ref=variable, value=args[name]))
            args[name] = variable
        runner.run(call_raw(op, args, attrs))
        return {name: np.array(runner.run(args[name])) for name in updated}


@dataclass(frozen=True)
class Handle:
    """A TensorList or TensorArray made by an earlier step of a program."""

    name: str
    tensor: Any


class Program:
    """One case made of several steps. Each new step replays those before it."""

    def __init__(self, family: Family, op: str, label: str, tags: Sequence[str] = ()) -> None:
        self._family = family
        self._graph = tf.Graph()
        self._feeds: dict[Any, Array] = {}
        self._earlier: list[Any] = []
        self._case: Attrs = {
            "id": family.next_id(op, label),
            "op": op,
            "source": TENSORFLOW,
            "attrs": {},
            "inputs": {},
            "outputs": {},
            "steps": [],
            **EXACT._asdict(),
            "tags": list(tags),
        }
        family.cases.append(self._case)

    def step(
        self, op: str, attrs: Attrs | None = None, error: str | None = None, **args: Any
    ) -> Any:
        """Add a step and return the handle it makes, if any. Plain numbers become int32."""
        operands = {k: v if isinstance(v, Handle | np.ndarray) else i32(v) for k, v in args.items()}
        step: Attrs = {"op": op, "attrs": attrs or {}, "args": self._refer(operands)}
        run = partial(self._run, op, operands, step["attrs"])
        results = attempt(f"{self._case['id']} {op}", run, error)
        self._case["steps"].append(step)
        if results is None:
            step["error"] = self._case["error"] = error
            del self._case["outputs"]
            return None
        step["results"] = self._refer(results)
        return next((value for value in results.values() if isinstance(value, Handle)), None)

    def _refer(self, values: Mapping[str, Handle | Array]) -> dict[str, str]:
        store = self._family.store
        return {k: v.name if isinstance(v, Handle) else store(v) for k, v in values.items()}

    def _feed(self, value: Handle | Array) -> Any:
        if isinstance(value, Handle):
            return value.tensor
        # A shapeless placeholder leaves every check to the kernel.
        placeholder = tf.compat.v1.placeholder(value.dtype)
        self._feeds[placeholder] = value
        return placeholder

    def _run(
        self, op: str, operands: Mapping[str, Handle | Array], attrs: Attrs
    ) -> dict[str, Handle | Array]:
        # TensorArray ops pass a meaningless "flow" number to order themselves.
        # The order of the steps does that here, so it is left out of the record.
        with self._graph.as_default(), tf.control_dependencies(self._earlier):
            args = {name: self._feed(value) for name, value in operands.items()}
            if "handle" in args and op != "TensorArrayCloseV3":
                args["flow_in"] = tf.constant(0.0)
            result = call_raw(op, args, attrs)
        tensors = {} if isinstance(result, tf.Operation) else name_results(result)
        self._earlier = [tensor.op for tensor in tensors.values()] or [result]
        tensors = {k: v for k, v in tensors.items() if not k.startswith("flow")}
        if op in ("TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArraySplitV3"):
            tensors.clear()
        dense = {k: v for k, v in tensors.items() if v.dtype not in (tf.variant, tf.resource)}
        with graph_runner(self._graph) as runner:
            arrays, _ = runner.run((dense, self._earlier), self._feeds)
        name = f"${len(self._case['steps'])}"
        return {
            k: np.array(arrays[k]) if k in dense else Handle(name, v) for k, v in tensors.items()
        }


# --------------------------------------------------------------------------
# Snapshot and Select
# --------------------------------------------------------------------------


def snapshot(f: Family) -> None:
    for dtype in DTYPES:
        f.raw(dtype, "Snapshot", {"input": f.values(dtype, f.shape(f.integer(1, 4)))})
    for dtype in ("int8", "int64", *FLOATS, "complex64"):
        f.raw(f"extremes-{dtype}", "Snapshot", {"input": f.extremes(dtype)}, tags=[BITWISE])
    shapes = {"scalar": (), "empty": (0,), "empty-inner": (f.integer(2, 5), 0, 3)}
    for label, shape in {**shapes, "rank8": f.shape(8)}.items():
        f.raw(label, "Snapshot", {"input": f.values(f.pick(DTYPES), shape)})
    f.raw("long", "Snapshot", {"input": f.values("uint8", (2 * f.integer(1100, 2000) + 1,))})


def select(f: Family) -> None:
    def emit(label: str, op: str, operands: Iterable[Array], **options: Any) -> None:
        names = ("condition", "x", "y") if op == "Select" else ("condition", "t", "e")
        f.raw(label, op, dict(zip(names, operands, strict=True)), **options)

    def case(label: str, op: str, dtype: str, shapes: Sequence[Shape], **options: Any) -> None:
        emit(f"{label}-{dtype}", op, map(f.values, ("bool", dtype, dtype), shapes), **options)

    def broadcastable(shape: Shape) -> Shape:
        tail = shape[f.pick((0, 0, 1, len(shape) // 2)) :]
        return tuple(f.pick((size, size, 1)) for size in tail)

    for dtype in DTYPES:
        shape = f.shape(f.integer(2, 4))
        case("same-shape", "Select", dtype, [shape] * 3)
        case("rows", "Select", dtype, [shape[:1], shape, shape])
        case("same-shape", "SelectV2", dtype, [f.shape(f.integer(1, 3))] * 3)
        case("broadcast", "SelectV2", dtype, [broadcastable(shape) for _ in range(3)])
    for rank, dtype in itertools.product(range(2, 9), ("int64", "float32")):
        shape = f.shape(rank)
        case(f"rank{rank}", "SelectV2", dtype, [broadcastable(shape) for _ in range(3)])
    n = f.integer(3, 6)
    for op in ("Select", "SelectV2"):
        for dtype in ("int64", "float32"):
            case("scalar-condition", op, dtype, [(), (n, 2), (n, 2)])
            case("all-scalar", op, dtype, [(), (), ()])
            case("square-vector-condition", op, dtype, [(n,), (n, n), (n, n)])
            case("empty", op, dtype, [(0, n)] * 3)
        for dtype in ("int64", *FLOATS):
            t, e = f.extremes(dtype), f.extremes(dtype)
            emit(f"extremes-{dtype}", op, (f.values("bool", t.shape), t, e), tags=[BITWISE])
        case("branches-differ", op, "float32", [(n,), (n,), (n + 1,)], error="shape")
        case("condition-differs", op, "float32", [(n + 1,), (n,), (n,)], error="shape")
    case("scalar-branches", "SelectV2", "int64", [(n, 2), (), ()])
    case("outer", "SelectV2", "int64", [(n, 1, 1), (2, 1), (n + 1,)])
    case("one-against-zero", "SelectV2", "float32", [(n, 1), (1, 0), ()])
    case("long", "SelectV2", "int8", [(f.integer(30, 40), 1), (f.integer(60, 70),), ()])
    case("rows", "SelectV2", "float32", [(n,), (n, 2), (n, 2)], error="shape")
    case("columns", "Select", "float32", [(2,), (n, 2), (n, 2)], error="shape")
    case("scalar-branch", "Select", "float32", [(n,), (n,), ()], error="shape")
    case("column-condition", "Select", "float32", [(n, 1), (n, 2), (n, 2)], error="shape")


# --------------------------------------------------------------------------
# Scatter, ScatterNd and Gather
# --------------------------------------------------------------------------

SCATTER_DTYPES = {
    "Update": DTYPES,
    "Add": NUMBERS,
    "Sub": NUMBERS,
    "Mul": NUMBERS,
    "Div": NUMBERS,
    "Min": REALS,
    "Max": REALS,
}


def scatter_options(kind: str, target: Array, rows: Array, updates: Array) -> Attrs:
    """Tags, and a tolerance that admits any order of applying repeated ``rows``."""
    repeats = int(np.unique(rows, axis=0, return_counts=True)[1].max()) if rows.size else 0
    dtype, tolerance = target.dtype.name, EXACT
    if kind in ("Add", "Sub") and repeats > 1 and is_inexact(dtype):
        bound = float(np.abs(target).max(initial=0) + repeats * np.abs(updates).max(initial=0))
        tolerance = ulps(dtype, 0, repeats * bound / 2)
    elif kind in ("Mul", "Div"):
        tolerance = ulps(dtype, repeats * (2 if dtype == "float16" else 4))
    return {"tolerance": tolerance, "tags": [DUPLICATES] if repeats > 1 else []}


def index_tuples(f: Family, bounds: Shape, batch: Shape, repeat: bool) -> Array:
    """A ``batch`` of coordinates: one repeats if asked, else all differ where they can."""
    count, size = math.prod(batch), math.prod(bounds)
    flat = f.rng.choice(size, count, replace=repeat or count > size)
    if repeat and count > 1:
        flat[-1] = flat[0]
    coordinates = np.stack(np.unravel_index(flat, bounds), axis=-1)
    return coordinates.reshape(*batch, len(bounds)).astype(f.pick(INDEX_DTYPES))


def bad_indices(f: Family, size: int) -> Iterator[tuple[str, Array]]:
    """Index vectors with one entry outside ``range(size)``."""
    yield "past-end", i32([0, size, 1])
    yield "negative", i32([1, -1, 0])
    # Looks valid to a kernel that narrows indices to 32 bits.
    yield "above-32-bits", np.array([0, 2**32 + f.integer(0, size - 1), 1], np.int64)


def scatter(f: Family) -> None:
    def emit(label: str, op: str, target: Array, indices: Array, updates: Array, **kw: Any) -> None:
        name = "resource" if op.startswith("Resource") else "ref"
        inputs = {name: target, "indices": indices, "updates": updates}
        f.raw(f"{label}-{target.dtype}", op, inputs, **kw)

    def case(
        label: str,
        op: str,
        dtype: str,
        shape: Shape,
        batch: Shape,
        repeat: bool = True,
        scalar: bool = False,
    ) -> None:
        kind = op.partition("Scatter")[2]
        target, indices = f.values(dtype, shape), index_tuples(f, shape[:1], batch, repeat)[..., 0]
        draw = f.factors if kind in ("Mul", "Div") else f.values
        updates = draw(dtype, () if scalar else batch + shape[1:])
        options = scatter_options(kind, target, indices.ravel(), updates)
        emit(label, op, target, indices, updates, **options)

    for kind, dtypes in SCATTER_DTYPES.items():
        op, ref_op = f"ResourceScatter{kind}", f"Scatter{kind}"
        common = partial(f.pick, ("int32", "int64", "float32"))
        for dtype in dtypes:
            case("repeated", op, dtype, f.shape(f.integer(1, 3)), (f.integer(3, 7),))
        for dtype in ("int32", "int64", *FLOATS):
            shape = f.shape(f.integer(1, 3))
            case("distinct", ref_op, dtype, shape, (f.integer(2, shape[0]),), repeat=False)
        case("repeated", ref_op, common(), f.shape(2), (f.integer(3, 7),))
        case("scalar-update", ref_op, "int64", f.shape(2), (f.integer(3, 5),), scalar=True)
        case("scalar-update", op, "float32", f.shape(3), (2, 2), scalar=True)
        case("scalar-index", op, common(), f.shape(2), ())
        case("matrix-indices", op, common(), f.shape(2), (2, f.integer(2, 4)))
        case("rank6", op, common(), f.shape(6), (2,))
        case("no-indices", op, common(), f.shape(2), (0,))
        target = f.values("float32", f.shape(2))
        rows, width = target.shape
        for label, indices in bad_indices(f, rows):
            emit(label, op, target, indices, f.factors("float32", (3, width)), error="index")
        emit(
            "bad-rows", ref_op, target, i32([0, 1]), f.factors("float32", (3, width)), error="shape"
        )
        wide = f.factors("float32", (2, width + 1))
        emit("bad-width", ref_op, target, i32([0, 1]), wide, error="shape")

    # Many writers per element, with whole numbers so that sums are exact in any order.
    crowded = ("int8", "int64", "float16", "float32")
    for kind, dtype in itertools.product(("Update", "Add", "Max"), crowded):
        rows, count = f.integer(3, 7), f.integer(700, 1000)
        target, indices = np.zeros(rows, dtype), i32(f.rng.integers(0, rows, count))
        updates = f.rng.integers(-9, 10, count).astype(dtype)
        emit("crowded", f"ResourceScatter{kind}", target, indices, updates, tags=[DUPLICATES])

    for kind, dtype in itertools.product(("Min", "Max"), FLOATS):
        op = f"ResourceScatter{kind}"
        a, b = f.factors(dtype, (2,))
        target, updates = np.array([[a, b, np.inf, -np.inf], [np.inf, -np.inf, a, b]], dtype)
        emit("infinities", op, target, i32(range(4)), updates)
        emit("nan-stored", op, np.array([np.nan, a], dtype), i32([0, 1]), np.array([a, b], dtype))
        nan = np.array([np.nan, b], dtype)
        emit("nan-update", op, np.array([a, a], dtype), i32([0, 1]), nan, tags=[QUIRK])

    for dtype in ("int8", "int32", "int64"):
        odd = 2 * f.integer(3, 60) + 1
        target, updates = np.array([[-odd, odd, -odd, odd], [2, -2, -2, 2]], dtype)
        emit("truncation", "ResourceScatterDiv", target, i32(range(4)), updates)
        zero = np.zeros(1, dtype)
        emit("by-zero", "ResourceScatterDiv", target, i32([1]), zero, error="division_by_zero")
    target = np.append(f.factors("float32", (2,)), np.float32(0))
    by_zero = (target, i32(range(3)), np.array([0.0, -0.0, 0.0], np.float32))
    emit("by-zero", "ScatterDiv", *by_zero)
    emit("by-zero", "ResourceScatterDiv", *by_zero, error="division_by_zero", tags=[QUIRK])


def scatter_nd(f: Family) -> None:
    def emit(label: str, op: str, target: Array, indices: Array, updates: Array, **kw: Any) -> None:
        inputs = {"indices": indices, "updates": updates}
        if op == "ScatterNd":
            inputs["shape"] = np.array(target.shape, indices.dtype)
        else:
            inputs = {"tensor" if op.startswith("Tensor") else "ref": target, **inputs}
        f.raw(f"{label}-{target.dtype}", op, inputs, **kw)

    def case(
        label: str, op: str, dtype: str, rank: int, batch: Shape, repeat: bool, depth: int = 0
    ) -> None:
        shape, depth = f.shape(rank), depth or f.integer(1, rank)
        target, updates = f.values(dtype, shape), f.values(dtype, batch + shape[depth:])
        indices = index_tuples(f, shape[:depth], batch, repeat)
        kind = "Add" if op == "ScatterNd" else op[-3:]
        options = scatter_options(kind, target, indices.reshape(-1, depth), updates)
        emit(label, op, target, indices, updates, **options)

    kinds = ("Update", "Add", "Sub", "Min", "Max")
    ops = {"ScatterNd": DTYPES, **{f"TensorScatter{kind}": SCATTER_DTYPES[kind] for kind in kinds}}
    for op, dtypes in ops.items():
        for dtype in dtypes:
            case("repeated", op, dtype, f.integer(1, 3), (f.integer(3, 6),), True)
        case("distinct", op, "float32", 3, (f.integer(2, 4),), False, depth=2)
        case("batched", op, "int64", 3, (2, f.integer(2, 3)), True)
        case("rank7", op, "int32", 7, (3,), False, depth=f.integer(5, 7))
        case("no-indices", op, "float32", 2, (0,), False)
    for kind in kinds:
        case("repeated", f"ResourceScatterNd{kind}", "float32", 3, (f.integer(3, 6),), True)
        case("distinct", f"ResourceScatterNd{kind}", "int64", 2, (2,), False)
        case("repeated", f"ScatterNd{kind}", "float64", 2, (f.integer(3, 6),), True)
    for op in ("ScatterNd", "TensorScatterUpdate", "TensorScatterAdd"):
        target = f.values("float32", (f.integer(3, 5), f.integer(3, 5), 2))
        updates = f.values("float32", (3, 2))
        for label, columns in bad_indices(f, target.shape[1]):
            # The flattened offset can be in range even though one coordinate is not.
            indices = np.stack([np.ones_like(columns), columns], axis=-1)
            emit(label, op, target, indices, updates, error="index")
            emit(
                f"{label}-ignored",
                op,
                target,
                indices,
                updates,
                attrs={"bad_indices_policy": "IGNORE"},
            )
        emit("bad-count", op, target, i32([[0, 0], [1, 1]]), updates, error="shape")
        emit("bad-slice", op, target, i32([[0], [1], [2]]), updates, error="shape")
        emit("too-deep", op, target, i32([[0, 0, 0, 0]]), updates[0, :1], error="shape")
        emit("scalar-update", op, target, i32([[0, 0, 0]]), f.values("float32", ()), error="shape")


def gather(f: Family) -> None:
    def along(label: str, dtype: str, shape: Shape, axis: int, batch: Shape, dims: int = 0) -> None:
        indices = index_tuples(f, (shape[axis],), shape[:dims] + batch, True)[..., 0]
        inputs = {"params": f.values(dtype, shape), "indices": indices, "axis": i32(axis)}
        f.raw(f"{label}-{dtype}", "GatherV2", inputs, {"batch_dims": dims})

    def nd(label: str, dtype: str, shape: Shape, depth: int, batch: Shape) -> None:
        indices = index_tuples(f, shape[:depth], batch, True)
        f.raw(
            f"{label}-{dtype}", "GatherNd", {"params": f.values(dtype, shape), "indices": indices}
        )

    for dtype in DTYPES:
        rank = f.integer(1, 4)
        along("vector", dtype, f.shape(rank), f.integer(-rank, rank - 1), (f.integer(2, 6),))
        nd("vector", dtype, f.shape(rank), f.integer(1, rank), (f.integer(2, 6),))
    for axis in range(-3, 3):
        along(f"axis{axis}", "float32", f.shape(3), axis, (2, f.integer(1, 3)))
    for axis, dims in ((1, 1), (2, 1), (3, 1), (2, 2), (-1, 2), (3, 3)):
        along("batched", "int64", f.shape(4), axis, (f.integer(1, 3),), dims)
    along("batched-one-each", "float32", f.shape(3), 1, (), 1)
    for dtype in ("int64", "float32"):
        along("scalar-index", dtype, f.shape(3), 1, ())
        along("scalar-result", dtype, f.shape(1), 0, ())
        along("no-indices", dtype, f.shape(3), 1, (0,))
        along("empty-rows", dtype, (f.integer(2, 5), 0), 0, (3,))
        along("rank7", dtype, f.shape(7), f.integer(0, 6), (2,))
        nd("one-tuple", dtype, f.shape(3), f.integer(1, 3), ())
        nd("batched", dtype, f.shape(3), 2, (2, f.integer(2, 3)))
        nd("no-indices", dtype, f.shape(3), 2, (0,))
        nd("rank7", dtype, f.shape(7), f.integer(5, 7), (4,))
    along("long", "int8", (f.integer(40, 60), 3), 0, (f.integer(600, 900),))
    params = f.values("float32", (f.integer(3, 6), f.integer(3, 6)))
    f.raw("depth-zero", "GatherNd", {"params": params, "indices": np.zeros((2, 0), np.int32)})
    f.raw("too-deep", "GatherNd", {"params": params, "indices": i32([[0, 0, 0]])}, error="shape")
    for label, indices in bad_indices(f, params.shape[1]):
        f.raw(
            label, "GatherV2", {"params": params, "indices": indices, "axis": i32(1)}, error="index"
        )
        inputs = {"params": params, "indices": np.stack([np.ones_like(indices), indices], axis=-1)}
        f.raw(label, "GatherNd", inputs, error="index")
        f.raw(f"{label}-ignored", "GatherNd", inputs, {"bad_indices_policy": "IGNORE"})
    for axis in (2, -3):
        inputs = {"params": params, "indices": i32([0]), "axis": i32(axis)}
        f.raw("bad-axis", "GatherV2", inputs, error="argument")
    inputs = {"params": params, "indices": np.zeros((len(params) + 1, 2), np.int32), "axis": i32(1)}
    f.raw("batch-differs", "GatherV2", inputs, {"batch_dims": 1}, error="shape")
    inputs = {"params": params[:0], "indices": i32([0]), "axis": i32(0)}
    f.raw("from-empty", "GatherV2", inputs, error="index")


# --------------------------------------------------------------------------
# StridedSlice
# --------------------------------------------------------------------------

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def encode_slice(f: Family, key: Sequence[Any]) -> tuple[Arrays, Attrs]:
    """Turn a Python index into vectors and masks, with noise in the masked slots."""
    masks = dict.fromkeys(MASKS, 0)
    rows = []
    for position, item in enumerate(key):
        bit, row = 1 << position, [f.integer(-3, 3), f.integer(-3, 3), 1]
        if item is Ellipsis:
            masks["ellipsis_mask"] |= bit
        elif item is None:
            masks["new_axis_mask"] |= bit
        elif isinstance(item, int):
            masks["shrink_axis_mask"] |= bit
            row = [item, item + 1, 1]
        else:
            masks["begin_mask"] |= bit if item.start is None else 0
            masks["end_mask"] |= bit if item.stop is None else 0
            given = (item.start, item.stop, item.step)
            row = [old if new is None else new for old, new in zip(row, given, strict=True)]
        rows.append(row)
    fits = all(abs(value) < 2**31 for row in rows for value in row)
    table = np.array(rows, f.pick(INDEX_DTYPES) if fits else "int64").reshape(-1, 3)
    return {"begin": table[:, 0], "end": table[:, 1], "strides": table[:, 2]}, masks


def random_key(f: Family, shape: Shape) -> list[Any]:
    """A random Python index that selects at least one element."""

    def item(size: int) -> int | slice:
        if f.rng.random() < 0.2:
            return f.integer(-size, size - 1)
        while True:
            start, stop = (f.pick((None, *[f.integer(-size - 2, size + 2)] * 2)) for _ in range(2))
            candidate = slice(start, stop, f.pick((1, 1, 1, 2, 3, -1, -1, -2)))
            if len(range(size)[candidate]) >= f.pick((1, min(size, 2), min(size, 2))):
                return candidate

    key: list[Any] = [item(size) for size in shape]
    cut = f.integer(0, len(key))
    if f.rng.random() < 0.4:
        key[cut : cut + f.integer(0, 2)] = [Ellipsis]
    elif f.rng.random() < 0.3:
        del key[max(cut, 1) :]
    for _ in range(f.pick((0, 0, 1, 2))):
        key.insert(f.integer(0, len(key)), None)
    return key


def strided_slice(f: Family) -> None:
    def read(
        label: str, x: Array, key: Sequence[Any], extra: Attrs | None = None, **kw: Any
    ) -> None:
        spec, masks = encode_slice(f, key)
        f.raw(
            f"{label}-{x.dtype}", "StridedSlice", {"input": x, **spec}, masks | (extra or {}), **kw
        )

    def grad(label: str, x: Array, key: Sequence[Any], dy: Shape | None = None, **kw: Any) -> None:
        spec, masks = encode_slice(f, key)
        values = f.values(x.dtype.name, x[tuple(key)].shape if dy is None else dy)
        inputs = {"shape": np.array(x.shape, spec["begin"].dtype), **spec, "dy": values}
        f.raw(f"{label}-{x.dtype}", "StridedSliceGrad", inputs, masks, **kw)

    def assign(
        label: str, x: Array, key: Sequence[Any], value: Shape | None = None, **kw: Any
    ) -> None:
        op, name = next(assigners)
        spec, masks = encode_slice(f, key)
        values = f.values(x.dtype.name, x[tuple(key)].shape if value is None else value)
        f.raw(f"{label}-{x.dtype}", op, {name: x, **spec, "value": values}, masks, **kw)

    assigners = itertools.cycle(
        [
            ("ResourceStridedSliceAssign", "ref"),
            ("TensorStridedSliceUpdate", "input"),
            ("StridedSliceAssign", "ref"),
        ]
    )
    for action, rounds in ((read, 5), (grad, 2), (assign, 2)):
        for dtype in DTYPES * rounds:
            x = f.values(dtype, f.shape(f.pick((1, 2, 2, 3, 3, 4, 5, 6))))
            action("random", x, random_key(f, x.shape))

    # Whole axes beside cut ones: which neighbours may be merged, and which may not.
    whole, flip, s = slice(None), slice(None, None, -1), np.s_
    patterns = {
        "cut-first": (s[1:], ...),
        "cut-last": (..., s[1:]),
        "step-middle": (whole, whole, s[::2], ...),
        "flip-pair": (whole, flip, flip, ...),
        "flip-alternate": (flip, whole, flip, whole, flip, whole),
        "shrink-middle": (whole, whole, -1, whole, None, ..., s[:1]),
    }
    for label, key in patterns.items():
        x = f.values("int16", tuple(f.rng.permutation([2, 2, 2, 2, 3, f.integer(2, 3)]).tolist()))
        for action in (read, grad, assign):
            action(f"coalesce-{label}", x, key)
    for rank in (7, 8):
        x = f.values("int8", f.shape(rank))
        read(f"rank{rank}", x, [f.pick((whole, flip, s[::2])) for _ in range(rank)])

    x = f.values("float32", (f.integer(4, 7), f.integer(3, 6)))
    rows, columns = x.shape
    edges = {
        "clamped": s[-100:100, 100:-100:-1],
        "backwards-empty": s[3:1, :],
        "minus-one-stop": s[2:-1:-1, :],
        "stop-before-start-of-axis": s[2 : -rows - 1 : -1, :],
        "start-before-axis-reversed": s[-rows - 1 :: -1, :],
        "huge-bounds": s[-(2**40) : 2**40, 2**32 + 1 :: -1],
        "stride-beyond-axis": s[::100, ::-100],
        "scalar-result": s[-1, -columns],
        "only-ellipsis": (...,),
        "empty-ellipsis": s[1:, ..., ::2],
        "new-axes": s[None, ..., None, 1, None],
    }
    for label, edge in edges.items():
        read(label, x, edge)
    read("no-entries", x, ())
    read("empty-input", x[:0], s[::-1, 1:])
    read("scalar-input", f.values("int64", ()), (None, ...))
    read("shrink-beats-begin-mask", x, (2,), {"begin_mask": 1, "end_mask": 1})
    read("new-axis-beats-shrink", x, (None, s[1:]), {"shrink_axis_mask": 1})
    read("ellipsis-beats-new-axis", x, (..., s[1:]), {"new_axis_mask": 1})
    read("zero-stride", x, (s[0:2:0],), error="argument")
    read("two-ellipses", x, (..., ...), error="argument")
    read("shrink-negative-stride", x, (s[1:0:-1],), {"shrink_axis_mask": 1}, error="argument")
    read("too-many-entries", x, (whole,) * 3, error="index")
    read("shrink-past-end", x, (rows,), error="index")
    read("shrink-before-start", x, (whole, -columns - 1), error="index")
    read("shrink-empty-axis", x[:0], (0,), error="index")
    for action in (grad, assign):
        action("empty-slice", x, s[3:1, :])
        action("scalar-slice", x, s[1, -1])
        action("bad-shape", x, s[1:, :], (rows, columns), error="shape")
    grad("no-broadcast", x, s[1:, :], (1, columns), error="shape")
    for value in ((), (columns,), (rows - 1, 1), (1, rows - 1, columns)):
        assign("broadcast", x, s[:0:-1, :], value)


# --------------------------------------------------------------------------
# TensorList and TensorArray
# --------------------------------------------------------------------------

UNKNOWN = -1  # as an element shape: unknown rank; inside one: unknown size


class ListProgram(Program):
    """Shorthand for TensorList steps on elements of one dtype."""

    def __init__(
        self, f: Family, label: str, dtype: str = "float32", tags: Sequence[str] = ()
    ) -> None:
        super().__init__(f, "tensor_list_program", f"{label}-{dtype}", tags)
        self.typed = {"element_dtype": dtype}
        self.values = partial(f.values, dtype)

    def empty(self, shape: ArrayLike, limit: int = -1) -> Any:
        return self.step("EmptyTensorList", self.typed, element_shape=shape, max_num_elements=limit)

    def reserve(self, shape: ArrayLike, count: int, error: str | None = None) -> Any:
        return self.step(
            "TensorListReserve", self.typed, error, element_shape=shape, num_elements=count
        )

    def filled(self, count: int, shape: Shape) -> Any:
        tensor = self.values((count, *shape))
        return self.step("TensorListFromTensor", tensor=tensor, element_shape=shape)

    def push(self, items: Handle, shape: Shape, error: str | None = None) -> Any:
        return self.step(
            "TensorListPushBack", None, error, input_handle=items, tensor=self.values(shape)
        )

    def set(
        self, items: Handle, index: int, shape: Shape, grow: bool = False, error: str | None = None
    ) -> Any:
        attrs, item = {"resize_if_index_out_of_bounds": grow}, self.values(shape)
        return self.step(
            "TensorListSetItem", attrs, error, input_handle=items, index=index, item=item
        )

    def read(self, name: str, items: Handle, shape: ArrayLike = UNKNOWN, **args: Any) -> Any:
        """PopBack, GetItem, Stack, Gather or ConcatV2."""
        return self.step(
            f"TensorList{name}", self.typed, input_handle=items, **args, element_shape=shape
        )

    def length(self, items: Handle) -> None:
        self.step("TensorListLength", input_handle=items)


def tensor_list(f: Family) -> None:
    for dtype in DTYPES:
        shape, count = f.shape(f.integer(0, 2)), f.integer(3, 5)
        p = ListProgram(f, "push-pop", dtype)
        items = p.empty(shape)
        for _ in range(f.integer(2, 3)):
            items = p.push(items, shape)
        p.read("Stack", items)
        p.length(p.read("PopBack", items))

        p = ListProgram(f, "set-with-gaps", dtype)
        items = p.reserve(shape, count)
        order = f.rng.permutation(count).tolist()
        items = p.set(p.set(items, order[0], shape), order[1], shape)
        p.read("GetItem", items, index=order[0])
        p.read("GetItem", items, index=order[2])
        p.read("Gather", items, indices=f.rng.integers(0, count, 4).tolist())
        p.read("Stack", items)

    for dtype in ("int64", "float32"):
        shape, count, width = f.shape(2), f.integer(3, 5), f.integer(2, 4)
        p = ListProgram(f, "old-versions-persist", dtype)
        first = p.filled(count, shape)
        versions = [p.set(first, 1, shape), p.push(first, shape), p.read("PopBack", first)]
        for items in (*versions, p.push(versions[-1], shape), first):
            p.read("Stack", items)

        p = ListProgram(f, "resize", dtype)
        shrunk = p.step("TensorListResize", input_handle=p.filled(count, shape), size=count - 2)
        p.read("Stack", p.step("TensorListResize", input_handle=shrunk, size=count + 1))
        p.read("Stack", p.set(shrunk, count, shape, grow=True))

        p = ListProgram(f, "scatter", dtype)
        for size in (-1, count + 4):
            indices = f.rng.permutation(count + 2)[:count].tolist()
            args = {"tensor": p.values((count, width)), "indices": indices}
            items = p.step("TensorListScatterV2", **args, element_shape=[width], num_elements=size)
            p.read("Stack", items)
        # Grows by exactly one: stacking after this op leaves a gap can abort TensorFlow.
        args = {"tensor": p.values((2, width)), "indices": [count + 4, 0]}
        p.read("Stack", p.step("TensorListScatterIntoExistingList", input_handle=items, **args))

        p = ListProgram(f, "split-concat", dtype)
        lengths = f.rng.permutation(np.array([0, 1, count, 2], np.int64))
        tensor = p.values((count + 3, width))
        items = p.step(
            "TensorListSplit", tensor=tensor, element_shape=[UNKNOWN, width], lengths=lengths
        )
        p.read("GetItem", items, index=f.integer(0, 3))
        p.read("ConcatV2", items, leading_dims=np.zeros(0, np.int64))

        p = ListProgram(f, "concat-lists", dtype)
        a, b = p.filled(count, shape), p.filled(2, shape)
        p.read("Stack", p.step("TensorListConcatLists", p.typed, input_a=a, input_b=b))

    n, width = f.integer(2, 4), f.integer(2, 5)
    row, no_dims = (width,), np.zeros(0, np.int64)
    p = ListProgram(f, "element-shape-stays-as-declared")
    for declared in (UNKNOWN, [UNKNOWN, width], [n, width]):
        items = p.push(p.empty(declared), (n, width))
        p.step("TensorListElementShape", {"shape_type": "int32"}, input_handle=items)
    p = ListProgram(f, "unset-shape-from-argument")
    items = p.reserve([UNKNOWN, width], n)
    p.read("GetItem", items, [3, UNKNOWN], index=0)
    p.read("PopBack", items, [1, width])
    p.read("Stack", items, [2, width])
    p = ListProgram(f, "unset-shape-from-neighbour")
    items = p.set(p.reserve(UNKNOWN, n), 0, row)
    p.read("GetItem", items, index=1)
    p.read("Stack", items)
    p = ListProgram(f, "concat-unset")
    items = p.set(p.reserve([UNKNOWN, width], 3), 1, (n, width))
    p.read("ConcatV2", items, leading_dims=np.array([2, n, 1], np.int64))
    p = ListProgram(f, "empty-results")
    p.read("Stack", p.empty(row))
    p.read("Gather", p.filled(n, row), indices=[])
    p.read("Stack", p.filled(n, (0, width)))
    p.length(p.filled(0, row))
    p = ListProgram(f, "ragged")
    items = p.push(p.push(p.empty(UNKNOWN), row), (n, 2))
    p.read("PopBack", p.read("PopBack", items))
    p = ListProgram(f, "scatter-repeated", tags=[DUPLICATES])
    args = {"tensor": p.values((3, width)), "indices": [n, 0, n], "element_shape": row}
    p.read("Stack", p.step("TensorListScatterV2", **args, num_elements=-1))
    p = ListProgram(f, "rank6")
    p.read("Gather", p.filled(2, f.shape(6)), indices=[1, 0])

    def refused(label: str) -> tuple[ListProgram, Handle]:
        program = ListProgram(f, label)
        return program, program.filled(n, row)

    p = ListProgram(f, "pop-empty")
    p.read("PopBack", p.empty(row), error="empty")
    p = ListProgram(f, "push-full")
    p.push(p.push(p.empty(row, limit=1), row), row, error="full")
    p = ListProgram(f, "reserve-negative")
    p.reserve(row, -2, error="argument")
    p = ListProgram(f, "get-unset-unknown-shape")
    p.read("GetItem", p.reserve([UNKNOWN], n), index=0, error="unknown_shape")
    p = ListProgram(f, "pop-unset-ignores-neighbour")
    p.read("PopBack", p.set(p.reserve(UNKNOWN, n), 0, row), error="unknown_shape")
    p = ListProgram(f, "stack-empty-unknown-shape")
    p.read("Stack", p.empty(UNKNOWN), error="unknown_shape")
    p = ListProgram(f, "stack-ragged")
    p.read("Stack", p.push(p.push(p.empty([UNKNOWN]), row), (width + 1,)), error="shape")
    p = ListProgram(f, "concat-scalars")
    p.read("ConcatV2", p.filled(n, ()), leading_dims=no_dims, error="shape")
    p = ListProgram(f, "split-bad-lengths")
    args = {"tensor": p.values((n, width)), "element_shape": [UNKNOWN, width]}
    p.step("TensorListSplit", **args, lengths=np.array([n, 1], np.int64), error="shape")
    for label, index in (("past-end", n), ("negative", -1)):
        p, items = refused(f"get-{label}")
        p.read("GetItem", items, index=index, error="index")
        p, items = refused(f"gather-{label}")
        p.read("Gather", items, indices=[0, index], error="index")
        p = ListProgram(f, f"scatter-{label}")
        args = {"tensor": p.values((2, width)), "indices": [0, index], "element_shape": row}
        p.step("TensorListScatterV2", **args, num_elements=n, error="index")
        p, items = refused(f"set-{label}")
        p.set(items, index, row, error="index")
    p, items = refused("push-bad-shape")
    p.push(items, (width + 1,), error="shape")
    p, items = refused("set-bad-shape")
    p.set(items, 0, (1, width), error="shape")
    p, items = refused("push-bad-dtype")
    p.step("TensorListPushBack", input_handle=items, tensor=f.values("int32", row), error="dtype")
    p, items = refused("stack-bad-count")
    attrs = {**p.typed, "num_elements": n + 1}
    p.step("TensorListStack", attrs, input_handle=items, element_shape=row, error="shape")


class ArrayProgram(Program):
    """Shorthand for steps on one TensorArray, which the first step creates."""

    def __init__(
        self, f: Family, label: str, size: int, dtype: str = "float32", **attrs: Any
    ) -> None:
        super().__init__(f, "tensor_array_program", f"{label}-{dtype}")
        self.typed = {"dtype": dtype}
        self.values = partial(f.values, dtype)
        defaults = {
            "element_shape": None,
            "dynamic_size": False,
            "clear_after_read": True,
            "identical_element_shapes": False,
        }
        self.handle = self.step("TensorArrayV3", self.typed | defaults | attrs, size=size)

    def do(self, name: str, **args: Any) -> Any:
        attrs = self.typed if name in ("Read", "Gather", "Concat") else None
        return self.step(f"TensorArray{name}V3", attrs, handle=self.handle, **args)

    def write(self, index: int, shape: Shape, error: str | None = None) -> None:
        self.do("Write", index=index, value=self.values(shape), error=error)


def tensor_array(f: Family) -> None:
    for dtype in DTYPES:
        shape, count = f.shape(f.integer(0, 2)), f.integer(3, 5)
        p = ArrayProgram(f, "write-read", count, dtype, element_shape=list(shape))
        order = f.rng.permutation(count).tolist()
        p.write(order[0], shape)
        p.write(order[1], shape)
        p.do("Read", index=order[1])
        p.do("Read", index=order[2])
        p.do("Size")

        p = ArrayProgram(f, "scatter-gather", count, dtype, clear_after_read=False)
        p.do("Scatter", indices=order, value=p.values((count, *shape)))
        p.do("Gather", indices=f.rng.integers(0, count, 4).tolist())
        p.do("Read", index=order[0])

    for dtype in ("int64", "float32"):
        n, width = f.integer(2, 4), f.integer(2, 5)
        p = ArrayProgram(f, "grow", 0, dtype, dynamic_size=True, element_shape=[width])
        p.write(n, (width,))
        p.do("Size")
        p.do("Scatter", indices=[n + 2, 0], value=p.values((2, width)))
        p.do("Size")
        p.do("Gather", indices=list(range(n + 3)))

        p = ArrayProgram(f, "split-concat", 4, dtype, clear_after_read=False)
        lengths = f.rng.permutation(np.array([0, 1, n, 2], np.int64))
        p.do("Split", value=p.values((n + 3, width)), lengths=lengths)
        p.do("Read", index=f.integer(0, 3))
        p.do("Concat")

        p = ArrayProgram(f, "gradient-accumulates", n, dtype)
        p.write(0, (width,))
        p.write(1, (width,))
        p.handle = p.step("TensorArrayGradV3", {"source": "gradients"}, handle=p.handle)
        p.write(0, (width,))
        p.write(0, (width,))
        p.do("Gather", indices=[0, 1])

    n, width = f.integer(3, 5), f.integer(2, 5)
    row = (width,)

    def written(label: str, **attrs: Any) -> ArrayProgram:
        program = ArrayProgram(f, label, n, **attrs)
        program.write(0, row)
        return program

    p = written("ragged")
    p.write(1, (2, width))
    p.do("Read", index=1)
    p.do("Read", index=0)
    written("unset-shape-from-first-write", identical_element_shapes=True).do("Read", index=1)
    p = ArrayProgram(f, "gather-nothing", n, element_shape=[width])
    p.step(
        "TensorArrayGatherV3", {**p.typed, "element_shape": [width]}, handle=p.handle, indices=[]
    )
    p = ArrayProgram(f, "rank6", 2)
    p.do("Scatter", indices=[1, 0], value=p.values((2, *f.shape(6))))
    p.do("Gather", indices=[0, 1])

    written("unset-unknown-shape").do("Read", index=1, error="unknown_shape")
    written("write-twice").write(0, row, error="already_written")
    written("write-bad-shape", element_shape=[width]).write(1, (width + 1,), error="shape")
    written("shapes-must-match", identical_element_shapes=True).write(
        1, (width + 1,), error="shape"
    )
    written("write-bad-dtype").do("Write", index=1, value=f.values("int32", row), error="dtype")
    written("gather-repeated-clears").do("Gather", indices=[0, 0], error="cleared")
    for label, index in (("past-end", n), ("negative", -1)):
        written(f"read-{label}").do("Read", index=index, error="index")
        written(f"write-{label}").write(index, row, error="index")
        written(f"gather-{label}").do("Gather", indices=[0, index], error="index")
    p = written("read-twice")
    p.do("Read", index=0)
    p.do("Read", index=0, error="cleared")
    p = written("write-after-reading-unset", element_shape=[width], clear_after_read=False)
    p.do("Read", index=1)
    p.write(1, row, error="already_read")
    p = written("gather-ragged")
    p.write(1, (width + 1,))
    p.do("Gather", indices=[0, 1], error="shape")
    p = written("scatter-repeated")
    p.do("Scatter", indices=[1, 1], value=p.values((2, width)), error="already_written")
    p = written("scatter-bad-count")
    p.do("Scatter", indices=[1, 2], value=p.values((3, width)), error="shape")
    p = ArrayProgram(f, "split-bad-lengths", 2)
    p.do("Split", value=p.values((n, width)), lengths=np.array([n, 1], np.int64), error="shape")
    p = written("use-after-close")
    p.do("Close")
    p.do("Read", index=0, error="closed")


# --------------------------------------------------------------------------
# Random numbers and Adam
# --------------------------------------------------------------------------

PHILOX = i32(1)
UNIFORM_OP, NORMAL_OP = "StatelessRandomUniformV2", "StatelessRandomNormalV2"
TRUNCATED_OP, BITS_OP = "StatelessTruncatedNormalV2", "StatelessRandomUniformFullIntV2"
NORMAL_TOLERANCE = {
    "float16": ulps("float16", 1, 0.01),
    "float32": ulps("float32", 8, 40),
    "float64": ulps("float64", 8, 40),
}


def philox_inputs(f: Family, shape: Shape, counter: Sequence[int] | None = None) -> Arrays:
    start = f.values("uint64", (2,)) if counter is None else np.array(counter, np.uint64)
    return {"shape": i32(shape), "key": f.values("uint64", (1,)), "counter": start, "alg": PHILOX}


def random_with_counter(f: Family) -> None:
    def draw(label: str, op: str, dtype: str, inputs: Arrays) -> None:
        tolerance = NORMAL_TOLERANCE[dtype] if "Normal" in op else EXACT
        f.raw(f"{label}-{dtype}", op, inputs, {"dtype": dtype}, tolerance=tolerance)

    for op in (UNIFORM_OP, NORMAL_OP, TRUNCATED_OP):
        for dtype in FLOATS:
            draw("small", op, dtype, philox_inputs(f, f.shape(f.integer(1, 6))))
            draw("long", op, dtype, philox_inputs(f, (4 * f.integer(100, 300) + f.integer(1, 3),)))
        draw("scalar", op, "float32", philox_inputs(f, ()))
        draw("empty", op, "float32", philox_inputs(f, (f.integer(1, 5), 0)))
    top = 2**64 - 1
    carries = {
        "carry32": (2**32 - 2, 0),
        "carry64": (top - 1, f.integer(0, 99)),
        "wrap": (top - 1, top),
    }
    for label, counter in carries.items():
        draw(label, BITS_OP, "uint32", philox_inputs(f, (f.integer(17, 30),), counter))
        draw(label, TRUNCATED_OP, "float32", philox_inputs(f, (f.integer(17, 30),), counter))
    draw(
        "zeros", BITS_OP, "uint32", philox_inputs(f, (8,), (0, 0)) | {"key": np.zeros(1, np.uint64)}
    )
    for dtype in ("int32", "int64", "uint32", "uint64"):
        draw("bits", BITS_OP, dtype, philox_inputs(f, f.shape(2)))

    # Search for a pair whose first uniform is 0, where Box-Muller must not take log(0).
    while True:
        inputs = philox_inputs(f, (2**23,), (0, 0))
        zeros = np.flatnonzero(
            run_raw(UNIFORM_OP, inputs, {"dtype": "float32"})["output"][::2] == 0
        )
        if zeros.size:
            break
    inputs |= {"shape": i32([4]), "counter": np.array([zeros[0] // 2, 0], np.uint64)}
    draw("log-of-zero", NORMAL_OP, "float32", inputs)

    for dtype in ("int32", "int64"):
        info, low = np.iinfo(dtype), f.integer(-50, 50)
        ranges = {
            "narrow": (low, low + f.integer(3, 99)),
            "single": (low, low + 1),
            "wide": (low, info.max // 3),
            "widest": (info.min, info.max),
            "no-values": (low, low),
        }
        for label, (minval, maxval) in ranges.items():
            inputs = philox_inputs(f, f.shape(2))
            inputs |= {"minval": np.array(minval, dtype), "maxval": np.array(maxval, dtype)}
            error = "argument" if minval == maxval else None
            f.raw(f"{label}-{dtype}", "StatelessRandomUniformIntV2", inputs, error=error)
    f.raw("negative-size", UNIFORM_OP, philox_inputs(f, (-2,)), {"dtype": "float32"}, error="shape")


def random_with_seed(f: Family) -> None:
    def stateless(name: str, seed: Array, attrs: Attrs) -> Arrays:
        return {"output": np.array(getattr(tf.random, name)(seed=seed, alg="philox", **attrs))}

    def generator(seed: int, draws: list[Attrs]) -> Arrays:
        source = tf.random.Generator.from_seed(seed, alg="philox")
        outputs = {"initial_state": source.state.numpy()}
        for number, draw in enumerate(draws):
            arguments = {name: value for name, value in draw.items() if name != "method"}
            outputs[f"draw{number}"] = np.array(getattr(source, draw["method"])(**arguments))
        return {**outputs, "final_state": source.state.numpy()}

    def stateful(op: str, inputs: Arrays, attrs: Attrs) -> Arrays:
        with tf.Graph().as_default() as graph, graph_runner(graph) as runner:
            result = call_raw(op, inputs, attrs)
            return {f"call{number}": runner.run(result) for number in range(3)}

    small = i32([f.integer(0, 99), f.integer(0, 99)])
    seeds = [i32([0, 0]), small, -1 - small, (-1 - small).astype(np.int64)]
    for seed in (*seeds, f.values("int32", (2,)), f.values("int64", (2,))):
        f.raw(seed.dtype.name, "StatelessRandomGetKeyCounter", {"seed": seed})

    calls: list[tuple[str, Attrs, Tolerance]] = []
    for dtype in FLOATS:
        calls.append(("uniform", {"dtype": dtype}, EXACT))
        bounds = {"minval": -f.integer(1, 3), "maxval": f.integer(1, 4)}
        calls.append(("uniform", {"dtype": dtype, **bounds}, ulps(dtype, 1, 4)))
        moments = {"mean": f.integer(-4, 4) / 4, "stddev": f.integer(1, 4) / 4}
        scaled = ulps(dtype, 2, 2) if dtype == "float16" else NORMAL_TOLERANCE[dtype]
        for name in ("normal", "truncated_normal"):
            calls.append((name, {"dtype": dtype}, NORMAL_TOLERANCE[dtype]))
            calls.append((name, {"dtype": dtype, **moments}, scaled))
    for dtype, maxval in (("int32", f.integer(5, 999)), ("int64", 2**40 + f.integer(5, 999))):
        calls.append(("uniform", {"dtype": dtype, "minval": -3, "maxval": maxval}, EXACT))
    for name, attrs, tolerance in calls:
        op, seed = f"stateless_{name}", f.values(f.pick(INDEX_DTYPES), (2,))
        attrs = {"shape": list(f.shape(2)), **attrs}
        compute = partial(stateless, op, seed, attrs)
        f.record(attrs["dtype"], op, TENSORFLOW, attrs, {"seed": seed}, compute, tolerance)

    starts = (0, f.integer(1, 9999), 2**32 - f.integer(1, 999), 2**52 + f.integer(1, 999))
    for start, dtype in itertools.product(starts, FLOATS):
        draws: list[Attrs] = [
            *(
                {"method": name, "dtype": dtype}
                for name in ("uniform", "normal", "truncated_normal")
            ),
            {"method": "uniform", "dtype": "int32", "minval": -5, "maxval": f.integer(5, 999)},
            {"method": "uniform_full_int", "dtype": "uint64"},
        ]
        draws = [draws[i] | {"shape": list(f.shape(f.integer(0, 2)))} for i in f.rng.permutation(5)]
        attrs, compute = {"seed": start, "draws": draws}, partial(generator, start, draws)
        f.record(
            dtype, "generator_sequence", TENSORFLOW, attrs, {}, compute, NORMAL_TOLERANCE[dtype]
        )

    stateful_ops = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
    for op, dtype in itertools.product(stateful_ops, FLOATS):
        attrs = {"dtype": dtype, "seed": f.integer(1, 2**40), "seed2": f.integer(0, 2**40)}
        inputs = {"shape": i32(f.shape(2))}
        tolerance = NORMAL_TOLERANCE[dtype] if "Normal" in op else EXACT
        f.record(
            dtype, op, TENSORFLOW, attrs, inputs, partial(stateful, op, inputs, attrs), tolerance
        )


def random(f: Family) -> None:
    random_with_counter(f)
    random_with_seed(f)


def adam(f: Family) -> None:
    def train(
        label: str,
        op: str,
        dtype: str,
        nesterov: bool,
        grads: Sequence[Array],
        epsilon: float,
        shape: Shape | None = None,
        error: str | None = None,
    ) -> None:
        """One case per step; each starts from the outputs of the one before."""
        shape = grads[0].shape if shape is None else shape
        zeros = np.zeros(shape, dtype)
        state = {"var": f.values(dtype, shape) / np.array(8, dtype), "m": zeros, "v": zeros}
        lr, beta1, beta2 = f.pick((0.05, 0.1, 0.2)), f.pick((0.8, 0.9)), f.pick((0.99, 0.999))
        for step, grad in enumerate(grads, start=1):
            scalars = {"beta1_power": beta1**step, "beta2_power": beta2**step, "lr": lr}
            scalars |= {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
            inputs = {
                k: np.asarray(v, dtype) for k, v in {**state, **scalars, "grad": grad}.items()
            }
            tolerance = ulps(dtype, 4, 1) if dtype == "float16" else ulps(dtype, 16, 4)
            attrs = {"use_nesterov": nesterov}
            state = f.raw(
                f"{label}-{dtype}-step{step}", op, inputs, attrs, tolerance=tolerance, error=error
            )

    for nesterov in (False, True):
        for op, dtype in itertools.product(("ApplyAdam", "ResourceApplyAdam"), FLOATS):
            shape = f.shape(f.integer(1, 4))
            grads = [2 * f.factors(dtype, shape) for _ in range(4 if op == "ApplyAdam" else 2)]
            train("run", op, dtype, nesterov, grads, 1e-3 if dtype == "float16" else 1e-8)
        special = partial(train, op="ApplyAdam", dtype="float32", nesterov=nesterov)
        # With tiny gradients, the result shows where epsilon enters the formula.
        tiny = 1e-3 * f.factors("float32", f.shape(1))
        special("epsilon-matters", grads=[tiny, -tiny], epsilon=1e-4)
        special("zero-gradient", grads=[np.zeros(f.shape(1))], epsilon=1e-8)
        special("non-finite", grads=[f.rng.permutation([np.nan, np.inf, -np.inf, 1])], epsilon=1e-8)
        for label, shape in (("scalar", ()), ("empty", (0, 3)), ("rank6", f.shape(6))):
            special(label, grads=[f.factors("float32", shape)], epsilon=1e-7)
    grad = f.factors("float32", f.shape(1))
    for shape in ((grad.size + 1,), (2, grad.size)):
        train("bad-shape", "ResourceApplyAdam", "float32", False, [grad], 1e-8, shape, "shape")


# --------------------------------------------------------------------------
# Batch norm, activations and in-place ops
# --------------------------------------------------------------------------


def widen(array: Array) -> torch.Tensor:
    """A private copy for PyTorch, with floating-point values in double precision."""
    wide = {"f": np.float64, "c": np.complex128}.get(array.dtype.kind, array.dtype)
    return torch.from_numpy(np.array(array, wide))


def narrow(tensor: torch.Tensor, like: Array) -> Array:
    """Round a PyTorch result, once, to the dtype of ``like``."""
    with np.errstate(over="ignore"):
        return np.asarray(tensor.detach().numpy().astype(like.dtype))


def run_batch_norm(op: str, inputs: Arrays, epsilon: float, feature_index: int) -> Arrays:
    """PyTorch wants features on axis 1, so they move there and back."""

    def features_second(name: str) -> torch.Tensor:
        return widen(inputs[name]).movedim(feature_index, 1).contiguous()

    def features_back(tensor: torch.Tensor) -> Array:
        return narrow(tensor.movedim(1, feature_index), inputs["operand"])

    x, given = features_second("operand"), {name: widen(array) for name, array in inputs.items()}
    per_feature = partial(narrow, like=inputs["scale"])
    if op == "batch_norm_inference":
        y = torch.nn.functional.batch_norm(
            x, given["mean"], given["variance"], given["scale"], given["offset"], eps=epsilon
        )
        return {"output": features_back(y)}
    if op == "batch_norm_training":
        y, mean, inv_stddev = torch.native_batch_norm(
            x, given["scale"], given["offset"], None, None, True, 0.0, epsilon
        )
        return {
            "output": features_back(y),
            "mean": per_feature(mean),
            "inv_stddev": per_feature(inv_stddev),
        }
    saved = (given["mean"], given["inv_stddev"])
    dx, dscale, doffset = torch.ops.aten.native_batch_norm_backward(
        features_second("grad_output"),
        x,
        given["scale"],
        None,
        None,
        *saved,
        True,
        epsilon,
        [True] * 3,
    )
    return {
        "grad_operand": features_back(dx),
        "grad_scale": per_feature(dscale),
        "grad_offset": per_feature(doffset),
    }


def batch_norm(f: Family) -> None:
    def emit(label: str, op: str, inputs: Arrays, attrs: Attrs, **options: Any) -> Arrays:
        op = f"batch_norm_{op}"
        compute = partial(run_batch_norm, op, inputs, **attrs)
        return f.record(
            f"{label}-{inputs['operand'].dtype}", op, TORCH, attrs, inputs, compute, **options
        )

    def trio(
        label: str, dtype: str, shape: Shape, axis: int, centre: float = 0, spread: float = 1
    ) -> None:
        """Training, backward from its statistics, and inference."""
        wide = "float64" if dtype == "float64" else "float32"
        features, count = (shape[axis],), math.prod(shape) // shape[axis]
        shifts = f.rng.normal(0, 1, [size if i == axis else 1 for i, size in enumerate(shape)])
        x = (centre + shifts + spread * f.rng.normal(0, 1, shape)).astype(dtype)
        dy, scale, offset = (
            f.values(dtype, shape),
            f.factors(wide, features),
            f.values(wide, features),
        )
        attrs: Attrs = {"epsilon": f.pick((1e-5, 1e-3)), "feature_index": axis}

        def tolerance(absolute: float) -> Tolerance:
            rtol, atol = ulps(wide, 32, absolute)
            return Tolerance(ulps(dtype, 1).rtol if dtype == "float16" else rtol, atol)

        inputs = {"operand": x, "scale": scale, "offset": offset}
        gain = float(run_batch_norm("batch_norm_training", inputs, **attrs)["inv_stddev"].max())
        # An error of a few units in the last place of the mean is magnified by inv_stddev.
        forward = tolerance(32 + 8 * gain * float(np.abs(x).max()))
        stats = emit(label, "training", inputs, attrs, tolerance=forward)
        saved = {"mean": stats["mean"], "inv_stddev": stats["inv_stddev"], "grad_output": dy}
        backward = tolerance(8 * float(np.abs(dy).max()) * (gain + math.sqrt(count)))
        emit(label, "backward", {"operand": x, "scale": scale, **saved}, attrs, tolerance=backward)
        variance = (spread**2 * f.rng.uniform(0.5, 2, features)).astype(wide)
        gain = 1 / math.sqrt(variance.min() + attrs["epsilon"])
        inputs |= {"mean": stats["mean"], "variance": variance}
        emit(
            label,
            "inference",
            inputs,
            attrs,
            tolerance=tolerance(32 + 8 * gain * float(np.abs(x).max())),
        )

    for rank in (2, 3, 4, 5):
        for axis in range(rank):
            shape = (
                (f.integer(4, 9), f.integer(4, 9))
                if rank == 2
                else tuple(max(2, n) for n in f.shape(rank))
            )
            label = {(4, 1): "nchw", (4, 3): "nhwc"}.get((rank, axis), f"rank{rank}-axis{axis}")
            trio(label, "float32", shape, axis)
    for dtype in ("float16", "float64"):
        trio("nchw", dtype, f.shape(4), 1)
        trio("nhwc", dtype, f.shape(4), 3)
    trio("rank6", "float32", tuple(max(2, n) for n in f.shape(6)), f.integer(0, 5))
    trio("large-mean-nchw", "float32", (4, 2, 3, f.integer(4, 7)), 1, centre=1e3, spread=0.1)
    trio("large-mean-nhwc", "float32", (4, 3, f.integer(4, 7), 2), 3, centre=-1e4, spread=1)
    trio("large-mean", "float64", (f.integer(20, 30), 3), 1, centre=1e8, spread=0.1)
    trio("squares-overflow", "float16", (f.integer(200, 300), 2), 1, centre=400, spread=300)
    trio("one-per-channel", "float32", (1, f.integer(2, 6), 1, 1), 1)
    trio("one-channel", "float32", (3, 1, f.integer(4, 9)), 1)
    trio("constant-channels", "float32", (f.integer(3, 6), 3, 2), 1, spread=0)
    trio("long-reduction", "float32", (3, 2, 2 * f.integer(180, 250) + 1), 1)
    trio("many-channels", "float32", (8, 2 * f.integer(33, 45) + 1), 1)

    x = f.values("float32", (f.integer(5, 8), 3))
    scale, offset = f.factors("float32", (3,)), f.values("float32", (3,))
    attrs = {"epsilon": 1e-5, "feature_index": 1}
    inputs = {"operand": x, "scale": scale, "offset": offset}
    poisoned = x.copy()
    poisoned[f.integer(0, 4), f.integer(0, 2)] = np.nan
    emit(
        "nan-in-one-channel",
        "training",
        inputs | {"operand": poisoned},
        attrs,
        tolerance=ulps("float32", 32, 128),
    )
    emit("empty-batch", "training", inputs | {"operand": x[:0]}, attrs, error="empty", tags=[QUIRK])
    emit("bad-feature-index", "training", inputs, attrs | {"feature_index": 2}, error="argument")
    inputs |= {"mean": offset, "variance": np.abs(scale)}
    emit("empty-batch", "inference", inputs | {"operand": x[:0]}, attrs)
    emit("short-scale", "inference", inputs | {"scale": scale[:2]}, attrs, error="shape")


@dataclass(frozen=True)
class Activation:
    """One activation, as PyTorch computes it and as TensorFlow names it."""

    name: str
    function: Callable[..., torch.Tensor]
    attrs: Attrs
    tf_op: str | None = None
    tf_grad_args: tuple[str, str] | None = None  # upstream gradient, forward output


def activations(f: Family) -> list[Activation]:
    functional = torch.nn.functional
    slope, low = f.integer(1, 15) / 32, -f.integer(1, 8) / 4

    def leaky_relu(x: torch.Tensor, alpha: float) -> torch.Tensor:
        return functional.leaky_relu_(x.clone(), alpha)

    def elu(x: torch.Tensor, alpha: float) -> torch.Tensor:
        return functional.elu_(x.clone(), alpha)

    def clip(x: torch.Tensor, low: float, high: float) -> torch.Tensor:
        return functional.hardtanh(x, low, high)

    features, outputs = ("gradients", "features"), ("gradients", "outputs")
    return [
        Activation("relu", torch.relu, {}, "Relu", features),
        Activation("relu6", functional.relu6, {}, "Relu6", features),
        Activation("leaky_relu", leaky_relu, {"alpha": slope}, "LeakyRelu", features),
        Activation("elu", elu, {"alpha": 1.0}, "Elu", outputs),
        Activation("tanh", torch.tanh, {}, "Tanh", ("dy", "y")),
        Activation("sigmoid", torch.sigmoid, {}, "Sigmoid", ("dy", "y")),
        Activation("sqrt", torch.sqrt, {}, "Sqrt", ("dy", "y")),
        Activation("exp", torch.exp, {}, "Exp"),
        Activation("clip", clip, {"low": low, "high": f.integer(1, 8) / 4}),
        Activation("leaky_relu", leaky_relu, {"alpha": 1 + slope}),
        Activation("elu", elu, {"alpha": slope}),
    ]


def activation_tolerance(name: str, dtype: str, backward: bool) -> Tolerance:
    if name in ("relu", "relu6", "clip"):
        return EXACT
    # These lose relative accuracy to cancellation: 1 - y*y, 1 - y, y + alpha, exp(x) - 1.
    cancels = name == "elu" or (backward and name in ("tanh", "sigmoid"))
    rtol, atol = ulps(dtype, 2 if dtype == "float16" else 16, 2 if cancels else 0)
    return Tolerance(rtol, max(atol, float(np.finfo(dtype).tiny)))  # subnormals may flush


def activation(f: Family) -> None:
    def forward(label: str, a: Activation, x: Array) -> Array:
        def compute() -> Arrays:
            return {"y": narrow(a.function(widen(x), **a.attrs), x)}

        tolerance = activation_tolerance(a.name, x.dtype.name, backward=False)
        return f.record(f"{label}-{x.dtype}", a.name, TORCH, a.attrs, {"x": x}, compute, tolerance)[
            "y"
        ]

    def backward(label: str, a: Activation, x: Array, y: Array, **options: Any) -> None:
        dy = f.factors(x.dtype.name, x.shape)

        def compute() -> Arrays:
            leaf = widen(x).requires_grad_()
            (dx,) = torch.autograd.grad(a.function(leaf, **a.attrs), leaf, widen(dy))
            return {"dx": narrow(dx, x)}

        tolerance = activation_tolerance(a.name, x.dtype.name, backward=True)
        inputs, op = {"x": x, "y": y, "dy": dy}, f"{a.name}_backward"
        f.record(f"{label}-{x.dtype}", op, TORCH, a.attrs, inputs, compute, tolerance, **options)

    def samples(a: Activation, dtype: str) -> Array:
        """Ordinary values, kinks and their neighbours, large magnitudes, infinities."""
        kinks = np.array([6, *(a.attrs.values() if a.name == "clip" else ())], dtype)
        beside = [np.nextafter(kinks, np.array(side, dtype)) for side in (-np.inf, np.inf)]
        sizes = np.array([0, 1e-3, 1, 9, 20, 60, 200, 1e4, np.finfo(dtype).max / 2, np.inf], dtype)
        ordinary = f.values(dtype, (f.integer(30, 50),))
        return f.rng.permutation(np.concatenate([ordinary, kinks, *beside, sizes, -sizes]))

    table = activations(f)
    for a in table:
        for dtype in FLOATS:
            x = samples(a, dtype)
            y = forward("range", a, np.append(x, np.array(np.nan, dtype)))[:-1]
            backward("range", a, x, y)
        if a.tf_op is None:
            continue
        attrs = a.attrs if a.name == "leaky_relu" else {}
        argument = "x" if a.name in ("tanh", "sigmoid", "sqrt", "exp") else "features"
        x = np.append(samples(a, "float32"), np.float32(np.nan))
        tolerance = activation_tolerance(a.name, "float32", backward=False)
        y = f.raw("range-float32", a.tf_op, {argument: x}, attrs, tolerance=tolerance)["output"]
        if a.tf_grad_args is not None:
            tolerance = activation_tolerance(a.name, "float32", backward=True)
            inputs = dict(
                zip(a.tf_grad_args, (f.factors("float32", y[:-1].shape), y[:-1]), strict=True)
            )
            f.raw("range-float32", f"{a.tf_op}Grad", inputs, attrs, tolerance=tolerance)

    for a, (label, shape) in zip(
        table[3:6], (("scalar", ()), ("empty", (0, 3)), ("rank6", f.shape(6))), strict=True
    ):
        x = f.values("float32", shape)
        backward(label, a, x, forward(label, a, x))
    for op, dtype in itertools.product(("Relu", "Relu6"), INTS):
        small = f.rng.integers(-9, 10, 12).astype(dtype)
        f.raw(dtype, op, {"features": np.concatenate([small, f.extremes(dtype)])})

    # Where the two frameworks disagree: a NaN output, an infinite gradient at a dead unit.
    nan, dead = np.array([np.nan, 1], np.float32), np.array([0, 1], np.float32)
    backward("nan-output", table[0], nan, nan, tags=[QUIRK])
    inputs = {"gradients": f.factors("float32", (2,)), "features": nan}
    f.raw("nan-output-float32", "ReluGrad", inputs, tags=[QUIRK])
    inputs = {"gradients": np.full(2, np.inf, np.float32), "features": dead}
    f.raw("infinite-gradient-float32", "ReluGrad", inputs, tags=[QUIRK])

    # A negative alpha is fine going forward, but the output no longer tells the side.
    for a in table[2:4]:
        negative = Activation(a.name, a.function, {"alpha": -f.integer(1, 7) / 8})
        x = f.values("float32", f.shape(1))
        backward(
            "negative-alpha", negative, x, forward("negative-alpha", negative, x), error="argument"
        )


def run_inplace(op: str, inputs: Arrays, attrs: Attrs) -> Arrays:
    target, *others = map(widen, inputs.values())
    getattr(target, op)(*others, **attrs)
    return {"self": narrow(target, inputs["self"])}


def describe_view(base: Array, view: Array) -> Attrs:
    """Where ``view`` lies in ``base``, counted in elements."""
    offset = (view.ctypes.data - base.ctypes.data) // base.itemsize
    strides = [stride // base.itemsize for stride in view.strides]
    return {"offset": offset, "shape": list(view.shape), "strides": strides}


def inplace(f: Family) -> None:
    def emit(
        label: str,
        op: str,
        x: Array,
        other: Array | None = None,
        error: str | None = None,
        **attrs: Any,
    ) -> None:
        inputs = {"self": x} if other is None else {"self": x, "other": other}
        # Scaling may round before the sum or be fused with it.
        rounds = attrs.get("alpha", 1) not in (1, -1) or x.dtype == np.float16
        tolerance = (
            ulps(x.dtype.name, 1, 8 * abs(attrs["alpha"])) if op == "add_" and rounds else EXACT
        )
        compute = partial(run_inplace, op, inputs, attrs)
        f.record(f"{label}-{x.dtype}", op, TORCH, attrs, inputs, compute, tolerance, error)

    def alpha_for(dtype: str) -> float:
        if is_inexact(dtype):
            return f.pick((-1, 1)) * f.integer(9, 23) / 8
        return f.integer(2, 5) * (1 if dtype == "uint8" else f.pick((-1, 1)))

    for dtype in DTYPES:
        shape = f.shape(f.integer(1, 4))
        emit("plain", "add_", f.values(dtype, shape), f.values(dtype, shape), alpha=1)
    for dtype in NUMBERS:
        shape = f.shape(3)
        other = f.pick((shape[1:], (shape[0], 1, shape[2]), (shape[1], 1), ()))
        emit(
            "broadcast",
            "add_",
            f.values(dtype, shape),
            f.values(dtype, other),
            alpha=alpha_for(dtype),
        )
    for dtype in REALS:
        x = np.concatenate([f.values(dtype, f.shape(1)), f.extremes(dtype)])
        x = x[~((x > 0) & (x <= np.finfo(dtype).smallest_subnormal))] if is_inexact(dtype) else x
        low, high = np.sort(f.values(dtype, (2,))).tolist()
        emit("extremes", "relu_", x)
        emit("extremes", "clamp_", x, min=low, max=high)
    for dtype in ("int64", "float32"):
        x = f.values(dtype, f.shape(2))
        low, high = np.sort(f.values(dtype, (2,))).tolist()
        emit("only-min", "clamp_", x, min=low, max=None)
        emit("only-max", "clamp_", x, min=None, max=high)
        emit("min-above-max", "clamp_", x, min=high, max=low)
        emit("subtract", "add_", x, f.values(dtype, x.shape), alpha=-1)
    for label, shape in (("scalar", ()), ("empty", (0, 3)), ("rank7", f.shape(7))):
        x = f.values("float32", shape)
        emit(label, "add_", x, f.values("float32", shape[-1:]), alpha=alpha_for("float32"))
        emit(label, "relu_", x)
        emit(label, "clamp_", x, min=-0.5, max=1.25)
    n = f.integer(3, 6)
    x, whole = f.values("float32", (n,)), f.values("int32", (n,))
    emit("zero-times-infinity", "add_", x[:3], np.array([np.inf, np.nan, 1], np.float32), alpha=0)
    emit(
        "alpha-above-53-bits",
        "add_",
        f.values("int64", (n,)),
        f.factors("int64", (n,)),
        alpha=2**53 + 1,
    )
    emit("would-grow", "add_", x, f.values("float32", (2, n)), "shape", alpha=1)
    emit("would-gain-axis", "add_", x, f.values("float32", (1, n)), "shape", alpha=1)
    emit("sizes-differ", "add_", x, f.values("float32", (n + 1,)), "shape", alpha=1)
    emit("float-into-int", "add_", whole, x, "dtype", alpha=1)
    emit("float-alpha", "add_", whole, whole, "dtype", alpha=0.5)
    emit("float-bound", "clamp_", whole, None, "dtype", min=0.5, max=None)
    emit("no-bounds", "clamp_", x, None, "argument", min=None, max=None)
    inplace_on_views(f, alpha_for)


def inplace_on_views(f: Family, alpha_for: Callable[[str], float]) -> None:
    """Operands that are views of one buffer; the whole buffer is the result."""

    def on_torch(op: str, base: Array, views: Attrs, attrs: Attrs) -> Arrays:
        buffer = widen(base)
        target, *others = (
            buffer.as_strided(v["shape"], v["strides"], v["offset"]) for v in views.values()
        )
        getattr(target, op)(*others, **attrs)
        return {"base": narrow(buffer, base)}

    def on_numpy(base: Array, carve: Callable[[Array], tuple[Array, Array]]) -> Arrays:
        buffer = base.copy()
        target, other = carve(buffer)
        np.add(target, other, out=target)
        return {"base": buffer}

    def describe(base: Array, views: Sequence[Array]) -> Attrs:
        return {
            name: describe_view(base, view)
            for name, view in zip(("self", "other"), views, strict=False)
        }

    def emit(
        label: str,
        op: str,
        base: Array,
        views: Sequence[Array],
        error: str | None = None,
        **attrs: Any,
    ) -> None:
        layout = describe(base, views)
        tolerance = ulps(base.dtype.name, 1, 8 * abs(attrs["alpha"])) if op == "add_" else EXACT
        compute = partial(on_torch, op, base, layout, attrs)
        f.record(
            f"{label}-{base.dtype}",
            op,
            TORCH,
            attrs | {"views": layout},
            {"base": base},
            compute,
            tolerance,
            error,
        )

    n = f.integer(4, 6)
    overlaps: dict[str, Callable[[Array], tuple[Array, Array]]] = {
        "shift-right": lambda b: (b[1:], b[:-1]),
        "shift-left": lambda b: (b[:-2], b[2:]),
        "reversed": lambda b: (b, b[::-1]),
        "transposed": lambda b: (b.reshape(n, n), b.reshape(n, n).T),
        "own-row": lambda b: (b.reshape(n, n), b[n : 2 * n]),
        "own-element": lambda b: (b, b[1:2]),
    }
    for dtype in ("int64", "float32"):
        base = f.values(dtype, (n * n,))
        matrix = base.reshape(n, n)
        emit("itself", "add_", base, (base, base), alpha=1)
        emit("itself", "add_", base, (matrix, matrix), alpha=alpha_for(dtype))
        emit("interleaved", "add_", base, (base[:-1:2], base[1::2]), alpha=alpha_for(dtype))
        emit("column", "relu_", base, (matrix[:, 1],))
        emit("window", "clamp_", base, (matrix[1:, ::2].T,), min=-1, max=1)
        for label, carve in overlaps.items():
            attrs = {"alpha": 1, "views": describe(base, carve(base))}
            f.record(
                f"{label}-{dtype}",
                "add_",
                NUMPY,
                attrs,
                {"base": base},
                partial(on_numpy, base, carve),
            )
    emit(
        "target-repeats",
        "add_",
        base,
        (np.broadcast_to(base[:1], (n,)), base[-n:]),
        "overlap",
        alpha=1,
    )
    # Long enough to span several work groups, where a racing kernel shows.
    base, carve = f.values("int8", (f.integer(5000, 6000),)), overlaps["shift-right"]
    attrs = {"alpha": 1, "views": describe(base, carve(base))}
    f.record(
        "shift-right-long-int8",
        "add_",
        NUMPY,
        attrs,
        {"base": base},
        partial(on_numpy, base, carve),
    )


FAMILIES = (
    snapshot,
    select,
    scatter,
    scatter_nd,
    gather,
    strided_slice,
    tensor_list,
    tensor_array,
    random,
    adam,
    batch_norm,
    activation,
    inplace,
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Record framework results as test vectors.")
    parser.add_argument(
        "--seed", type=int, required=True, help="chooses shapes, indices and values"
    )
    parser.add_argument("--out", type=Path, required=True, help="directory to write into")
    parser.add_argument(
        "--only", nargs="+", choices=[b.__name__ for b in FAMILIES], help="families to make"
    )
    parser.add_argument("--verbose", action="store_true", help="show why each refusal happened")
    args = parser.parse_args()
    if args.verbose:
        LOG.addHandler(logging.StreamHandler())
        LOG.setLevel(logging.INFO)
        LOG.propagate = False

    # One thread, so that repeated indices are applied in order.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    torch.set_num_threads(1)
    args.out.mkdir(parents=True, exist_ok=True)
    for build in FAMILIES:
        if args.only is None or build.__name__ in args.only:
            family = Family(build.__name__, args.seed)
            build(family)
            family.write(args.out)
            print(f"{family.name}: {len(family.cases)} cases")


if __name__ == "__main__":
    main()
