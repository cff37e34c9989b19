"""Taking nested tuples, lists and dicts apart, and putting them together around other leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Node:
    """The structure of a container. Each child that is a leaf is None."""

    kind: type
    children: dict[Any, Node | None]


def split(value: object, name: str, leaves: list[tuple[str, Any]]) -> Node | None:
    """Return a value's structure, and add each leaf to `leaves` under a name such as `x[0]`."""
    named_tuple = isinstance(value, tuple) and hasattr(value, "_make")
    if not (type(value) in (tuple, list, dict) or named_tuple):
        leaves.append((name, value))
        return None
    given: Any = value
    items = given.items() if isinstance(given, dict) else enumerate(given)
    return Node(type(value), {key: split(item, f"{name}[{key!r}]", leaves) for key, item in items})


def join(node: Node | None, leaves: Iterator[Any]) -> Any:
    """Return a value with the structure that `split` found, and these leaves."""
    if node is None:
        return next(leaves)
    items = [
        next(leaves) if each is None else join(each, leaves) for each in node.children.values()
    ]
    if node.kind is dict:
        return dict(zip(node.children, items, strict=True))
    return sequence_like(node.kind, items)


def sequence_like(kind: type, items: list[Any]) -> Any:
    """Return the items as a list, a tuple or a named tuple, whichever `kind` is."""
    return items if issubclass(kind, list) else getattr(kind, "_make", tuple)(items)


def collect(node: Node, value: Any, name: Callable[[], str], leaves: list[Any]) -> None:
    """Add the leaves of a value that must have this structure. A list may stand for a tuple."""
    if node.kind is dict:
        if not isinstance(value, dict):
            raise TypeError(f"{name()} must be a dict, got {type(value).__name__}")
        if value.keys() != node.children.keys():
            raise ValueError(f"{name()} must have the keys {[*node.children]}, got {[*value]}")
    elif not isinstance(value, list | tuple):
        raise TypeError(f"{name()} must be a list or a tuple, got {type(value).__name__}")
    elif len(value) != len(node.children):
        raise ValueError(f"{name()} must have {len(node.children)} items, got {len(value)}")
    for key, child in node.children.items():
        if child is None:
            leaves.append(value[key])
        else:
            collect(child, value[key], lambda: f"{name()}[{key!r}]", leaves)  # noqa: B023
