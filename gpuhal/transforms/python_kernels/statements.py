"""Translating the statements of a function. Helpers are written out where they are called."""

import ast
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from gpuhal.hal import CompileError
from gpuhal.transforms.python_kernels import arithmetic, joins, ranges
from gpuhal.transforms.python_kernels.arguments import Fixed, Function, Unusable
from gpuhal.transforms.python_kernels.arithmetic import text_of
from gpuhal.transforms.python_kernels.calls import fixed
from gpuhal.transforms.python_kernels.code import Writer
from gpuhal.transforms.python_kernels.expressions import (
    OPERATORS,
    RESULT,
    Expressions,
)
from gpuhal.transforms.python_kernels.joins import Path, Variables
from gpuhal.transforms.python_kernels.memory import Arrays, Update
from gpuhal.transforms.python_kernels.sharing import Conditions
from gpuhal.transforms.python_kernels.source import Source, assigned_in
from gpuhal.transforms.python_kernels.values import (
    LastCounter,
    Number,
    Range,
    RefusalError,
    Subarray,
    Tuple,
    Value,
    unknown,
)

_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)


@dataclass
class Jumps:
    """The paths that leave a loop's body. A parallel loop has no `breaks`."""

    breaks: list[Path] | None = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


def signature_of(source: Source, defaults: dict[str, Value]) -> inspect.Signature:
    """Return a function's signature, with these defaults."""
    declared, kinds = source.tree.args, inspect.Parameter
    if declared.vararg or declared.kwarg:
        raise RefusalError(f"{source.name} cannot take *arguments or **keywords")
    groups = [
        (declared.posonlyargs, kinds.POSITIONAL_ONLY),
        (declared.args, kinds.POSITIONAL_OR_KEYWORD),
        (declared.kwonlyargs, kinds.KEYWORD_ONLY),
    ]
    return inspect.Signature(
        [
            inspect.Parameter(each.arg, kind, default=defaults.get(each.arg, kinds.empty))
            for group, kind in groups
            for each in group
        ]
    )


def _steps_from(element: str, node: ast.expr) -> list[tuple[ast.operator, ast.expr]]:
    """Return the operators and operands by which `a[j] * u + v` comes from `a[j]`, if it does."""
    if not isinstance(node, ast.BinOp):
        return []
    if (earlier := _steps_from(element, node.left)) or ast.unparse(node.left) == element:
        return [*earlier, (node.op, node.right)]
    is_second = ast.unparse(node.right) == element and isinstance(node.op, _COMMUTATIVE)
    return [(node.op, node.left)] if is_second else []


