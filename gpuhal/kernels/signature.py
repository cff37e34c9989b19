"""Finding a kernel in its source, reading its parameters, and giving it the drivers' convention.

Every driver launches kernels that take buffers and then one struct. The struct holds each view's
offset and all the scalars, so a launch sets few arguments and OpenCL needs no sub-buffers. The
author's parameters become local variables, on the line of the opening brace.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuhal.kernels.source import blank, without_literals
from gpuhal.runtime.dtypes import TABLE

MAX_PARAMETERS = 64
MAX_NAME_CHARACTERS = 200  # PoCL names files after a kernel, and aborts if it cannot
HEADER_MACRO = "HAL_HEADER"
"""Takes the place of `HAL_KERNEL`, and has as many letters, so that columns stay."""
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_HEADER = re.compile(r"HAL_KERNEL\s+void\s+([A-Za-z_]\w*)\s*\(([^()]*)\)\s*\{", re.ASCII)
_PARAMETER = re.compile(r"((?:\w+ )+)(\* (?:\w+ )*)?([A-Za-z_]\w*)(?: \[ (\w+) \])?", re.ASCII)
_TOKEN = re.compile(r"\w+|\S")
_QUALIFIERS = {"HAL_GLOBAL", "HAL_STRIDED", "HAL_RESTRICT", "const", "volatile"}
_LOCAL = {"HAL_LOCAL", "HAL_LOCAL_POINTER"}
_QUALIFIERS |= {*_LOCAL, "HAL_CONSTANT_POINTER"}
INTEGER_ALIASES = {"uchar": "u8", "ushort": "u16", "uint": "u32", "ulong": "u64"} | {
    f"{sign}int{bits}_t": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
C_SPELLINGS = INTEGER_ALIASES | {
    "bool": "b8",
    "signed char": "i8",
    "short": "i16",
    "int": "i32",
    "unsigned char": "u8",
    "unsigned short": "u16",
    "unsigned": "u32",
    "unsigned int": "u32",
    "long long": "i64",
    "unsigned long long": "u64",
    "float": "f32",
    "double": "f64",
    **{name: name for name in (*TABLE, "raw128")},
}


class Storage(NamedTuple):
    """How the values of a type that is no dtype lie in memory, as those of a `float4` do."""

    spelling: str
    """What the kernel's code calls the type."""
    element: str
    """The dialect type of the scalars that it holds, or nothing for a struct."""
    lanes: int = 1
    """How many of them a value has."""
    size: int = 1
    """Its bytes, with any padding, if they are known."""
    alignment: int = 1

    @property
    def name(self) -> str:
        """What its author calls it."""
        return self.spelling.removeprefix("hal_cuda_")


@dataclass(frozen=True)
class Parameter:
    """One parameter: a pointer, a scalar, or a short table passed by value."""

    name: str
    type: str
    """A dialect type such as `f32`, or a type variable such as `T`, or a struct's type."""
    pointer: bool
    qualifiers: frozenset[str]
    length: str | None
    """A table's length: a number, or the name of a define."""
    is_struct: bool = False
    storage: Storage | None = None
    """What the kernel makes of the values of `type` that it is given, if it makes another type."""
    is_local: bool = False
    """It points to local memory that the launch sizes. It is no `pointer`: its offset is passed."""

    @property
    def generic(self) -> bool:
        """Whether its type is a variable."""
        return self.type[0].isupper() and not self.is_struct

    @property
    def qualified_type(self) -> str:
        """Its type, or that of its elements, with `const` and `volatile`."""
        spelling = self.storage.spelling if self.storage else self.type
        return " ".join([*sorted(self.qualifiers & {"const", "volatile"}), spelling])

    @property
    def address_space(self) -> str:
        """Where a pointer's array lies."""
        return "HAL_CONSTANT_POINTER" if "HAL_CONSTANT_POINTER" in self.qualifiers else "HAL_GLOBAL"

    @property
    def written(self) -> bool:
        """Whether the kernel may write through it."""
        return self.pointer and self.qualifiers.isdisjoint(("const", "HAL_CONSTANT_POINTER"))


@dataclass(frozen=True)
class Signature:
    """A kernel's name and parameters, and its source in the drivers' convention."""

    name: str
    parameters: tuple[Parameter, ...]
    body: str


