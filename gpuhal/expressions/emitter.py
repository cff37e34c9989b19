"""The emitter, which writes a computation as plain C inside a loop.

A loop shape is a kernel in a `.h` file, in which these marks stand for what varies:

    ${op}                            the computation's name
    $parameters                      a parameter for each output, and then for each input
    $constants                       statements that compute what is the same for all elements
    $compute(<load> -> <store>)      statements that load one element, compute it and store it
    $each(<role>) <text> $end        the text, once for each of the `inputs` or `outputs` that are
                                     arrays, of all the `arrays`, or of the `scalars`

Within the last two, `$name` is an array's pointer, `$type` its C type and `$slot` its place among
the arrays. So `$compute($name[i] -> $name[i])` does element `i`. Lines keep their numbers.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import Enum
from string import Template

from gpuhal.expressions.nodes import Call, Computation, Expression, Function
from gpuhal.kernels import source
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import BOOL, DType, c_name

_EACH = re.compile(r"\$each\((\w+)\)(.*?)\$end", re.DOTALL)
_COMPUTE = re.compile(r"\$compute\((.*?)\s+->\s+(.*?)\)$", re.DOTALL | re.MULTILINE)


class Passing(Enum):
    """How an input reaches a kernel."""

    ARRAY = "an array, with a value for each element"
    UNIFORM = "one value in device memory"
    SCALAR = "one value among the launch's arguments"
    OUTPUT = "the old value of an output; the first such input belongs to the first output"


class Functions:
    """The scalar functions that a kernel calls, each with its name in C."""

    def __init__(self, names: Mapping[Function, str] = {}) -> None:
        self._names = dict(names)

    def call(self, function: Function, operands: Sequence[str]) -> str:
        """Return the C that calls a function on values of its inputs' dtypes."""
        name = self._names.setdefault(function, f"compute_{function.name}{len(self._names)}")
        pairs = zip(function.inputs, operands, strict=True)
        arguments = ", ".join(_converted("hal_widen", function, *pair) for pair in pairs)
        return _converted("hal_narrow", function, function.result, f"{name}({arguments})")

    def among(self, words: Container[str]) -> "Functions":
        """Return those whose names are among some words."""
        return Functions({each: name for each, name in self._names.items() if name in words})

    def headers(self) -> list[str]:
        """Return the headers that must come before the `definitions`."""
        groups = dict.fromkeys(group for each in self._names for group in each.headers)
        return [source.read(path) for group in groups for path in group]

    def definitions(self) -> list[str]:
        return [_definition(*each) for each in self._names.items()]


def cast_text(given: DType, wanted: DType, value: str) -> str:
    """Return the C that casts a value."""
    return f"hal_cast({c_name(given)}, {c_name(wanted)}, {value})"


class _Writer:
    """Gives a computation's functions and values their names in C."""

    def __init__(self, computation: Computation) -> None:
        self.steps = computation.in_order()
        self._functions = Functions()
        self.names: dict[Expression, str] = {
            each: f"value{k}" for k, each in enumerate((*computation.inputs, *self.steps))
        }

    def definitions(self) -> str:
        """Return the headers and the functions that the statements so far need."""
        headers, functions = self._functions.headers(), self._functions.definitions()
        return "\n".join([*headers, source.line_directive(1, "expressions"), *functions, ""])

    def declare(self, value: Expression, text: str) -> str:
        return f"const {c_name(value.dtype)} {self.names[value]} = {text};"

    def statements(self, steps: Iterable[Expression]) -> list[str]:
        return [self.declare(step, self._text(step)) for step in steps]

    def _text(self, step: Expression) -> str:
        operands = [self.names[each] for each in step.operands]
        if isinstance(step, Call):
            return self._functions.call(step.function, operands)
        return cast_text(step.operands[0].dtype, step.dtype, operands[0])


def _seen_as(function: Function, dtype: DType) -> str:
    return c_name(dtype if function.raw else dtypes.wide(dtype))


