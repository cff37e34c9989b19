"""The complete C of a kernel's loop, once a call has settled which checks and atomics it needs."""

import re
from dataclasses import dataclass
from functools import lru_cache

from gpuhal.kernels import signature, source
from gpuhal.kernels.program import Program
from gpuhal.kernels.user import extras
from gpuhal.runtime.dtypes import DType, c_name
from gpuhal.transforms.python_kernels import code
from gpuhal.transforms.python_kernels.bounds import Sizes
from gpuhal.transforms.python_kernels.code import SLOT, Choice
from gpuhal.transforms.python_kernels.memory import LAYOUTS
from gpuhal.transforms.python_kernels.sharing import Loop
from gpuhal.transforms.python_kernels.translation import Translation
from gpuhal.transforms.python_kernels.values import Memory

_FLOAT64 = re.compile(r"\b(f64|c128)\b|_c128\(")


@dataclass(frozen=True, eq=False)
class Launch:
    """One loop as a kernel. Its parameters come in the order of these fields."""

    arrays: list[Memory]
    totals: list[Memory]
    """The arrays for which it takes scratch, with a private copy for each thread."""
    streams: list[int]
    reports: bool
    scalars: list[tuple[int, DType]]
    text: str
    """The kernel and the rows that it calls, without the headers."""
    program: Program
    float64: str
    """The first of the user's lines that computes in float64, if any does."""


def launch_for(translation: Translation, loop: Loop, sizes: Sizes) -> Launch:
    """Return a loop's kernel for a call."""
    return _launch(translation, loop, code.proven_in(loop.code, sizes))


@lru_cache(256)
def _launch(translation: Translation, loop: Loop, proven: frozenset[Choice]) -> Launch:
    statements = list(code.statements_of(loop.code, proven))
    words = {w for x in statements if not x.startswith("//") for w in re.findall(r"\w+", x)}
    arrays = [each for each in translation.arrays if each.pointer in words]
    totals = [each for each in arrays if f"{each.pointer}totals" in words]
    scalars = {name: each for name, each in translation.scalars.items() if name in words}
    written = {each.element.memory for each in loop.accesses if each.kind != "read"}
    parameters = [
        *(_pointer(x.pointer, c_name(x.dtype), is_written=x in written) for x in arrays),
        *(_pointer(f"{x.pointer}totals", c_name(x.dtype), is_written=True) for x in totals),
        *(_pointer(name, "u64", is_written=False) for name in loop.streams.values()),
        *[f"HAL_GLOBAL u32 *{SLOT}"] * (SLOT in words),
        *(f"{c_name(dtype)} {name}" for name, (_, dtype) in scalars.items()),
        f"i64 {LAYOUTS}[{len(translation.layouts) + 1}]",  # C has no empty tables
    ]
    name = re.sub(r"\W", "_", translation.name, flags=re.ASCII)[: signature.MAX_NAME_CHARACTERS]
    body = code.indented([f"HAL_KERNEL void {name}({', '.join(parameters)}) {{", *statements, "}"])
    functions = translation.functions.among(words)
    support = source.beside(__file__, "support.h")
    headers = [*extras.for_names(words), support, *functions.headers(), ""]
    text = "\n".join([*functions.definitions(), "", body])
    whole = "\n".join(headers) + source.clean(text, name)
    return Launch(
        arrays,
        totals,
        list(loop.streams),
        SLOT in words,
        list(scalars.values()),
        text,
        Program(signature.parse(whole, name), {}, by_user=True),
        _first_float64(statements, parameters),
    )


def _pointer(name: str, type_name: str, *, is_written: bool) -> str:
    return f"HAL_GLOBAL {'' if is_written else 'const '}{type_name} *HAL_RESTRICT {name}"


def _first_float64(statements: list[str], parameters: list[str]) -> str:
    line = "an argument"
    for each in statements:
        if each.startswith("//"):
            line = f"line {each[3:].partition(':')[0]}"
        elif _FLOAT64.search(each):
            return line
    return "an argument" if any(map(_FLOAT64.search, parameters)) else ""