def parse(
    source: str,
    name: str | None,
    structs: Mapping[str, str] = {},
    stored: Mapping[str, Storage] = {},
) -> Signature:
    """Read the kernel called `name`, or the only one, from cleaned source.

    `structs` has the source's struct types, each with the spelling that C accepts. `stored` has
    its vector types, and any others that arrays can hold.
    """
    headers = _headers(source)
    name = choose(list(dict.fromkeys(each[1] for each in headers)), name)
    # Compile guards may hold several definitions of one kernel.
    variants = {_parameters(name, each[2], structs, stored) for each in headers if each[1] == name}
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
    new = header(name, parameters)
    body = _with_header(source, headers, name, lambda old: new + "\n" * old.count("\n"))
    return Signature(name, parameters, body)


def with_header_as_macro(source: str, name: str) -> str:
    """Put `HEADER_MACRO` in place of a kernel's header, so that all else keeps its column."""

    def macro(old: str) -> str:
        return HEADER_MACRO + blank(old[len(HEADER_MACRO) :])

    return _with_header(source, _headers(source), name, macro)


def words_in_header(source: str, name: str) -> set[str]:
    """Return the words between a kernel's parentheses, as its source spells them."""
    return {
        word for each in _headers(source) if each[1] == name for word in _TOKEN.findall(each[2])
    }


def _headers(source: str) -> list[re.Match[str]]:
    code = _DIRECTIVE.sub(lambda match: blank(match[0]), without_literals(source))
    code = code.replace("\\\n", " \n")
    return [_header(code, found.start()) for found in re.finditer(r"\bHAL_KERNEL\b", code)]


def _with_header(
    source: str, headers: list[re.Match[str]], name: str, replace: Callable[[str], str]
) -> str:
    """Replace a kernel's header, up to its opening brace, and drop the other kernels."""
    pieces, done = [], 0
    limits = [each.start() for each in headers[1:]] + [len(source)]
    for found, limit in zip(headers, limits, strict=True):
        start, end = found.span()
        if found[1] == name:
            if "#" in source[start:end]:
                raise ValueError(
                    f"Kernel {name}: its signature holds a directive; guard whole kernels"
                )
            replacement = replace(source[start:end])
        else:  # its type variables would be undefined
            end = _closing_brace(found.string, end, limit, found[1])
            replacement = _keep_directives(source[start:end])
        pieces += [source[done:start], replacement]
        done = end
    return "".join([*pieces, source[done:]])


def _excerpt(text: str) -> str:
    """Shorten source for a message, spelling out what may be invisible, as a no-break space is."""
    return " ".join(text.lstrip()[:400].encode("ascii", "backslashreplace").decode().split())[:80]


def _header(code: str, start: int) -> re.Match[str]:
    if not (match := _HEADER.match(code, start)):
        found = _excerpt(code[start:])
        raise ValueError(f"Kernel: expected `HAL_KERNEL void name(parameters) {{`, found `{found}`")
    _check_name(match[1])
    return match


def _check_name(name: str) -> None:
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(
            f"Kernel: the name {name[:40]}... is above the limit of "
            f"{MAX_NAME_CHARACTERS} characters"
        )


