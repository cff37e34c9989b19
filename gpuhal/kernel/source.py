"""Reading kernel source as people save it."""

import re
from os import PathLike
from pathlib import Path

MAX_SOURCE_CHARACTERS = 1 << 20
_MAX_INCLUDE_DEPTH = 16

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z) | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?""",
    re.DOTALL | re.VERBOSE,
)
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"[ \t]*$', re.MULTILINE)


def blank(text: str) -> str:
    """Return spaces in the shape of `text`, so that what follows keeps its line and column."""
    return re.sub(r"[^\n]", " ", text)


def without_literals(source: str) -> str:
    """Blank the string and character literals of source that has no comments."""
    return _COMMENT_OR_LITERAL.sub(lambda match: blank(match[0]), source)


def line_directive(line: int, file: str) -> str:
    """Return the directive that makes a compiler's messages count from `line` of `file`."""
    name = re.sub(r"[^A-Za-z0-9 ._-]", "_", file)
    return f'#line {line} "{name}"\n'


def clean(text: str, file: str, folder: Path | None = None, depth: int = 0) -> str:
    """Return source with plain line ends, no comments, and its quoted includes pasted in.

    Includes are ours to resolve, since the cache must see every byte that shapes a binary.
    """
    if len(text) > MAX_SOURCE_CHARACTERS:
        raise ValueError(f"Kernel: {file} is above the limit of {MAX_SOURCE_CHARACTERS} characters")
    if "\0" in text:
        raise ValueError(f"Kernel: {file} holds a NUL character; save it as UTF-8")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT_OR_LITERAL.sub(_drop_comment, text)

    def paste(match: re.Match[str]) -> str:
        if folder is None:
            raise ValueError(f'Kernel: #include "{match[1]}" needs a folder; use Kernel.from_file')
        if depth >= _MAX_INCLUDE_DEPTH:
            raise ValueError(f"Kernel: includes nest more than {_MAX_INCLUDE_DEPTH} deep in {file}")
        following = text.count("\n", 0, match.start()) + 2
        return f"{read(folder / match[1], depth + 1)}\n{line_directive(following, file)}"[:-1]

    return line_directive(1, file) + _QUOTED_INCLUDE.sub(paste, text)


def read(path: str | PathLike[str], depth: int = 0) -> str:
    """Return the cleaned source in a file. Bytes that are not UTF-8 do no harm in comments."""
    file = Path(path)
    return clean(file.read_text("utf-8", errors="replace"), file.name, file.parent, depth)


def _drop_comment(match: re.Match[str]) -> str:
    found = match[0]
    if found[0] != "/" or (found[1] == "*" and not found[2:].endswith("*/")):
        return found  # a literal, or an unclosed comment that the compiler should complain of
    if "\n" not in found:
        return blank(found)
    # A comment over several lines does not end a directive, so its line ends must be continued.
    start = match.string.rfind("\n", 0, match.start()) + 1
    continued = match.string[start:].lstrip(" \t").startswith("#") or match.string.endswith(
        "\\\n", 0, start
    )
    return blank(found).replace("\n", "\\\n") if continued else blank(found)
