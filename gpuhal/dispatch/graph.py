"""The nodes of pending expressions, and the instructions that they become at a launch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any
from weakref import ref

from gpuhal.runtime.activity import Activity
from gpuhal.runtime.device import Scope
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.view import Form, View

_serial = attrgetter("serial")


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """What one op of an expression does: a row, or in the last place a reduction."""

    name: str
    function: Any
    dtype: DType


operation_of = lru_cache(4096)(Operation)
"""Returns the one `Operation` of these values. They compare by identity, which is quick."""

Read = tuple[Any, int, Form]
"""A view as an expression holds it: its allocation or a lease of that, its offset and its form."""

Instruction = tuple[Any, ...]
"""An operation and its operands: `k` for the k-th instruction, and `~k` for the k-th input."""


class Node:
    """An op on other nodes, on reads and on NumPy scalars. Once stored, it stands for a read."""

    __slots__ = (
        "activity",
        "allocated",
        "launches",
        "nbytes",
        "oldest",
        "operands",
        "operation",
        "ops",
        "owner",
        "queue",
        "scope",
        "serial",
        "stored",
        "used",
        "view",
    )

    operation: Operation
    operands: Sequence[Any]
    nbytes: int
    stored: Read | None
    used: bool
    """Whether it is an operand of another node."""
    view: ref[View] | None
    """The array whose value this is."""
    serial: int
    """It rises with each call, so it gives the program's order."""
    oldest: int
    """The least serial in its expression."""
    ops: int
    """At least as many ops as its expression has."""
    launches: int
    """How often it has been computed without being stored."""
    allocated: tuple[int, int]
    """What `PendingWork.allocated` was at the call."""
    owner: Any
    """Its `gpuhal.dispatch.pending.PendingWork`."""
    queue: Queue
    scope: Scope
    activity: Activity


def view_of(read: Read) -> View:
    """Return the view that is read."""
    holder, offset, form = read
    return form.over(holder, offset)


def expression_of(roots: list[Node]) -> list[Node]:
    """Return the nodes that some roots need computed, with those, in the program's order."""
    found = {*roots}
    for node in roots:
        for operand in node.operands:
            if type(operand) is Node and operand.stored is None and operand not in found:
                found.add(operand)
                roots.append(operand)
    return sorted(found, key=_serial)


def instructions_of(nodes: list[Node]) -> tuple[tuple[Instruction, ...], list[Any]]:
    """Return the instructions and the inputs. A read is an input once, and a scalar each time."""
    places: dict[object, int] = {}
    inputs: list[Any] = []
    instructions: list[Instruction] = []
    done, unused = 0, ~0
    for node in nodes:
        instruction: Instruction = (node.operation,)
        for operand in node.operands:
            if type(operand) is Node:
                if operand.stored is None:
                    instruction += (places[operand],)
                    continue
                operand = operand.stored
            place = places.setdefault(operand, unused) if type(operand) is tuple else unused
            if place == unused:
                inputs.append(operand)
                unused -= 1
            instruction += (place,)
        places[node] = done
        instructions.append(instruction)
        done += 1
    return tuple(instructions), inputs
