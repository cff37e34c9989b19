"""Where paths through a kernel meet: after an `if`, around a loop, and at a helper's end.

Every value has a name in C that never changes. Only at a join does it become a C variable, which
each path assigns on its way there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gpuhal.runtime.dtypes import Kind, c_name
from gpuhal.transforms.python_kernels import arithmetic, bounds
from gpuhal.transforms.python_kernels.arguments import Unusable
from gpuhal.transforms.python_kernels.bounds import Bound
from gpuhal.transforms.python_kernels.code import Block, Writer
from gpuhal.transforms.python_kernels.source import Line
from gpuhal.transforms.python_kernels.values import (
    Number,
    Subarray,
    Tuple,
    Value,
    dtype_of,
    name_of,
    unknown,
)

Variables = dict[str, Value]


@dataclass(frozen=True)
class Path:
    """One way to a join: its variables, and room for its last statements."""

    variables: Variables
    end: Block
    line: Line


def path_from_here(writer: Writer, variables: Variables) -> Path:
    return Path(dict(variables), writer.gap(), writer.line)


def joined_kind(kinds: Sequence[Kind]) -> Kind | None:
    """Return the kind that holds all these. Python's numbers take a dtype, and two dtypes clash."""
    common = arithmetic.common_kind(kinds)
    return common if all(isinstance(each, type) or each is common for each in kinds) else None


def variable_for(writer: Writer, name: str, values: Sequence[Value]) -> Value:
    """Return a value of new C variables that can hold any of these, or else why none can."""
    first, label = values[0], f"`{name}`" if name.isidentifier() else name
    if unusable := [each for each in values if isinstance(each, Unusable)]:
        return unusable[0]
    if all(isinstance(each, Number) for each in values):
        if (kind := joined_kind([each.kind for each in values])) is not None:
            return unknown(kind, writer.name(name), writer.counters)
        kinds = " or ".join(dict.fromkeys(name_of(each.kind) for each in values))
        return Unusable(
            f"{label} may be {kinds} here, depending on the path taken; give it one type, with a "
            "cast such as np.float32(...)"
        )
    if all(isinstance(each, Tuple) and len(each.items) == len(first.items) for each in values):
        columns = zip(*(each.items for each in values), strict=True)
        items = tuple(variable_for(writer, name, column) for column in columns)
        return next((x for x in items if isinstance(x, Unusable)), Tuple(items, first.fields))
    is_whole_array = isinstance(first, Subarray) and not first.indices
    if (is_whole_array or isinstance(first, tuple)) and all(each == first for each in values):
        return first
    return Unusable(
        f"{label} depends on the path taken, which only numbers, and tuples of one length, may"
    )


def numbers_in(variable: Value, *values: Value) -> Iterator[tuple[Number, ...]]:
    """Yield each number of a variable, with the numbers in the same place of some values."""
    if isinstance(variable, Number):
        yield variable, *values
    elif isinstance(variable, Tuple):
        for column in zip(variable.items, *(each.items for each in values), strict=True):
            yield from numbers_in(*column)


def declare(block: Block, variable: Value) -> None:
    block += [f"{c_name(dtype_of(x.kind))} {x.text};" for (x,) in numbers_in(variable)]


def assign(writer: Writer, path: Path, variable: Value, value: Value) -> None:
    """Store a value in a variable at the end of a path."""
    line, writer.line = writer.line, path.line
    with writer.into(path.end):
        for target, source in numbers_in(variable, value):
            writer.add(f"{target.text} = {arithmetic.text_of(writer, source, target.dtype)};")
    writer.line = line


def unset(name: str) -> Unusable:
    return Unusable(f"`{name}` is not set on every path to here; give it a value beforehand")


def join(writer: Writer, start: Block, before: Variables, paths: Sequence[Path]) -> Variables:
    """Return the variables where paths meet. They parted after `start`, with those `before`."""
    joined = {}
    for name in dict.fromkeys(name for path in paths for name in path.variables):
        values = [path.variables.get(name) or unset(name) for path in paths]
        old = before.get(name)
        if all(each is old for each in values):
            joined[name] = old
        elif all(_is_narrowed(each, old) for each in values):
            joined[name] = _with_bounds(values[0], values)
        else:
            variable = variable_for(writer, name, values)
            declare(start, variable)
            for path, value in zip(paths, values, strict=True):
                assign(writer, path, variable, value)
            joined[name] = _with_bounds(variable, values)
    return joined


def _is_narrowed(value: Value, old: Value) -> bool:
    """Say whether it is the old number, of which a condition may have told more."""
    both = isinstance(value, Number) and isinstance(old, Number)
    return both and bool(old.text) and value.text == old.text and value.kind is old.kind


def _with_bounds(variable: Value, values: Sequence[Value]) -> Value:
    if not isinstance(variable, Number):
        return variable
    either = Bound(bounds.union, tuple(each.bound for each in values))
    return replace(variable, bound=bounds.wrapped(either, variable.kind))


def snapshot(writer: Writer, name: str, variable: Value) -> Value:
    """Return the present value of a variable that will be assigned again."""
    if isinstance(variable, Number):
        return writer.define(variable.kind, variable.text, variable, stem=name)
    if isinstance(variable, Tuple):
        return Tuple(tuple(snapshot(writer, name, x) for x in variable.items), variable.fields)
    return variable


def has_same_types(old: Value, new: Value) -> bool:
    """Say whether a variable stayed as it was when `variable_for` joined it with more values."""
    if isinstance(new, Unusable):
        return isinstance(old, Unusable)
    return all(a.kind is b.kind for a, b in numbers_in(old, new))