class Statements(Expressions):
    """Translates a helper's body. Each method that returns a bool says whether a path goes on."""

    def __init__(self, function: Function, writer: Writer, arrays: Arrays) -> None:
        super().__init__(function, writer, arrays)
        self.loops: list[Jumps] = []
        self._returns: list[Path] = []

    def inline(self, helper: Function, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        defaults = {name: self.described(each, name) for name, each in helper.defaults}
        try:
            bound = signature_of(helper.source, defaults).bind(*arguments, **keywords)
        except TypeError as error:
            raise RefusalError(f"{helper.source.name}: {error}") from None
        bound.apply_defaults()
        outer, line = self.arrays.conditions, self.writer.line
        try:
            result = Statements(helper, self.writer, self.arrays)._result(dict(bound.arguments))
        except CompileError as error:
            error.add_note(line.describe(f"{helper.source.name} is called here"))
            raise
        self.arrays.conditions = outer
        return result

    def _result(self, arguments: Variables) -> Value:
        """Write the body, and return what it returns."""
        writer, self.variables = self.writer, arguments
        start, opening = writer.gap(), writer.gap()
        if self.block(self.source.tree.body):
            self._return(None)
        if len(self._returns) == 1 and self._returns[0].end is writer.block[-1]:
            return self._returns[0].variables[RESULT]  # it is the last statement, so needs no jump
        joined, end = joins.join(writer, start, {}, self._returns), writer.name("end")
        for path in self._returns:
            path.end.append(f"goto {end};")
        opening.append("{")
        writer.add("}", f"{end}:;")
        return joined.get(RESULT, Unusable(f"{self.source.name} never returns"))

    def _return(self, node: ast.expr | None) -> None:
        result = self.value(node) if node else fixed(None)
        self._returns.append(joins.path_from_here(self.writer, {RESULT: result}))

    def block(self, statements: Sequence[ast.stmt]) -> bool:
        for each in statements:
            with self.at(each):
                if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)):
                    self.comment()
                if not self.statement(each):
                    return False
        return True

    def comment(self) -> None:
        line = self.writer.line
        printable = re.sub(r"[^ -~]|\\|\?(?=\?)", " ", line.text)  # in C these could join lines
        self.writer.add(f"// {line.number}: {printable}")

    def statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Assign([ast.Subscript() as target], value) if self._updates(target, value):
                pass
            case ast.Assign(targets, value):
                result = self.value(value)
                for each in targets:
                    self.assign(each, result)
            case ast.AnnAssign(target, _, value):
                if value:
                    self.assign(target, self.value(value))
            case ast.AugAssign(ast.Subscript() as target, symbol, value):
                self._update(self._element(target), [(symbol, value)])
            case ast.AugAssign(ast.Name() as target, symbol, value):
                if isinstance(old := self.value(target), Subarray):
                    self._update(old, [(symbol, value)])
                else:
                    self.assign(target, self.binary(symbol, old, self.value(value)))
            case ast.Expr(value):
                with self.at(value):
                    self._value(value)
            case ast.If(test, yes, no):
                bodies = partial(self.block, yes), partial(self.block, no)
                return self.branch(self.test(test), test, *bodies)
            case ast.For() | ast.While() if node.orelse:
                raise RefusalError("a loop in a kernel cannot have an `else`")
            case ast.For():
                return self._for(node)
            case ast.While():
                return self._while(node)
            case ast.Assert(test, message):
                given = message.value if isinstance(message, ast.Constant) else "assertion failed"
                text = str(given).replace("{", "{{").replace("}", "}}")
                self.writer.check(f"!{text_of(self.writer, self.test(test))}", AssertionError, text)
            case ast.Break() | ast.Continue():
                self._jump(isinstance(node, ast.Break))
                return False
            case ast.Return(value):
                self._return(value)
                self.jumps += 1
                return False
            case ast.Pass():
                pass
            case _:
                advice = "; write `assert`" if isinstance(node, ast.Raise) else ""
                raise RefusalError(f"a kernel cannot have this kind of statement{advice}")
        return True

    # Assignment

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                for pair in zip(targets, self.unpacked(value, len(targets)), strict=True):
                    self.assign(*pair)
            case ast.Subscript():
                self.arrays.store(self._element(target), self.library.number(value))
            case _:
                raise RefusalError(
                    "a kernel can assign only to variables and to elements of arrays"
                )

    def _element(self, target: ast.Subscript) -> Subarray:
        if isinstance(self.value(target.value) if isinstance(target.value, ast.Name) else 0, Tuple):
            raise RefusalError(
                "a tuple or list cannot change in a kernel; use np.zeros or np.array"
            )
        if not isinstance(element := self.subscript(target), Subarray):
            raise RefusalError("only an element of an array can be assigned to")
        return element

    def _update(self, element: Subarray, steps: Sequence[tuple[ast.operator, ast.expr]]) -> None:
        """Apply each operator in turn to an element and its operand, all as one update."""
        operands = [self._operand(element, node) for _, node in steps]

        def combine(value: Number) -> Number:
            for (symbol, _), operand in zip(steps, operands, strict=True):
                value = self.binary(symbol, value, operand)
            return value

        name = OPERATORS.get(type(steps[0][0]), ("",))[0] if len(steps) == 1 else ""
        self.arrays.update(element, Update(name, operands[0], combine))

    def _operand(self, element: Subarray, node: ast.expr) -> Number:
        """Python reads an element before it computes the operand, and an update reads it after."""
        before = len(self.arrays.written)
        operand = self.number(node)
        if element.memory in self.arrays.written[before:]:
            raise RefusalError(
                "this value comes from a helper that writes the array being updated; compute it "
                "in a statement of its own"
            )
        return operand

    def _updates(self, target: ast.Subscript, value: ast.expr) -> bool:
        """Write `a[j] = a[j] + v` or `a[j] = max(a[j], v)` as an update, if this is one."""
        if any(isinstance(each, ast.Call) and self._may_act(each) for each in ast.walk(target)):
            return False  # evaluating its index once or twice would differ
        match value:
            case ast.BinOp() if steps := _steps_from(ast.unparse(target), value):
                self._update(self._element(target), steps)
                return True
            case ast.Call(ast.Name("min" | "max" as name) as callee, [left, right], []):
                same = [ast.unparse(each) == ast.unparse(target) for each in (left, right)]
                if any(same) and self.value(callee) == fixed(min if name == "min" else max):
                    element = self._element(target)
                    operand = self._operand(element, right if same[0] else left)
                    extreme = partial(arithmetic.extreme, self.writer, name)
                    combine = (
                        (lambda x: extreme(x, operand)) if same[0] else partial(extreme, operand)
                    )
                    self.arrays.update(element, Update(name, operand, combine))
                    return True
        return False

    def _may_act(self, call: ast.Call) -> bool:
        """Say whether a call may draw a number or write an array."""
        return not isinstance(self.value(call.func), Fixed)

    # Loops

    def _jump(self, is_break: bool) -> None:
        paths = self.loops[-1].breaks if is_break else self.loops[-1].continues
        if paths is None:
            raise RefusalError(
                "`break` cannot end a gh.parallel loop, whose iterations run at once; to end one "
                "of them, use `continue`"
            )
        paths.append(joins.path_from_here(self.writer, self.variables))
        self.writer.add("break;" if is_break else "continue;")
        self.jumps += 1

    def _repeat(
        self, node: ast.stmt, header: str, body: Callable[[], bool]
    ) -> tuple[Variables, list[Path]]:
        """Write a loop. Return the variables at the top of its body, and the paths that break.

        A variable's type there must hold what any iteration leaves in it, so the body is translated
        again for as long as that changes, as from `total = 0.0` to float32.
        """
        writer, before, jumps = self.writer, self.variables, self.jumps
        changed = sorted(assigned_in(node) & before.keys())
        carried = {name: joins.variable_for(writer, name, [before[name]]) for name in changed}
        loop, outer = self.arrays.loop, self.arrays.conditions
        noted, returns = len(loop.accesses) if loop else 0, len(self._returns)
        while True:
            with writer.into([]) as code:
                copies = {name: joins.snapshot(writer, name, x) for name, x in carried.items()}
                self.variables, self.arrays.conditions = before | copies, outer
                self.loops.append(Jumps())
                if body():
                    self.loops[-1].continues.append(joins.path_from_here(writer, self.variables))
            left = self.loops.pop()
            wider = {
                name: joins.variable_for(
                    writer, name, [old, *(x.variables[name] for x in left.continues)]
                )
                for name, old in carried.items()
            }
            if all(joins.has_same_types(carried[name], wider[name]) for name in carried):
                break
            carried = wider
            del self._returns[returns:]
            if loop:
                del loop.accesses[noted:]
        start = writer.gap()
        for name, variable in carried.items():
            joins.declare(start, variable)
            joins.assign(writer, Path(before, start, writer.line), variable, before[name])
            for path in left.continues:
                joins.assign(writer, path, variable, path.variables[name])
        writer.add(f"{header} {{", code, "}")
        if not any(isinstance(each, ast.Return) for each in ast.walk(node)):
            self.jumps, self.arrays.conditions = jumps, outer
        return before | carried, left.breaks or []

    def _while(self, node: ast.While) -> bool:
        def leave() -> bool:
            self._jump(is_break=True)
            return False

        def body() -> bool:
            return self.branch(
                self.test(node.test), node.test, lambda: self.block(node.body), leave
            )

        before, start = self.variables, self.writer.gap()
        _, breaks = self._repeat(node, "for (;;)", body)
        self.variables = joins.join(self.writer, start, before, breaks)
        return bool(breaks)

    def _for(self, node: ast.For) -> bool:
        writer = self.writer
        items = self.value(node.iter)
        count = ranges.length(writer, items)
        if count.constant == 0:
            return True
        before = self.variables
        step = ranges.counter(writer.name("k"), count, writer.counters, is_parallel=False)
        start = writer.gap()
        writer.add(f"i64 {step.text} = 0;")

        def body() -> bool:
            if count.counters:
                self.arrays.conditions |= Conditions(guarded=True, on_data=True)
            self.assign(node.target, ranges.item(self.arrays, writer, items, step))
            return self.block(node.body)

        header = f"for (; {step.text} < {text_of(writer, count)}; ++{step.text})"
        top, breaks = self._repeat(node, header, body)
        with writer.into([]) as ending:
            paths = [*breaks, joins.path_from_here(writer, top)]
        self.variables = joins.join(writer, start, before, paths)
        # The variables that a `break` has set must stay as it left them.
        writer.add(
            *(
                [f"if ({step.text} == {text_of(writer, count)}) {{", ending, "}"]
                if breaks
                else [ending]
            )
        )
        self._keep_last_counter(node, items, count, step)
        return True

    def _keep_last_counter(self, node: ast.For, items: Value, count: Number, step: Number) -> None:
        """Let the variable of a loop over a range be read after it, as Python does."""
        writer, name = self.writer, getattr(node.target, "id", None)
        is_plain = isinstance(items, Range) and name not in assigned_in(*node.body)
        if name and is_plain and not isinstance(self.variables.get(name), Number):
            total = text_of(writer, count)
            last = writer.define(int, f"{step.text} - ({step.text} == {total} && {total})", step)
            ran = arithmetic.truth(writer, count)
            value = ranges.item(self.arrays, writer, items, last)
            self.variables[name] = LastCounter(unknown(int, value.text, writer.counters), ran=ran)
