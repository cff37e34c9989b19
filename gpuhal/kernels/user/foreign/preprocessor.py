"""Running the C preprocessor, pcpp, on a source in OpenCL C or CUDA C.

It runs here and not in the vendor's compiler, because a kernel's signature and its vector literals
may come from macros, and because every platform must take the same branch of each `#if`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, NoReturn

import pcpp

from gpuhal.kernels import source
from gpuhal.kernels.user import names

_MOST_EXPANDED_TOKENS = 1 << 21
# What a toolkit or a C library would provide. The built-ins need no header, and host code goes.
_TOOLKIT_HEADER = re.compile(
    r"(cuda|cu(blas|rand|fft|sparse|solver|dnn|Complex)|device_|vector_|math_|driver_|sm_\d"
    r"|cooperative_groups|(sys|cub|cupy|thrust|CL|OpenCL|GL)/).*"
    r"|c?(assert|complex|ctype|errno|fcntl|float|inttypes|limits|malloc|math|memory|omp|pthread"
    r"|signal|std(arg|bool|def|int|io|lib)|strings?|time|unistd)(\.h)?|[a-z_]+"
)
_UNROLL = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+(unroll(?:[ \t]+\d+)?)[ \t]*$", re.MULTILINE)
_NUMBER = re.compile(r"\.?\d(?:[eEpP][+-]|[\w.])*")
_LIMIT = re.compile(r"\(?(-?\d+)u?( - 1)?\)?")
_JOINS = re.compile(r"\w\w|\+\+|--|&&|\|\||<<|>>|->|/[/*]|[-+*/%&|^<>=!]=")


def preprocess(
    text: str, path: Path | None, defines: Mapping[str, str], folders: Sequence[Path]
) -> str:
    """Return source with no macros and no directives but `#line`. `path` is its file, if any."""
    preprocessor = _Preprocessor(folders, has_folder=path is not None)
    for name, value in defines.items():
        preprocessor.define(f"{name} {value}")
    name = path.name if path else "kernel"
    preprocessor.parse(preprocessor.prepared(text, name), str(path.absolute() if path else name))
    if path is None:
        preprocessor.temp_path.clear()  # or it would look in the current directory
    try:
        return "".join(_written(iter(preprocessor.token, None)))
    except RecursionError:
        raise ValueError(f"Kernel: {name}: its macros nest too deeply") from None


def _written(tokens: Iterable[Any]) -> Iterator[str]:
    """Yield text in which each token is on its author's line."""
    file, line, last, blanks = None, 0, "", ""
    for token in tokens:
        if not token.value.strip():
            blanks = "" if "\n" in token.value else blanks + token.value
            last = " "
            continue
        if token.source != file or not line <= token.lineno < line + 8:
            yield "\n" + source.line_directive(token.lineno, Path(token.source).name)
        elif token.lineno > line:
            yield "\n" * (token.lineno - line)
        elif not blanks and (last == " " or _JOINS.fullmatch(last[-1:] + token.value[0])):
            blanks = " "  # as in `a-NEGATIVE`, which must not become a decrement
        yield blanks + token.value
        file, line, last, blanks = token.source, token.lineno, token.value, ""


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """Makes pcpp raise where it would print, keep to our limits, and read numbers as C does."""

    def __init__(self, folders: Sequence[Path], *, has_folder: bool) -> None:
        self._characters = self._includes = self._expanded = 0
        self._has_folders = has_folder or bool(folders)
        super().__init__()
        self.rewrite_paths: list[object] = []
        self.path = [str(each.absolute()) for each in folders]
        self.auto_pragma_once_enabled = False  # its guess at include guards can drop a header

    def prepared(self, text: str, file: str) -> str:
        self._characters += len(text)
        source.require_room(self._characters, file)
        text = source.without_comments(text, file).replace("\f", " ")
        return _UNROLL.sub(r'_Pragma("\1")', text) + "\n"

    def tokenize(self, text: str) -> list[Any]:
        return self._with_whole_tokens(super().tokenize(text))

    def group_lines(self, text: str, file: str) -> Iterator[list[Any]]:
        return map(self._with_whole_tokens, super().group_lines(text, file))

    def _with_whole_tokens(self, tokens: list[Any]) -> list[Any]:
        """Join what pcpp splits: `^=`, and `1.0f`, whose suffix a macro `f` would replace."""
        joined: list[Any] = []
        for token in tokens:
            both = joined[-1].value + token.value if joined and token.value else ""
            if both == "^=" or _NUMBER.fullmatch(both):
                joined[-1].value += token.value
            else:
                joined.append(token)
        return joined

    def expand_macros(self, tokens: list[Any], expanding_from: Sequence[str] = ()) -> Any:
        expanded = super().expand_macros(tokens, list(expanding_from))
        self._expanded += len(expanded)
        if self._expanded > _MOST_EXPANDED_TOKENS:
            raise ValueError(f"Kernel: macros take the source above {_MOST_EXPANDED_TOKENS} tokens")
        return expanded

    def on_unknown_macro_in_expr(self, name: str) -> int:
        """Any other word is 0 in an `#if`, but a compiler knows `true` and the integers' limits."""
        limit = _LIMIT.fullmatch(names.CONSTANTS.get(name, ""))
        return int(limit[1]) - bool(limit[2]) if limit else int(name == "true")

    def on_error(self, file: str, line: int, message: str) -> NoReturn:
        raise ValueError(f"Kernel: {Path(file or 'defines').name}:{line}: {message}")

    def _fail(self, message: str) -> NoReturn:
        self.on_error(self.lastdirective.source, self.lastdirective.lineno, message)

    def on_file_open(self, is_system_include: bool, name: str) -> StringIO:
        path = Path(name)
        if not (self.path if is_system_include else self._has_folders):
            raise FileNotFoundError(name)
        text = source.decoded(path)
        self._includes += 1
        if self._includes > source.MAX_INCLUDES or self.include_depth > source.MAX_INCLUDE_DEPTH:
            self._fail(
                f"includes are above the limit of {source.MAX_INCLUDES}, nested "
                f"{source.MAX_INCLUDE_DEPTH} deep"
            )
        return StringIO(self.prepared(text, path.name))

    def on_include_not_found(self, is_malformed: bool, _: bool, folder: str, name: str) -> NoReturn:
        if is_malformed or not _TOOLKIT_HEADER.fullmatch(name):
            self._fail(f"cannot find the header {name[:200]}; give its folder in include_dirs=")
        raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: object) -> bool:
        words = "".join(token.value for token in tokens).strip()
        if directive.value == "pragma" and words.startswith("pack"):
            self._fail("not every compiler knows #pragma pack; write __attribute__((packed))")
        if directive.value not in ("pragma", "warning", "line", "\n"):
            self._fail(f"#{directive.value} {words}")
        return True  # the other pragmas turn on extensions, or give hints
