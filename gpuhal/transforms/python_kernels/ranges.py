"""What a `for` can run over, each as a length and an item for each count."""

import operator

from gpuhal.transforms.python_kernels import arithmetic, bounds, joins
from gpuhal.transforms.python_kernels.arguments import Unusable
from gpuhal.transforms.python_kernels.arithmetic import operate, text_of
from gpuhal.transforms.python_kernels.bounds import Bound, Interval
from gpuhal.transforms.python_kernels.code import Writer
from gpuhal.transforms.python_kernels.memory import Arrays
from gpuhal.transforms.python_kernels.values import (
    Number,
    Range,
    RefusalError,
    Subarray,
    Tuple,
    Value,
    Zipped,
    constant,
    name_of,
)


def integer(writer: Writer, value: Value, what: str) -> Number:
    """Return an integer of any type as a Python int."""
    if not isinstance(value, Number) or value.dtype.kind not in "iu":
        found = f", and is {name_of(value.kind)}" if isinstance(value, Number) else ""
        raise RefusalError(f"{what} must be an integer{found}")
    return arithmetic.to_int(writer, value)


def make_range(writer: Writer, *arguments: Value) -> Range:
    """Do as `range` does."""
    if not 1 <= len(arguments) <= 3:
        raise RefusalError("range takes from one to three arguments")
    given = [integer(writer, each, "an argument of range") for each in arguments]
    start, stop, step = [*[constant(0)] * (len(given) == 1), *given, constant(1)][:3]
    message = "the step of a range must not be zero"
    if step.constant == 0:
        raise RefusalError(message)
    if step.constant is None:
        writer.check(f"{step.text} == 0", ValueError, message)
    return Range(start, stop, step)


def length(writer: Writer, value: Value) -> Number:
    """Do as `len` does."""
    if isinstance(value, Tuple):
        return constant(len(value.items))
    if isinstance(value, Subarray) and value.shape:
        return value.shape[0]
    if isinstance(value, Zipped):
        least, *others = (length(writer, each) for each in value.parts)
        for each in others:
            least = arithmetic.extreme(writer, "min", least, each)
        return least
    if not isinstance(value, Range):
        raise RefusalError("only a range, a tuple and an array have a length and items")
    parts = value.start, value.stop, value.step
    if all(each.constant is not None for each in parts):
        return arithmetic.folded(lambda *given: len(range(*given)), parts)
    texts = ", ".join(text_of(writer, each) for each in parts)
    count = writer.define(int, f"hal_range_length({texts})", *parts, stem="count")
    bound = Bound(_lengths, tuple(each.bound for each in parts))
    return Number(int, count.text, bound, None, count.counters)


def backwards(writer: Writer, value: Value) -> Range | Tuple:
    """Do as `reversed` does."""
    if isinstance(value, Tuple):
        return Tuple(value.items[::-1])
    if not isinstance(value, Range) or value.step.constant not in (1, -1):
        raise RefusalError("in a kernel, reversed takes a tuple, or a range in steps of 1 or -1")
    back = constant(-value.step.constant)
    start, stop = (operate(writer, "add", operator.add, x, back) for x in (value.stop, value.start))
    return Range(start, stop, back)


def _lengths(start: Interval, stop: Interval, step: Interval) -> Interval:
    if step[0] != step[1] or step[0] == 0:
        return 0, 2**63 - 1
    counts = [min(max(-((a - b) // step[0]), 0), 2**63 - 1) for a in start for b in stop]
    return min(counts), max(counts)


def counter(name: str, count: Number, counters: frozenset[str], is_parallel: bool) -> Number:
    """Return the variable that counts a loop's iterations from 0."""
    bound = Bound(lambda n: (0, n[1] - 1), (count.bound,))
    return Number(int, name, bound, None, counters, {name: 1} if is_parallel else None)


def item(arrays: Arrays, writer: Writer, value: Value, at: Number) -> Value:
    """Return the item at a count that is known to be in range."""
    if isinstance(value, Zipped):
        return Tuple(tuple(item(arrays, writer, each, at) for each in value.parts))
    if isinstance(value, Tuple):
        return chosen(arrays, writer, value.items, at)
    if isinstance(value, Subarray):
        part = arrays.indexed(value, [at])
        return part if part.shape else arrays.load(part)
    checks, writer.checks = writer.checks, False  # the result lies between the ends
    if value.step.constant != 1:
        at = operate(writer, "multiply", operator.mul, at, value.step)
    if value.start.constant != 0:
        at = operate(writer, "add", operator.add, at, value.start)
    writer.checks = checks
    bound = Bound(_between_ends, (value.start.bound, value.stop.bound, value.step.bound))
    return Number(int, at.text, bound, None, at.counters, at.linear)


def _between_ends(start: Interval, stop: Interval, step: Interval) -> Interval:
    if step[0] > 0:
        return start[0], stop[1] - 1
    return (stop[0] + 1, start[1]) if step[1] < 0 else bounds.union(start, stop)


def chosen(arrays: Arrays, writer: Writer, items: tuple[Value, ...], at: Number) -> Value:
    """Return a tuple's item at an index that is not a constant."""
    like = joins.variable_for(writer, "an item of this tuple", items) if items else None
    if isinstance(like, Tuple):
        columns = zip(*(each.items for each in items), strict=True)
        return Tuple(tuple(chosen(arrays, writer, each, at) for each in columns), like.fields)
    if not isinstance(like, Number):
        reason = like.reason if isinstance(like, Unusable) else "this tuple has no numbers"
        raise RefusalError(reason)
    table = arrays.local([len(items)], like.dtype, items)
    loaded = arrays.load(arrays.indexed(table, [at]))
    # A bad index gives 0, so the bound must hold that too.
    bound = Bound(bounds.union, (bounds.between(0, 0), *(each.bound for each in items)))
    counters = at.counters.union(*(each.counters for each in items))
    return Number(like.kind, loaded.text, bounds.wrapped(bound, like.kind), None, counters)
