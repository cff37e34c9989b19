"""The C that a translation writes, in which the choices that depend on a call are still open."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from gpuhal.expressions.emitter import Functions
from gpuhal.hal import CompileError
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, Kind, c_name
from gpuhal.transforms.python_kernels.bounds import Bound, Sizes
from gpuhal.transforms.python_kernels.source import Line
from gpuhal.transforms.python_kernels.values import Number, dtype_of, unknown

SLOT = "hal_slot"
Proof = Callable[[Sizes], bool]


@dataclass(frozen=True, eq=False)
class Choice:
    """Two forms of a statement: a quick one for calls in which `proof` holds, and a safe one."""

    proof: Proof
    quick: "Block"
    safe: "Block"


@dataclass(frozen=True)
class HostOnly:
    """A statement that only ordinary Python can run, and the message that says so."""

    message: str


Block = list["str | Choice | HostOnly | Block"]


@dataclass(frozen=True)
class Fault:
    """An error that a kernel can report. `{value}` and `{size}` in its message are filled in."""

    type: type[Exception]
    message: str
    line: Line
    size: Bound | None = None

    def error(self, value: int, sizes: Sizes) -> Exception:
        size = sizes.of(self.size)[0] if self.size else None
        return self.type(self.line.describe(self.message.format(value=value, size=size)))


class Writer:
    """Appends statements to the current block, and keeps what they refer to."""

    def __init__(self, line: Line, checks: bool) -> None:
        self.line, self.checks = line, checks
        self.block: Block = []
        self.functions = Functions()
        self.faults: list[Fault] = []
        self.scalars: dict[str, tuple[int, DType]] = {}
        """By a parameter's name, the leaf that it takes and the dtype that it takes it as."""
        self.counters: frozenset[str] = frozenset()
        """Those of the parallel loop that is being written."""
        self._serials = count()

    def name(self, stem: str = "v") -> str:
        """Return a new name. The last underscore keeps it apart from every platform's names."""
        plain = re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_")[:40]
        return f"{plain if plain[:1].isalpha() else 'v'}{next(self._serials)}_".replace("hal_", "h")

    def add(self, *statements: "str | Choice | HostOnly | Block") -> None:
        self.block += statements

    def gap(self) -> Block:
        """Leave room for statements that are written later."""
        room: Block = []
        self.block.append(room)
        return room

    @contextmanager
    def into(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def define(self, kind: Kind, text: str, *operands: Number, stem: str = "v") -> Number:
        """Give a name to the value of a C expression of the operands."""
        name = self.name(stem)
        self.add(f"const {c_name(dtype_of(kind))} {name} = {text};")
        return unknown(kind, name, frozenset().union(*(each.counters for each in operands)))

    def scalar(self, place: int, dtype: DType) -> str:
        """Return the parameter that has a leaf's value in a dtype."""
        name = f"argument{place}_{c_name(dtype)}"
        self.scalars[name] = place, dtype
        return name

    def fault(self, kind: type[Exception], message: str, size: Bound | None = None) -> int:
        """Return the code with which to report an error of the current line."""
        self.faults.append(Fault(kind, message, self.line, size))
        return len(self.faults)

    def check(
        self,
        is_bad: str,
        kind: type[Exception],
        message: str,
        value: str = "0",
        needless: Proof | None = None,
    ) -> None:
        """Report an error if a C condition holds, unless checks are off."""
        if self.checks:
            report = f"if ({is_bad}) hal_report({SLOT}, {self.fault(kind, message)}, {value});"
            self.add(Choice(needless, [], [report]) if needless else report)


def literal(value: Any, dtype: DType) -> str:
    """Spell a NumPy scalar in C, exactly."""
    name = c_name(dtype)
    if dtype.kind == "c":
        parts = (literal(each, each.dtype) for each in (value.real, value.imag))
        return f"hal_make_{name}({', '.join(parts)})"
    if not dtypes.is_float(dtype):
        if (whole := int(value)) == -(2**63):
            return "(-HAL_I64_MAX - 1)"
        return f"({name}){whole}{'u' * (whole >= 2**63)}"
    if np.isfinite(value):
        digits = repr(float(value)) + "f" * (dtype.itemsize < 8)
    else:
        digits = "HAL_NAN" if np.isnan(value) else "-" * bool(value < 0) + "HAL_INFINITY"
    return f"hal_narrow({name}, {digits})" if dtypes.is_narrow(dtype) else f"({name}){digits}"


def proven_in(block: Block, sizes: Sizes) -> frozenset[Choice]:
    """Return the choices whose quick form a call gets."""
    proven, waiting = set(), [block]
    while waiting:
        for each in waiting.pop():
            if isinstance(each, list):
                waiting.append(each)
            elif isinstance(each, Choice):
                holds = each.proof(sizes)
                proven.update([each] * holds)
                waiting.append(each.quick if holds else each.safe)
    return frozenset(proven)


def statements_of(block: Block, proven: frozenset[Choice]) -> Iterator[str]:
    for each in block:
        if isinstance(each, str):
            yield each
        elif isinstance(each, HostOnly):
            raise CompileError(each.message)
        elif isinstance(each, Choice):
            yield from statements_of(each.quick if each in proven else each.safe, proven)
        else:
            yield from statements_of(each, proven)


def indented(statements: Sequence[str]) -> str:
    """Lay statements out by their braces."""
    lines, depth = [], 0
    for each, following in zip(statements, [*statements[1:], ""], strict=True):
        if (each, following) == ("} else {", "}"):
            continue
        depth -= each.startswith("}")
        lines.append("    " * depth + each + "\n")
        depth += each.endswith("{") and not each.startswith("//")
    return "".join(lines)