def choose(names: list[str], name: str | None) -> str:
    """Return the kernel that `name` picks among those of a source."""
    if not names:
        raise ValueError(
            "Kernel: the source has no `HAL_KERNEL void name(...) {`, and no `__global__` or "
            "`__kernel` function; for a path, use Kernel.from_file"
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


def _parameters(
    kernel: str, text: str, structs: Mapping[str, str], stored: Mapping[str, Storage]
) -> tuple[Parameter, ...]:
    pieces = [] if text.strip() in ("", "void") else text.split(",")
    if len(pieces) > MAX_PARAMETERS:
        raise ValueError(f"Kernel {kernel}: it has more than {MAX_PARAMETERS} parameters")
    parameters = tuple(_parameter(kernel, piece, structs, stored) for piece in pieces)
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise ValueError(f"Kernel {kernel}: two parameters have the same name")
    return parameters


def _parameter(
    kernel: str, text: str, structs: Mapping[str, str], stored: Mapping[str, Storage]
) -> Parameter:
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
    is_local = bool(_LOCAL & {*before})
    if {"__local", "local"} & {*before} or (is_local and not match[2]):
        raise ValueError(
            f"{what}: declare group memory in the body, as `HAL_LOCAL T name[N];`, or take it "
            "from the launch, as `HAL_LOCAL T *name`"
        )
    spelling = " ".join(word for word in before if word not in _QUALIFIERS)
    storage = stored.get(spelling)
    if storage and not (storage.element or match[2]):
        storage = None  # the members of a struct that is passed by value travel one by one
    is_struct = spelling in structs and spelling not in C_SPELLINGS and not storage
    if (is_struct and match[2]) or ((is_struct or storage) and match[4]):
        raise ValueError(f"{what}: a table holds scalars; for structs or vectors, take a pointer")
    variable = re.fullmatch(r"(?!HAL_)[A-Z]\w*", spelling)
    if not (is_struct or storage or variable or spelling in C_SPELLINGS):
        raise ValueError(
            f"{what} has a type that is not the same on every platform; use one of "
            f"{', '.join(TABLE)}, a struct that the source defines, or a type variable "
            "that starts with a capital"
        )
    if bool(match[2]) != (is_local or bool({"HAL_GLOBAL", "HAL_CONSTANT_POINTER"} & {*before})):
        raise ValueError(f"{what}: pointers, and only pointers, must be HAL_GLOBAL")
    if not set(after) <= {"HAL_RESTRICT", "const"}:
        raise ValueError(f"{what}: only HAL_RESTRICT and const may follow the `*`")
    # A `const` after the star says nothing about the elements.
    qualifiers = (_QUALIFIERS & set(before)) | (set(after) - {"const"})
    type_name = structs[spelling] if is_struct else C_SPELLINGS.get(spelling, spelling)
    length = match[4]
    if storage:
        type_name = storage.element or "u8"
        length = str(storage.lanes) if storage.lanes > 1 and not match[2] else None
    is_buffer = bool(match[2]) and not is_local
    return Parameter(
        match[3], type_name, is_buffer, frozenset(qualifiers), length, is_struct, storage, is_local
    )


def header(name: str, parameters: Sequence[Parameter]) -> str:
    """Return a kernel's start in the drivers' convention, with a variable for each parameter."""
    buffers, variables = [], []
    for each in parameters:
        field, qualified = f"hal_args.hal_{each.name}_", each.qualified_type
        if each.is_local:
            pointer = f"HAL_LOCAL_POINTER {qualified} *"
            variables.append(f"{pointer}{each.name} = ({pointer})(hal_launch_memory + {field});")
        elif each.pointer:
            restrict = "HAL_RESTRICT" if "HAL_RESTRICT" in each.qualifiers else ""
            space = each.address_space
            pointer = f"{space} {qualified} *"
            # Mesa 22 loses an offset after a cast from a struct, so such a buffer is one of bytes.
            declared = f"{space} u8 *" if each.storage else pointer
            buffers.append(f"{declared}{restrict} hal_{each.name}_buffer, ")
            offset = f"(i64)((u64){field} / sizeof({each.type}))"
            address = f"hal_{each.name}_buffer + {offset}"
            if each.storage:  # a view's offset need not be a multiple of a struct's size
                address = f"({pointer})(hal_{each.name}_buffer + {field})"
            variables.append(f"{pointer}{each.name} = {address};")
        elif each.storage and each.length:
            lanes = ", ".join(f"{field}[{lane}]" for lane in range(each.storage.lanes))
            variables.append(f"{qualified} {each.name} = {{{lanes}}};")
        elif each.storage:
            variables.append(f"{qualified} {each.name} = ({each.storage.spelling}){field};")
        elif each.length:
            variables.append(f"const {each.type} *{each.name} = {field};")
        else:
            variables.append(f"{qualified} {each.name} = {field};")
        variables.append(f"(void){each.name};")
    rest = ") {"
    if any(each.is_local for each in parameters):
        rest = " HAL_LAUNCH_MEMORY_PARAMETER) { HAL_LAUNCH_MEMORY"
    start = f"HAL_KERNEL void {symbol(name)}({''.join(buffers)}const hal_arguments hal_args{rest}"
    return " ".join([start, "HAL_ON_ENTRY", *variables])


def symbol(name: str) -> str:
    """Return a kernel's name in its binary, where `select` or `exp` would clash with a built-in."""
    return f"gpuhal_{name}"
