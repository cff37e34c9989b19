"""Reading kernel source as people save it. All of it takes time in proportion to the source."""

import codecs
import os
import re
from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path

MAX_SOURCE_CHARACTERS = 1 << 20
"""For a source together with all that it includes."""
MAX_INCLUDES = 1024
MAX_INCLUDE_DEPTH = 16
SHARED_HEADERS = Path(__file__).with_name("shared")
"""Any kernel of our own may include the headers in this folder."""

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z) | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?""",
    re.DOTALL | re.VERBOSE,
)
_BREAK = "\0"  # stands for a line end within a comment
_DIRECTIVE = re.compile(r"^([ \t\0]*)(#(?:\\\n|[^\n])*)", re.MULTILINE)
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"[ \t]*$', re.MULTILINE)
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once[ \t]*$", re.MULTILINE)
_INCLUDE_GUARD = re.compile(r"\s*#[ \t]*ifndef[ \t]+(\w+)\s+#[ \t]*define[ \t]+\1\b")


def blank(text: str) -> str:
    """Return spaces in the shape of `text`, so that what follows keeps its line and column."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_literals(source: str) -> str:
    """Blank the string and character literals of source that has no comments."""
    return _COMMENT_OR_LITERAL.sub(lambda match: blank(match[0]), source)


def line_directive(line: int, file: str) -> str:
    """Return the directive that makes a compiler's messages count from `line` of `file`."""
    name = re.sub(r"[^A-Za-z0-9 ._-]", "_", file)
    return f'#line {line} "{name}"\n'


def clean(text: str, file: str, folders: Sequence[Path] = ()) -> str:
    """Return source with plain line ends and no comments. Messages will call it `file`."""
    return _Reader(folders).expand(text, file, ())


def read(path: str | PathLike[str], folders: Sequence[Path] = ()) -> str:
    """Return the cleaned source in a file, with its quoted includes pasted in.

    Includes are ours to resolve, since the cache must see every byte that shapes a binary. They
    are looked for beside the file that names them, and then in `folders`.
    """
    file = Path(path)
    return _Reader(folders).expand(decoded(file), file.name, (file,))


@cache
def beside(module_file: str, name: str) -> str:
    """Return the cleaned source of one of our headers, which lies beside a module. It is kept."""
    return read(Path(module_file).with_name(name))


def require_room(characters: int, file: str) -> None:
    """Refuse a source that has grown too long with this file."""
    if characters > MAX_SOURCE_CHARACTERS:
        raise ValueError(
            f"Kernel: {file} takes the source above the limit of {MAX_SOURCE_CHARACTERS} characters"
        )


class _Reader:
    """Holds one source to the limits, since a few small files can include each other endlessly."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._characters = 0
        self._includes = 0
        self._once: dict[Path, str] = {}

    def expand(
        self, text: str, file: str, nest: tuple[Path, ...], is_included: bool = False
    ) -> str:
        """`nest` has the files that are being read, outermost first, and ends with this one."""
        self._characters += len(text)
        require_room(self._characters, file)
        text, once = _PRAGMA_ONCE.subn("", without_comments(text, file))
        if (once or _INCLUDE_GUARD.match(text)) and any(o.samefile(nest[-1]) for o in nest[:-1]):
            return ""  # headers that include each other, which their guards allow

        pieces, line, done = [line_directive(1, file)], 1, 0
        for match in _QUOTED_INCLUDE.finditer(text):
            line += text.count("\n", done, match.start())
            pasted = self._include(match[1], f"{file}:{line}", nest)
            pieces += [
                text[done : match.start()],
                pasted,
                "\n",
                line_directive(line + 1, file)[:-1],
            ]
            done = match.end()
        text = "".join([*pieces, text[done:]])
        if once and is_included:  # only the compiler knows which of its copies an #if keeps
            guard = self._once.setdefault(nest[-1].resolve(), f"HAL_ONCE_{len(self._once)}")
            return f"#ifndef {guard}\n#define {guard}\n{text}\n#endif"
        return text

    def _include(self, name: str, where: str, nest: tuple[Path, ...]) -> str:
        what = f'Kernel: {where}: #include "{name[:200]}"'
        self._includes += 1
        paths = [each / name for each in (*(x.parent for x in nest[-1:]), *self._folders)]
        if not paths:
            raise ValueError(f"{what} needs a folder; use Kernel.from_file, or include_dirs=")
        if len(nest) > MAX_INCLUDE_DEPTH:
            raise ValueError(f"{what} nests more than {MAX_INCLUDE_DEPTH} deep")
        if self._includes > MAX_INCLUDES:
            raise ValueError(f"{what} is above the limit of {MAX_INCLUDES} includes")
        path = next(filter(os.path.exists, paths), paths[0])
        try:
            text = decoded(path)
        except OSError as error:
            error.add_note(what)
            raise
        return self.expand(text, path.name, (*nest, path), is_included=True)


def decoded(path: Path) -> str:
    """Return a file's text. Bytes that are not UTF-8 do no harm in comments."""
    with path.open("rb") as file:
        content = file.read(4 * MAX_SOURCE_CHARACTERS + 4)  # enough to be above the limit
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell saves
    return content.decode("utf-16" if wide else "utf-8", "replace")


def without_comments(text: str, file: str) -> str:
    """Return text with plain line ends, and blanks in place of its comments."""
    if "\0" in text:
        raise ValueError(f"Kernel: {file} holds a NUL character; save it as UTF-8")
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT_OR_LITERAL.sub(_drop_comment, text)
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise ValueError(f"Kernel: {file} holds a lone surrogate, which is not a character")
    text = re.sub(r"\\[ \t]+\n", "\\\\\n", text)  # compilers disagree on spaces after a backslash
    if _BREAK in text:  # a comment over several lines does not end a directive
        text = _DIRECTIVE.sub(lambda match: match[1] + match[2].replace(_BREAK, "\\\n"), text)
    return text.replace(_BREAK, "\n")


def _drop_comment(match: re.Match[str]) -> str:
    found = match[0]
    if found[0] != "/" or (found[1] == "*" and not found[2:].endswith("*/")):
        return found  # a literal, or an unclosed comment that the compiler should complain of
    return blank(found).replace("\n", _BREAK)
