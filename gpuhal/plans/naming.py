"""Naming the op that is running as its caller knows it, and showing names safely."""

import sys
from types import FrameType

from gpuhal.registry import Op

_SPECIAL = {"__getitem__": "getitem", "__setitem__": "setitem"}
_BELOW_THE_OPS = ("gpuhal.runtime.", "gpuhal.kernel.", "gpuhal.plans.")


def running_op(default: str) -> str:
    """Return the name of the outermost of gpuhal's functions since the user's own code.

    It is read off the stack, so that ops pay nothing for it while nobody is watching.
    """
    frame: FrameType | None = sys._getframe(1)
    ours = []
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(
        ("gpuhal.", "contextlib")
    ):
        if module != "contextlib":
            ours.append((frame, module))
        frame = frame.f_back
    return next(filter(None, (_name(*each) for each in reversed(ours))), default)


def _name(frame: FrameType, module: str) -> str | None:
    code = frame.f_code
    if "<locals>" in code.co_qualname:  # a wrapper or a factory's product, named by what it holds
        values = frame.f_locals
        for value in map(values.get, (*code.co_freevars, *code.co_varnames)):
            if isinstance(value, Op):
                return value.name
        name = getattr(values.get("function"), "__name__", "_")
        return None if name.startswith(("_", "<")) else name
    if code.co_qualname == "Kernel.__call__":
        return str(frame.f_locals["self"].name)
    if code.co_name.startswith(("_", "<")):
        return _SPECIAL.get(code.co_name)
    if module.startswith(_BELOW_THE_OPS):
        return (
            code.co_qualname
            if code.co_qualname.startswith(("Device.", "Stream.", "Event."))
            else None
        )
    return code.co_name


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
