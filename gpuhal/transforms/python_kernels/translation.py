"""Translating a kernel's own body, in which each `gh.parallel` loop becomes a launch.

The statements before a loop become the start of its launch, and every thread runs them. Those
after the last loop become the end of the last launch.
"""

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from gpuhal.expressions.emitter import Functions
from gpuhal.hal import CompileError
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, c_name
from gpuhal.transforms.python_kernels import ranges
from gpuhal.transforms.python_kernels.arguments import Fixed, Function, Unusable
from gpuhal.transforms.python_kernels.arithmetic import text_of
from gpuhal.transforms.python_kernels.code import Block, Choice, Fault, Writer, literal
from gpuhal.transforms.python_kernels.indices import parallel
from gpuhal.transforms.python_kernels.memory import Arrays, atomic_add
from gpuhal.transforms.python_kernels.sharing import Conditions, Loop
from gpuhal.transforms.python_kernels.source import Line, assigned_in, path_of
from gpuhal.transforms.python_kernels.statements import Jumps, Statements
from gpuhal.transforms.python_kernels.values import (
    Memory,
    NotConstantError,
    Range,
    RefusalError,
    Tuple,
    Value,
    constant,
)

PRIVATE_PADDING = 32
"""Elements between the private totals of two threads, so that they share no cache line."""
_LOOP_SHAPES = {1: "HAL_FOR", 2: "HAL_FOR_2D", 3: "HAL_FOR_3D"}


@dataclass(frozen=True, eq=False)
class Translation:
    """A kernel for arguments of certain types, of any sizes."""

    name: str
    loops: list[Loop]
    arrays: list[Memory]
    layouts: list[tuple[int, str, int]]
    scalars: dict[str, tuple[int, DType]]
    functions: Functions
    faults: list[Fault]
    written: frozenset[int]
    """The places of the arrays that any loop writes."""


def translate(function: Function, arguments: tuple[Hashable, ...], checks: bool) -> Translation:
    """Translate a kernel for described arguments, or raise `CompileError` with the user's line."""
    source = function.source
    writer = Writer(Line(source, source.tree.lineno), checks)
    arrays = Arrays(writer)
    body = _Kernel(function, writer, arrays)
    declared = source.tree.args
    names = [each.arg for each in (*declared.posonlyargs, *declared.args, *declared.kwonlyargs)]
    body.variables = {n: body.described(x, n) for n, x in zip(names, arguments, strict=True)}
    if not body.has_loop:
        raise CompileError(writer.line.describe("a kernel needs a `for ... in gh.parallel(...)`"))
    body.block(source.tree.body)
    body.finish()
    accesses = [each for loop in body.launches for each in loop.accesses]
    written = {each.element.memory for each in accesses if each.kind != "read"}
    for read in arrays.early_reads:
        if (memory := read.element.memory) in written:
            problem = (
                f"`{memory.label}` is read outside a gh.parallel loop, and written in one that may "
                "have begun by then; pass the value as an argument"
            )
            raise CompileError(read.line.describe(problem))
    return Translation(
        source.name,
        body.launches,
        [each.memory for each in arrays.given.values()],
        arrays.layouts,
        writer.scalars,
        writer.functions,
        writer.faults,
        frozenset(each.place for each in written if each.place is not None),
    )


