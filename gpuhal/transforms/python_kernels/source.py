"""The source of a kernel or a helper, and the names that it takes from outside itself."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType
from weakref import WeakKeyDictionary

from gpuhal.hal import CompileError

Path = tuple[str, ...]
"""A name and the attributes that follow it, as in `math.pi`."""


class Source:
    """A function's definition, whose nodes have the line numbers of its file."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        indented = text[:1].isspace()  # dedenting would change the strings in it
        module = ast.parse("if True:\n" * indented + text)
        ast.increment_lineno(module, first_line - 1 - indented)
        self.tree = next(each for each in ast.walk(module) if isinstance(each, ast.FunctionDef))
        self.name = self.tree.name
        parameters = (each for each in ast.walk(self.tree.args) if isinstance(each, ast.arg))
        self.locals = {each.arg for each in parameters} | assigned_in(*self.tree.body)
        paths = (path for statement in self.tree.body for path in _paths(statement))
        self.paths = tuple(dict.fromkeys(each for each in paths if each[0] not in self.locals))

    @cached_property
    def code(self) -> CodeType:
        """The function's code without its decorators and defaults. What it captures is global."""
        tree = Source(self.text, self.file, self.first_line).tree
        tree.decorator_list, tree.returns, tree.args.defaults = [], None, []
        tree.args.kw_defaults = [None] * len(tree.args.kwonlyargs)
        module = compile(ast.Module([tree], []), self.file, "exec")
        codes = (each for each in module.co_consts if isinstance(each, CodeType))
        code = next(each for each in codes if each.co_name == self.name)
        _sources.setdefault(code, {})[self.file] = self
        return code


@dataclass(frozen=True)
class Line:
    """A line of a user's function."""

    source: Source
    number: int

    @property
    def text(self) -> str:
        return self.source.text.split("\n")[self.number - self.source.first_line].strip()

    def describe(self, problem: str) -> str:
        """Return a message about this line."""
        return f"{self.source.name}: {self.source.file}:{self.number}: {problem}\n    {self.text}"


interned = lru_cache(1024)(Source)
"""Returns the one `Source` of a text, so that a function made again is not translated again."""

_sources: WeakKeyDictionary[CodeType, dict[str, Source]] = WeakKeyDictionary()


def source_of(code: CodeType) -> Source:
    """Return a function's source, or raise `CompileError`."""
    by_file = _sources.setdefault(code, {})  # code objects compare equal across files
    if code.co_filename not in by_file:
        by_file[code.co_filename] = _read(code)
    return by_file[code.co_filename]


def _read(code: CodeType) -> Source:
    where = f"{code.co_name}: {code.co_filename}:{code.co_firstlineno}"
    if code.co_name == "<lambda>" or code.co_flags & inspect.CO_COROUTINE:
        raise CompileError(f"{where}: a kernel and its helpers must be written with a plain `def`")
    try:
        lines, first_line = inspect.getsourcelines(code)
        source = interned("".join(lines), code.co_filename, first_line)
    except (OSError, SyntaxError, StopIteration):
        source = None
    if source is None or source.name != code.co_name:
        raise CompileError(
            f"{where}: its source cannot be read, or has changed since it was loaded; define it "
            "in a file or a notebook's cell"
        )
    return source


def path_of(node: ast.AST) -> Path | None:
    """Return the path that an expression is, if it is one."""
    if isinstance(node, ast.Attribute) and (start := path_of(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else None


def _paths(node: ast.AST) -> Iterator[Path]:
    if path := path_of(node):
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths(child)


def assigned_in(*nodes: ast.AST) -> set[str]:
    """Return the variables that some statements set."""
    names = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}
