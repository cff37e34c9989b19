"""Finding a kernel in its source, reading its parameters, and giving it the drivers' convention.

Every driver launches kernels that take buffers and then one struct. The struct holds each view's
offset and all the scalars, so a launch sets few arguments and OpenCL needs no sub-buffers. The
author's parameters become local variables, on the line of the opening brace.
"""

import re
from dataclasses import dataclass

from gpuhal.kernels.source import blank, without_literals
from gpuhal.runtime.dtypes import C_NAMES

MAX_PARAMETERS = 64
MAX_NAME_CHARACTERS = 200  # PoCL names files after a kernel, and aborts if it cannot
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_HEADER = re.compile(r"HAL_KERNEL\s+void\s+([A-Za-z_]\w*)\s*\(([^()]*)\)\s*\{", re.ASCII)
_PARAMETER = re.compile(r"((?:\w+ )+)(\* (?:\w+ )*)?([A-Za-z_]\w*)(?: \[ (\w+) \])?", re.ASCII)
_TOKEN = re.compile(r"\w+|\S")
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
    code = code.replace("\\\n", " \n")
    headers = [_header(code, found.start()) for found in re.finditer(r"\bHAL_KERNEL\b", code)]
    name = _choose(list(dict.fromkeys(header[1] for header in headers)), name)
    # Compile guards may hold several definitions of one kernel.
    variants = {_parameters(name, header[2]) for header in headers if header[1] == name}
    if len(variants) > 1:
        raise ValueError(f"Kernel {name}: its definitions have different parameters")
    (parameters,) = variants
    defined = _defined_names(source)
    for parameter in parameters:
        if parameter.generic and parameter.type in defined:
            raise ValueError(
                f"Kernel {name}: the source defines {parameter.type}, the type of "
                f"{parameter.name}, so arguments cannot be checked; give it in defines= instead"
            )

    pieces, done = [], 0
    limits = [header.start() for header in headers[1:]] + [len(code)]
    for header, limit in zip(headers, limits, strict=True):
        start, end = header.span()
        if header[1] == name:
            replacement = _rewrite(name, parameters, source[start:end])
        else:  # its type variables would be undefined
            end = _closing_brace(code, end, limit, header[1])
            replacement = _keep_directives(source[start:end])
        pieces += [source[done:start], replacement]
        done = end
    return Signature(name, parameters, "".join([*pieces, source[done:]]))


def _excerpt(text: str) -> str:
    """Shorten source for a message, spelling out what may be invisible, as a no-break space is."""
    return " ".join(text.lstrip()[:400].encode("ascii", "backslashreplace").decode().split())[:80]


def _header(code: str, start: int) -> re.Match[str]:
    if not (header := _HEADER.match(code, start)):
        found = _excerpt(code[start:])
        raise ValueError(f"Kernel: expected `HAL_KERNEL void name(parameters) {{`, found `{found}`")
    _check_name(header[1])
    return header


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(
            f"Kernel: the name {name[:40]}... is above the limit of "
            f"{MAX_NAME_CHARACTERS} characters"
        )


def _choose(names: list[str], name: str | None) -> str:
    if not names:
        raise ValueError(
            "Kernel: the source has no `HAL_KERNEL void name(...) {`, which stands for "
            "`__global__` and `__kernel`; for a path, use Kernel.from_file"
        )
    if name is None and len(names) == 1:
        return names[0]
    if name is None or name not in names:
        listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
        problem = "give name=" if name is None else f"none is called {name!r}"
        raise ValueError(f"Kernel: the source has the kernels {listed}; {problem}")
    return name


def _defined_names(source: str) -> set[str]:
    """Return the names that macros and simple typedefs introduce."""
    names = set(re.findall(r"#\s*define\s+(\w+)", source))
    for statement, end in re.findall(r"\btypedef\b([^;]*)(;?)", source):
        if end:
            names.update(_TOKEN.findall(statement)[-1:])
    return names


def _closing_brace(code: str, position: int, limit: int, name: str) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, position, limit):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    raise ValueError(f"Kernel {name}: its braces do not balance")


def _keep_directives(text: str) -> str:
    parts = re.split(f"({_DIRECTIVE.pattern})", text, flags=re.MULTILINE)
    return "".join(part if index % 2 else blank(part) for index, part in enumerate(parts))


def _parameters(kernel: str, text: str) -> tuple[Parameter, ...]:
    pieces = [] if text.strip() in ("", "void") else text.split(",")
    if len(pieces) > MAX_PARAMETERS:
        raise ValueError(f"Kernel {kernel}: it has more than {MAX_PARAMETERS} parameters")
    parameters = tuple(_parameter(kernel, piece) for piece in pieces)
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise ValueError(f"Kernel {kernel}: two parameters have the same name")
    return parameters


def _parameter(kernel: str, text: str) -> Parameter:
    tokens = _TOKEN.findall(text)
    for token in tokens:
        _check_name(token)
    what = f"Kernel {kernel}: parameter `{_excerpt(text)}`"
    match = _PARAMETER.fullmatch(" ".join(tokens)) if len(tokens) <= 16 else None
    if not match or (match[2] and match[4]):
        raise ValueError(f"{what} is not `HAL_GLOBAL T *name`, `T name` or `T name[length]`")
    before, after = match[1].split(), (match[2] or "").split()[1:]
    if {"__global", "global"} & {*before}:
        raise ValueError(f"{what}: write HAL_GLOBAL for the address space")
    if {"__local", "local", "HAL_LOCAL", "HAL_LOCAL_POINTER"} & {*before}:
        raise ValueError(f"{what}: declare group memory in the body, as `HAL_LOCAL T name[N];`")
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