def _converted(conversion: str, function: Function, dtype: DType, text: str) -> str:
    """Widen or narrow a value, if that changes it. Either makes a bool 0 or 1."""
    if function.raw or (dtype is dtypes.wide(dtype) and dtype is not BOOL):
        return text
    return f"{conversion}({c_name(dtype)}, {text})"


def _definition(function: Function, name: str) -> str:
    types = {"T": c_name(function.dtype), "W": _seen_as(function, function.dtype)}
    code = re.sub(r"\b[TW]\b", lambda found: types[found[0]], " ".join(function.code.split()))
    statements, separator, value = code.rpartition(";")
    pairs = zip(function.inputs, function.parameters, strict=True)
    parameters = ", ".join(f"{_seen_as(function, dtype)} {each}" for dtype, each in pairs)
    body = f"{statements}{separator} return {value.strip()};".strip()
    return f"HAL_FUNCTION {_seen_as(function, function.result)} {name}({parameters}) {{ {body} }}"


def emit_kernel(
    computation: Computation, loop: str, passing: Sequence[Passing], **per_array: Sequence[int]
) -> str:
    """Return the source of a loop shape's kernel for a computation.

    `passing` has an entry for each input. The outputs are called `out0`, `out1` and so on. Each
    further keyword is a mark like `$slot`, with a value for each array.
    """
    writer = _Writer(computation)
    arrays: list[dict[str, object]] = []

    def add_array(name: str, value: Expression) -> dict[str, object]:
        own = {mark: values[len(arrays)] for mark, values in per_array.items()}
        arrays.append(own | {"name": name, "type": c_name(value.dtype), "slot": len(arrays)})
        return arrays[-1]

    outputs = [add_array(f"out{k}", each) for k, each in enumerate(computation.outputs)]
    parameters = [f"HAL_GLOBAL {each['type']} *{each['name']}" for each in outputs]
    updated = iter(outputs)
    loaded: dict[Expression, dict[str, object]] = {}
    constants: list[str] = []
    scalars: list[dict[str, object]] = []
    for k, (value, how) in enumerate(zip(computation.inputs, passing, strict=True)):
        name, stored = f"in{k}", c_name(value.dtype)
        if how is Passing.OUTPUT:
            loaded[value] = next(updated)
            continue
        is_scalar = how is Passing.SCALAR  # a table takes bytes, whatever its type
        parameters.append(
            f"{stored} {name}[1]" if is_scalar else f"HAL_GLOBAL const {stored} *{name}"
        )
        if is_scalar:
            scalars.append({"name": name, "type": stored})
        if how is Passing.ARRAY:
            loaded[value] = add_array(name, value)
        else:
            constants.append(writer.declare(value, f"{name}[0]"))

    varying = set(loaded)
    for step in writer.steps:
        if not varying.isdisjoint(step.operands):
            varying.add(step)
    constants += writer.statements(step for step in writer.steps if step not in varying)
    statements = writer.statements(step for step in writer.steps if step in varying)
    roles = {"inputs": [*loaded.values()], "outputs": outputs, "arrays": arrays, "scalars": scalars}

    def each(mark: re.Match[str]) -> str:
        return _on_one_line(mark, (_filled(mark[2], array) for array in roles[mark[1]]))

    def compute(mark: re.Match[str]) -> str:
        loads = [writer.declare(value, _filled(mark[1], array)) for value, array in loaded.items()]
        stores = [
            f"{_filled(mark[2], array)} = {writer.names[value]};"
            for value, array in zip(computation.outputs, outputs, strict=True)
        ]
        return _on_one_line(mark, ["{", *loads, *statements, *stores, "}"])

    whole = {"op": computation.name, "parameters": ", ".join(parameters)}
    text = _COMPUTE.sub(compute, _EACH.sub(each, loop))
    return writer.definitions() + _filled(text, whole | {"constants": " ".join(constants)})


def _filled(text: str, marks: Mapping[str, object]) -> str:
    return Template(text).substitute(marks)


def _on_one_line(mark: re.Match[str], pieces: Iterable[str]) -> str:
    return " ".join(" ".join(pieces).split()) + "\n" * mark[0].count("\n")
