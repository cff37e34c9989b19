"""Finding a kernel in its source, reading its parameters, and giving it the drivers' convention.

Every driver launches kernels that take buffers and then one struct. The struct holds each view's
offset and all the scalars, so a launch sets few arguments and OpenCL needs no sub-buffers. The
author's parameters become local variables, on the line of the opening brace.
"""

import re
from dataclasses import dataclass

from gpuhal.kernel.source import blank, without_literals
from gpuhal.runtime.dtypes import C_NAMES

_MAX_PARAMETERS = 64
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_HEADER = re.compile(r"HAL_KERNEL\s+void\s+([A-Za-z_]\w*)\s*\(([^()]*)\)\s*\{", re.ASCII)
_PARAMETER = re.compile(r"((?:\w+ )+)(\* (?:\w+ )*)?([A-Za-z_]\w*)(?: \[ (\w+) \])?", re.ASCII)
_QUALIFIERS = {"HAL_GLOBAL", "HAL_STRIDED", "HAL_RESTRICT", "const", "volatile"}
_C_SPELLINGS = {
    "bool": "b8",
    "signed char": "i8",
    "short": "i16",
    "int": "i32",
    "unsigned char": "u8",
    "unsigned short": "u16",
    "unsigned": "u32",
    "unsigned int": "u32",
    "float": "f32",
    "double": "f64",
} | {name: name for name in (*C_NAMES.values(), "raw128")}


@dataclass(frozen=True)
class Parameter:
    """One parameter: a pointer, a scalar, or a short table passed by value."""

    name: str
    type: str
    """A dialect type such as `f32`, or a type variable such as `T`."""
    pointer: bool
    qualifiers: frozenset[str]
    length: str | None
    """A table's length: a number, or the name of a define."""

    @property
    def generic(self) -> bool:
        """Whether its type is a variable."""
        return self.type[0].isupper()

    @property
    def written(self) -> bool:
        """Whether the kernel may write through it."""
        return self.pointer and "const" not in self.qualifiers


@dataclass(frozen=True)
class Signature:
    """A kernel's name and parameters, and its source in the drivers' convention."""

    name: str
    parameters: tuple[Parameter, ...]
    body: str


def parse(source: str, name: str | None) -> Signature:
    """Read the kernel called `name`, or the only one, from cleaned source."""
    code = _DIRECTIVE.sub(lambda match: blank(match[0]), without_literals(source))
    headers = [_header(code, found.start()) for found in re.finditer(r"\bHAL_KERNEL\b", code)]
    names = list(dict.fromkeys(header[1] for header in headers))
    if not names:
        raise ValueError("Kernel: the source has no `HAL_KERNEL void name(...) {`")
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        problem = "give name=" if name is None else f"none is called {name!r}"
        raise ValueError(f"Kernel: the source has the kernels {', '.join(names)}; {problem}")
    # Compile guards may hold several definitions of one kernel.
    variants = {_parameters(name, header[2]) for header in headers if header[1] == name}
    if len(variants) > 1:
        raise ValueError(f"Kernel {name}: its definitions have different parameters")
    (parameters,) = variants
    for parameter in parameters:
        if parameter.generic and re.search(
            rf"#\s*define\s+{parameter.type}\b|\btypedef\b[^;]*\b{parameter.type}\s*;", source
        ):
            raise ValueError(
                f"Kernel {name}: the source defines {parameter.type}, the type of "
                f"{parameter.name}, so arguments cannot be checked; give it in defines= instead"
            )

    for header in reversed(headers):
        start, end = header.span()
        if header[1] == name:
            replacement = _rewrite(name, parameters, source[start:end])
        else:  # its type variables would be undefined
            end = _closing_brace(code, end, header[1])
            replacement = _keep_directives(source[start:end])
        source = source[:start] + replacement + source[end:]
    return Signature(name, parameters, source)