class _Kernel(Statements):
    def __init__(self, function: Function, writer: Writer, arrays: Arrays) -> None:
        super().__init__(function, writer, arrays)
        self.launches: list[Loop] = []
        self._launched = 0
        """How many of the statements outside the loops the last launch starts with."""
        self._parallel = {
            p for p, x in function.captured if isinstance(x, Fixed) and x.value is parallel
        }
        self.has_loop = any(map(self._is_parallel, ast.walk(self.source.tree)))

    def finish(self) -> None:
        """Have the statements after the last loop run, since they may report errors."""
        writer = self.writer
        if writer.faults and not self.launches:  # an `if` has left out every loop
            self.launches.append(Loop(writer.line, {"i": constant(0).bound}))
        if self.launches:
            self.launches[-1].code.append(writer.block[self._launched :])

    def _is_parallel(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and path_of(node.func) in self._parallel

    def _return(self, node: ast.expr | None) -> None:
        if node and self.value(node) != Fixed(None, "NoneType"):
            raise RefusalError("a kernel cannot return a value; store it in an array")
        if self.arrays.loop:
            raise RefusalError(
                "`return` cannot end a gh.parallel loop, whose iterations run at once; to end one "
                "of them, use `continue`"
            )
        self.writer.add("return;")

    def statement(self, node: ast.stmt) -> bool:
        if (
            isinstance(node, ast.For)
            and self._is_parallel(node.iter)
            and not (self.loops or node.orelse)
        ):
            self._launch(node)
            return True
        if (
            isinstance(node, ast.If)
            and not self.loops
            and any(map(self._is_parallel, ast.walk(node)))
        ):
            if (test := self.test(node.test)).constant is None:
                raise NotConstantError(
                    "a gh.parallel loop can be under an `if` only if the types of the arguments "
                    "or captured constants decide that; put the test inside the loop"
                )
            return self.block(node.body if test.constant else node.orelse)
        return super().statement(node)

    def _axes(self, call: ast.expr) -> list[Range]:
        assert isinstance(call, ast.Call)
        given = self.values(call.args)
        if len(given) == 1 and isinstance(given[0], Tuple):
            given = [*given[0].items]
        if call.keywords or len(given) not in _LOOP_SHAPES:
            raise RefusalError("gh.parallel takes one, two or three axes, and no keywords")
        return [x if isinstance(x, Range) else self._range_of(x) for x in given]

    def _range_of(self, length: Value) -> Range:
        writer = self.writer
        count = ranges.integer(writer, self.library.number(length), "an axis of gh.parallel")
        return ranges.make_range(writer, count)

    def _launch(self, node: ast.For) -> None:
        writer, arrays = self.writer, self.arrays
        axes = self._axes(node.iter)
        counts = [ranges.length(writer, each) for each in axes]
        names = [writer.name(each) for each in "ijk"[: len(axes)]]
        loop = Loop(writer.line, {name: n.bound for name, n in zip(names, counts, strict=True)})
        lengths = [text_of(writer, each) for each in counts]
        changed = assigned_in(node)
        after = self.variables | {name: _outside_the_loop(name) for name in changed}
        carried = {name: _from_another_iteration(name) for name in changed & self.variables.keys()}
        self.variables = self.variables | carried
        arrays.loop, arrays.conditions, writer.counters = loop, Conditions(), frozenset(names)
        self.loops.append(Jumps(breaks=None))
        with writer.into([]) as body:
            items = [
                ranges.item(arrays, writer, axis, ranges.counter(name, n, frozenset([name]), True))
                for axis, name, n in zip(axes, names, counts, strict=True)
            ]
            self.assign(node.target, items[0] if len(items) == 1 else Tuple(tuple(items)))
            self.block(node.body)
        self.loops.pop()
        self.variables, arrays.loop, writer.counters = after, None, frozenset()

        flat = names[0]
        for name, length in zip(names[1:], lengths[1:], strict=True):
            flat = f"({flat} * {length} + {name})"
        for place, streams in loop.streams.items():
            loop.start.append(f"hal_random stream{place} = hal_random_stream({streams}, {flat});")
        header = f"{_LOOP_SHAPES[len(axes)]}({', '.join([*names, *lengths])}) {{"
        summed = dict.fromkeys(x.element.memory for x in loop.accesses if x.kind == "add")
        starts, ends = zip(
            *(_private_totals(writer, loop, x) for x in summed), ([], []), strict=True
        )
        loop.code += [[*writer.block], [*starts], header, loop.start, body, "}", [*ends]]
        self.launches.append(loop)
        self._launched = len(writer.block)


def _private_totals(writer: Writer, loop: Loop, memory: Memory) -> tuple[Block, Block]:
    """Return the statements that clear a thread's own copy of an array, and those that add it."""
    name, dtype = memory.pointer, memory.dtype
    size = " * ".join(text_of(writer, each) for each in memory.shape) or "1"
    each = f"for (i64 k = 0; k < {size}; ++k)"
    # Adding -0.0 changes no float, where adding 0.0 would change -0.0.
    zero = literal(-dtype.type(0) if dtypes.is_inexact(dtype) else dtype.type(0), dtype)
    row = f"hal_global_id(0) * ({size} + {PRIVATE_PADDING})"
    clear: Block = [
        f"HAL_GLOBAL {c_name(dtype)} *{name}own = {name}totals + {row};",
        f"{each} {name}own[k] = {zero};",
    ]
    add: Block = [f"{each} {{", atomic_add(dtype, f"&{name}[k]", f"{name}own[k]"), "}"]
    proof = partial(loop.keeps_private_totals, memory)
    return [Choice(proof, clear, [])], [Choice(proof, add, [])]


def _from_another_iteration(name: str) -> Unusable:
    return Unusable(
        f"`{name}` is set before the gh.parallel loop and in it, so it would carry a value from "
        "one iteration to another, and they run at once; for a total, write `total[0] += ...` on "
        "an array, and otherwise set it in each iteration first"
    )


def _outside_the_loop(name: str) -> Unusable:
    return Unusable(
        f"`{name}` is set in a gh.parallel loop, where each iteration has its own; store it in an "
        "array"
    )
