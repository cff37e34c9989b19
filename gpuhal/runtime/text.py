"""Showing names and tables to people."""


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