def _header(code: str, start: int) -> re.Match[str]:
    if header := _HEADER.match(code, start):
        return header
    found = " ".join(code[start : start + 200].split())[:80]
    raise ValueError(f"Kernel: expected `HAL_KERNEL void name(parameters) {{`, found `{found}`")


def _closing_brace(code: str, position: int, name: str) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    raise ValueError(f"Kernel {name}: its braces do not balance")


def _keep_directives(text: str) -> str:
    parts = re.split(f"({_DIRECTIVE.pattern})", text, flags=re.MULTILINE)
    return "".join(part if index % 2 else blank(part) for index, part in enumerate(parts))


def _parameters(kernel: str, text: str) -> tuple[Parameter, ...]:
    pieces = [] if text.strip() in ("", "void") else text.split(",")
    if len(pieces) > _MAX_PARAMETERS:
        raise ValueError(f"Kernel {kernel}: it has more than {_MAX_PARAMETERS} parameters")
    parameters = tuple(_parameter(kernel, piece) for piece in pieces)
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise ValueError(f"Kernel {kernel}: two parameters have the same name")
    return parameters


def _parameter(kernel: str, text: str) -> Parameter:
    tokens = re.findall(r"\w+|\S", text)
    what = f"Kernel {kernel}: parameter `{' '.join(text.split())[:80]}`"
    match = _PARAMETER.fullmatch(" ".join(tokens)) if len(tokens) <= 16 else None
    if not match or (match[2] and match[4]):
        raise ValueError(f"{what} is not `HAL_GLOBAL T *name`, `T name` or `T name[length]`")
    before, after = match[1].split(), (match[2] or "").split()[1:]
    spelling = " ".join(word for word in before if word not in _QUALIFIERS)
    variable = re.fullmatch(r"(?!HAL_)[A-Z]\w*", spelling)
    if not (variable or spelling in _C_SPELLINGS):
        raise ValueError(
            f"{what} has a type that is not the same on every platform; use one of "
            f"{', '.join(C_NAMES.values())}, or a type variable that starts with a capital"
        )
    if bool(match[2]) != ("HAL_GLOBAL" in before):
        raise ValueError(f"{what}: pointers, and only pointers, must be HAL_GLOBAL")
    if not set(after) <= {"HAL_RESTRICT", "const"}:
        raise ValueError(f"{what}: only HAL_RESTRICT and const may follow the `*`")
    # A `const` after the star says nothing about the elements.
    qualifiers = (_QUALIFIERS & set(before)) | (set(after) - {"const"})
    type_name = _C_SPELLINGS.get(spelling, spelling)
    return Parameter(match[3], type_name, bool(match[2]), frozenset(qualifiers), match[4])


def _rewrite(name: str, parameters: tuple[Parameter, ...], original: str) -> str:
    if "#" in original:
        raise ValueError(f"Kernel {name}: its signature holds a directive; guard whole kernels")
    buffers, variables = [], []
    for each in parameters:
        field = f"hal_args.hal_{each.name}_"
        qualified = " ".join([*sorted(each.qualifiers & {"const", "volatile"}), each.type])
        if each.pointer:
            restrict = "HAL_RESTRICT" if "HAL_RESTRICT" in each.qualifiers else ""
            pointer = f"HAL_GLOBAL {qualified} *"
            buffers.append(f"{pointer}{restrict} hal_{each.name}_buffer, ")
            offset = f"(i64)((u64){field} / sizeof({each.type}))"
            variables.append(f"{pointer}{each.name} = hal_{each.name}_buffer + {offset};")
        elif each.length:
            variables.append(f"const {each.type} *{each.name} = {field};")
        else:
            variables.append(f"{qualified} {each.name} = {field};")
        variables.append(f"(void){each.name};")
    header = f"HAL_KERNEL void {symbol(name)}({''.join(buffers)}const hal_arguments hal_args) {{"
    return " ".join([header, *variables]) + "\n" * original.count("\n")


def symbol(name: str) -> str:
    """Return a kernel's name in its binary, where `select` or `exp` would clash with a built-in."""
    return f"gpuhal_{name}"
