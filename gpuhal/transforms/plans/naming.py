"""Naming the op that is running as its caller knows it, and showing names safely."""

import re
import sys
from types import FrameType

from gpuhal.dispatch import registry

_SUBSCRIPTS = {"__getitem__": "getitem", "__setitem__": "setitem"}
_OWN_METHODS = {"Array", "Generator", "TensorArray", "TensorList"}  # "append" says enough
_QUALIFIED_METHODS = {"Device", "Event", "Stream"}
_NOT_OPS = {"into", "plan", "profile"}
_ENGINES_SUFFIX = re.compile(r"_(contiguous|rows|strided)$")


def running_op(kernel: str) -> str:
    """Return the outermost public name among gpuhal's calls since the user's own, else `kernel`.

    It is read off the stack, so that ops pay nothing for it while nobody is watching.
    """
    frame: FrameType | None = sys._getframe(1)
    ours = []
    while frame and frame.f_globals.get("__name__", "").startswith(("gpuhal.", "contextlib")):
        ours.append(frame)
        frame = frame.f_back
    return next(filter(None, map(_name, reversed(ours))), _ENGINES_SUFFIX.sub("", kernel))


def _is_public(name: object) -> bool:
    if not isinstance(name, str) or name in _NOT_OPS:
        return False
    return name in registry.FUNCTIONS or name in sys.modules["gpuhal.ops"].__all__


def _name(frame: FrameType) -> str | None:
    name = frame.f_code.co_name
    if name == frame.f_code.co_qualname and _is_public(name):
        return name
    values = frame.f_locals
    if frame.f_code.co_qualname.startswith("fuse.<locals>."):
        return f"fused {name_of(values.get('fn'))}"
    owner = values.get("self")
    kind = values["cls"].__name__ if "cls" in values else type(owner).__name__
    if kind == "Kernel":
        return str(values["self"].name)
    if name in _SUBSCRIPTS and kind in _OWN_METHODS:
        return _SUBSCRIPTS[name]
    if not name.startswith("_") and "<locals>" not in frame.f_code.co_qualname:
        if kind in _OWN_METHODS:
            return name
        if kind in _QUALIFIED_METHODS:
            return f"{kind}.{name}"
    # A wrapper, or what a factory made, goes by what it holds.
    if isinstance(op := values.get("op"), registry.Op):
        return op.name
    held = getattr(values.get("function"), "__name__", None), values.get("name")
    return next(filter(_is_public, held), None)


def name_of(function: object) -> str:
    """Return what to call a user's function."""
    name = getattr(function, "__name__", None)
    return name if isinstance(name, str) else type(function).__name__


def printable(name: str) -> str:
    """Escape what a terminal would act on, such as line breaks and escape sequences."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def columns(rows: list[list[str]], right: range = range(0)) -> str:
    """Lay out rows of text, with the columns in `right` aligned to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        (
            cell.rjust(widths[k]) if k in right else cell.ljust(widths[k])
            for k, cell in enumerate(row)
        )
        for row in cells
    )
    return "\n".join("  ".join(line).rstrip() for line in lines)
