"""Translating the expressions of a function."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from gpuhal.hal import CompileError
from gpuhal.runtime.dtypes import PYTHON_SCALARS, supported
from gpuhal.transforms.python_kernels import arithmetic, bounds, joins, ranges
from gpuhal.transforms.python_kernels.arguments import (
    ArrayLeaf,
    Fixed,
    Function,
    Group,
    NumberLeaf,
    Unusable,
)
from gpuhal.transforms.python_kernels.arithmetic import operate
from gpuhal.transforms.python_kernels.calls import Library, fixed
from gpuhal.transforms.python_kernels.code import HostOnly, Writer
from gpuhal.transforms.python_kernels.joins import Variables
from gpuhal.transforms.python_kernels.memory import Arrays
from gpuhal.transforms.python_kernels.sharing import Conditions
from gpuhal.transforms.python_kernels.source import Line, path_of
from gpuhal.transforms.python_kernels.values import (
    LastCounter,
    NotConstantError,
    Number,
    RefusalError,
    Subarray,
    Tuple,
    Value,
    constant,
    dtype_of,
)

OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("pow", operator.pow),
    ast.LShift: ("bitwise_left_shift", operator.lshift),
    ast.RShift: ("bitwise_right_shift", operator.rshift),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.USub: ("negative", operator.neg),
    ast.UAdd: ("positive", operator.pos),
    ast.Invert: ("bitwise_invert", lambda x: ~int(x) if type(x) is bool else ~x),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
}
RESULT = "the result"
"""The variable for the value of a conditional expression or a helper. No user can name it."""

Facts = list[tuple[Number, Number, int]]
"""What a test has shown. Each entry says that a value is at least so far below another."""


class ConstantNeededError(CompileError):
    """A refusal that may go away if the captured numbers are made constants of the code."""


class Expressions(ABC):
    """Translates the expressions of one call of a function, which is the kernel or a helper."""

    def __init__(self, function: Function, writer: Writer, arrays: Arrays) -> None:
        self.source, self.writer, self.arrays = function.source, writer, arrays
        self.library = Library(writer, arrays)
        self.variables: Variables = {}
        self.jumps = 0
        """How many of `break`, `continue` and `return` have been written."""
        self._captured = dict(function.captured)
        self._facts: dict[Number, tuple[Facts, Facts]] = {}
        """For the result of a test, what follows if it is false and if it is true."""

    @abstractmethod
    def inline(self, helper: Function, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        """Write the body of a helper, and return its result."""

    @contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Give a node's line to the faults and refusals within."""
        outer, line = self.writer.line, Line(self.source, node.lineno)
        self.writer.line = line
        try:
            yield
        except RefusalError as refusal:
            kind = ConstantNeededError if isinstance(refusal, NotConstantError) else CompileError
            raise kind(line.describe(str(refusal))) from None
        finally:
            self.writer.line = outer

    def described(self, description: Hashable, label: str) -> Value:
        """Return the value of an argument or of something captured."""
        if isinstance(description, ArrayLeaf):
            return self.arrays.argument(description, label)
        if isinstance(description, NumberLeaf):
            place, own = description
            kind = own if own in PYTHON_SCALARS else supported(own, label)
            bound = bounds.between(*bounds.limits_of(kind), (place, None))
            return Number(kind, self.writer.scalar(place, dtype_of(kind)), bound, place=place)
        if isinstance(description, Group):
            names = [f".{each}" for each in description.fields]
            names = names or [f"[{k}]" for k in range(len(description.items))]
            pairs = zip(description.items, names, strict=True)
            return Tuple(tuple(self.described(x, label + n) for x, n in pairs), description.fields)
        return fixed(description.value) if isinstance(description, Fixed) else description

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            value = self._value(node)
            if isinstance(value, LastCounter):
                message = "this variable is not set, as its loop had no iterations"
                ran = arithmetic.text_of(self.writer, value.ran)
                self.writer.check(f"!{ran}", UnboundLocalError, message)
                value = value.value
            if isinstance(value, Unusable):
                raise RefusalError(value.reason)
            return value

    def number(self, node: ast.expr) -> Number:
        with self.at(node):
            return self.library.number(self.value(node))

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Translate a list of expressions, in which a tuple may be starred."""
        found: list[Value] = []
        for each in nodes:
            if isinstance(each, ast.Starred):
                found += self.unpacked(self.value(each.value))
            else:
                found.append(self.value(each))
        return found

    def unpacked(self, value: Value, count: int | None = None) -> Sequence[Value]:
        """Return the items of a tuple, or `count` items of an array."""
        writer = self.writer
        if isinstance(value, Subarray) and value.shape and count is not None:
            size, message = value.shape[0], f"{{value}} values cannot be unpacked into {count}"
            text = arithmetic.text_of(writer, size)
            is_bad = f"{text} != {count}"
            writer.check(
                is_bad, ValueError, message, text, lambda s: s.exactly(size.bound) == count
            )
            return [ranges.item(self.arrays, writer, value, constant(k)) for k in range(count)]
        if not isinstance(value, Tuple):
            raise RefusalError("only a tuple can be unpacked here")
        if count not in (None, len(value.items)):
            raise RefusalError(f"{len(value.items)} values cannot be unpacked into {count}")
        return value.items

    def _value(self, node: ast.expr) -> Value:
        if (path := path_of(node)) in self._captured:
            return self.described(self._captured[path], ".".join(path))
        match node:
            case ast.Constant(value):
                return fixed(value)
            case ast.Name(name) if name in self.source.locals:
                return self.variables.get(name) or Unusable(f"`{name}` is not set yet")
            case ast.Name() | ast.Attribute() if path and self._is_undefined(path):
                raise RefusalError(f"`{'.'.join(path)}` is not defined")
            case ast.Attribute(owner, name):
                return self.library.attribute(self.value(owner), name)
            case ast.Tuple(items) | ast.List(items):
                return Tuple(tuple(self.values(items)))
            case ast.Subscript():
                part = self.subscript(node)
                is_element = isinstance(part, Subarray) and not part.shape
                return self.arrays.load(part) if is_element else part
            case ast.BinOp(left, symbol, right):
                return self.binary(symbol, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return self._negated(self.test(operand))
            case ast.UnaryOp(symbol, operand):
                return operate(self.writer, *OPERATORS[type(symbol)], self.number(operand))
            case ast.Compare(left, symbols, others):
                return self._chain(self.value(left), symbols, others)
            case ast.BoolOp(symbol, operands):
                return self._short_circuit(isinstance(symbol, ast.And), operands, self.value)
            case ast.IfExp(test, first, second):
                yes, no = partial(self.value, first), partial(self.value, second)
                return self._either(self.test(test), test, yes, no)
            case ast.Call():
                return self._call(node)
        raise RefusalError(f"`{ast.unparse(node)}` is not an expression that a kernel can have")

    def _is_undefined(self, path: tuple[str, ...]) -> bool:
        starts = (path[:length] for length in range(1, len(path)))
        return path[0] not in self.source.locals and not any(x in self._captured for x in starts)

    def binary(self, symbol: ast.AST, left: Value, right: Value) -> Number:
        if type(symbol) not in OPERATORS:
            raise RefusalError("a kernel cannot use this operator")
        if isinstance(left, Tuple) or isinstance(right, Tuple):
            raise RefusalError(
                "a kernel has no operators on tuples and lists; for a local array, use np.zeros"
            )
        operands = self.library.number(left), self.library.number(right)
        return operate(self.writer, *OPERATORS[type(symbol)], *operands)

    def subscript(self, node: ast.Subscript) -> Value:
        """Return a tuple's item, or a part of an array, which is not read yet."""
        owner = self.value(node.value)
        if isinstance(owner, Tuple):
            return self._item(owner, node.slice)
        if not isinstance(owner, Subarray):
            raise RefusalError("only an array and a tuple can be indexed")
        if any(
            isinstance(each, ast.Slice) for each in (node.slice, *getattr(node.slice, "elts", ()))
        ):
            raise RefusalError(
                "a kernel cannot slice an array; for a row write a[i], or use a loop"
            )
        index = self.value(node.slice)
        indices = index.items if isinstance(index, Tuple) else [index]
        return self.arrays.indexed(owner, list(map(self.library.number, indices)))

    def _item(self, owner: Tuple, node: ast.expr) -> Value:
        if isinstance(node, ast.Slice):
            ends: list[Any] = [x and self._index(x) for x in (node.lower, node.upper, node.step)]
            if any(each and each.constant is None for each in ends):
                raise NotConstantError("a slice of a tuple must have constant ends")
            return Tuple(owner.items[slice(*(each and each.constant for each in ends))])
        if (index := self._index(node)).constant is None:
            return ranges.chosen(self.arrays, self.writer, owner.items, index)
        if not -len(owner.items) <= index.constant < len(owner.items):
            raise RefusalError(f"{index.constant} is no index of a tuple of {len(owner.items)}")
        return owner.items[index.constant]

    def _index(self, node: ast.expr) -> Number:
        return ranges.integer(self.writer, self.number(node), "a tuple's index")

    def _call(self, node: ast.Call) -> Value:
        callee = self.value(node.func)
        if isinstance(callee, Fixed) and (callee.value is print or callee.value is breakpoint):
            message = f'{callee.value.__name__} works only inside `with gh.emulation("force"):`'
            self.writer.add(HostOnly(self.writer.line.describe(message)))
            return fixed(None)
        if any(each.arg is None for each in node.keywords):
            raise RefusalError("a call in a kernel cannot have **keywords")
        arguments = self.values(node.args)
        keywords = {str(each.arg): self.value(each.value) for each in node.keywords}
        if isinstance(callee, Function):
            return self.inline(callee, arguments, keywords)
        return self.library.call(callee, arguments, keywords)

    # Tests

    def test(self, node: ast.expr) -> Number:
        """Translate an expression for its truth alone."""
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                is_and = isinstance(node.op, ast.And)
                return self._truth(self._short_circuit(is_and, node.values, self.test))
            return self._truth(self.value(node))

    def _truth(self, value: Value) -> Number:
        if isinstance(value, Fixed | Tuple):
            return constant(bool(value.value if isinstance(value, Fixed) else value.items))
        number = self.library.number(value)
        truth = arithmetic.truth(self.writer, number)
        self._facts[truth] = self._facts.get(number, ([], []))
        return truth

    def _negated(self, test: Number) -> Number:
        if test.constant is not None:
            return constant(not test.constant)
        negated = self.writer.define(bool, f"!{test.text}", test)
        self._facts[negated] = self._facts[test][1], self._facts[test][0]
        return negated

    def _compare(self, symbol: ast.cmpop, left: Value, right: Value) -> Number:
        if isinstance(symbol, ast.In | ast.NotIn) and isinstance(right, Tuple):
            found = constant(False)
            for each in right.items:
                equal = self._truth(self._compare(ast.Eq(), left, each))
                found = self._truth(self.binary(ast.BitOr(), found, equal))
            return found if isinstance(symbol, ast.In) else self._negated(self._truth(found))
        is_negated = isinstance(symbol, ast.IsNot | ast.NotEq)
        if isinstance(symbol, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            if isinstance(left, Fixed) and isinstance(right, Fixed):
                same = operator.is_ if isinstance(symbol, ast.Is | ast.IsNot) else operator.eq
                return constant(bool(same(left.value, right.value)) != is_negated)
            if any(isinstance(each, Fixed) and each.value is None for each in (left, right)):
                return constant(is_negated)
        result = self.binary(symbol, left, right)
        is_whole = all(isinstance(x, Number) and x.dtype.kind in "iu" for x in (left, right))
        if is_whole and not isinstance(symbol, ast.Eq | ast.NotEq):
            low, high = (left, right) if isinstance(symbol, ast.Lt | ast.LtE) else (right, left)
            gap = int(isinstance(symbol, ast.Lt | ast.Gt))
            self._facts[result] = [(high, low, 1 - gap)], [(low, high, gap)]
        return result

    def _chain(self, left: Value, symbols: list[ast.cmpop], others: list[ast.expr]) -> Value:
        right = self.value(others[0])
        first = self._compare(symbols[0], left, right)
        if len(symbols) == 1:
            return first
        return self._then(
            True, first, others[0], lambda: self._chain(right, symbols[1:], others[1:])
        )

    def _short_circuit(
        self, is_and: bool, nodes: Sequence[ast.expr], translate: Callable[[ast.expr], Value]
    ) -> Value:
        first = translate(nodes[0])
        if len(nodes) == 1:
            return first
        rest = partial(self._short_circuit, is_and, nodes[1:], translate)
        return self._then(is_and, first, nodes[0], rest)

    def _then(self, is_and: bool, first: Value, node: ast.expr, rest: Callable[[], Value]) -> Value:
        """Return `first and rest()`, or `first or rest()`."""
        test = self._truth(first)
        later: Facts = []

        def second() -> Value:
            value = rest()
            later.extend(
                self._facts.get(value, ([], []))[is_and] if isinstance(value, Number) else ()
            )
            return value

        yes, no = (second, lambda: first) if is_and else (lambda: first, second)
        result = self._either(test, node, yes, no)
        if isinstance(result, Number) and test.constant is None:
            known = [*self._facts[test][is_and], *later]
            self._facts[result] = ([], known) if is_and else (known, [])
        return result

    def _either(
        self, test: Number, node: ast.expr, yes: Callable[[], Value], no: Callable[[], Value]
    ) -> Value:
        def store(compute: Callable[[], Value]) -> bool:
            value = compute()
            self.variables[RESULT] = value
            return True

        self.branch(test, node, partial(store, yes), partial(store, no))
        return self.variables.pop(RESULT)

    def assume(self, test: Number, outcome: bool) -> None:
        """Narrow the bounds of the variables that a test has compared."""
        for low, high, gap in self._facts.get(test, ([], []))[outcome]:
            for name, x in self.variables.items():
                if isinstance(x, Number) and x.text and x.text in (low.text, high.text):
                    narrow, limit = (
                        (bounds.below, high) if x.text == low.text else (bounds.above, low)
                    )
                    self.variables[name] = replace(x, bound=narrow(x.bound, limit.bound, gap))

    def branch(
        self, test: Number, node: ast.expr, yes: Callable[[], bool], no: Callable[[], bool]
    ) -> bool:
        """Write an `if`. Here and elsewhere, True says that a path goes on after the statement."""
        if test.constant is not None:
            return yes() if test.constant else no()
        writer, before, outer = self.writer, self.variables, self.arrays.conditions
        start, paths, inner, jumps = writer.gap(), [], conditions_of(node), self.jumps
        for outcome, body in (True, yes), (False, no):
            writer.add(f"if ({test.text}) {{" if outcome else "} else {")
            self.variables = dict(before)
            self.arrays.conditions |= inner
            self.assume(test, outcome)
            if body():
                paths.append(joins.path_from_here(writer, self.variables))
        writer.add("}")
        if self.jumps == jumps:  # or else the test also decides whether what follows runs
            self.arrays.conditions = outer
        self.variables = joins.join(writer, start, before, paths)
        return bool(paths)


def conditions_of(test: ast.expr) -> Conditions:
    """Return what a test says of the statements that it guards."""
    kinds = {type(each) for each in ast.walk(test)}
    may_select = not kinds.isdisjoint([ast.Eq, ast.NotEq, ast.Mod, ast.BitAnd])
    return Conditions(
        guarded=True,
        selective=may_select or ast.Compare not in kinds,
        on_data=not kinds.isdisjoint([ast.Subscript, ast.Call]),
    )
