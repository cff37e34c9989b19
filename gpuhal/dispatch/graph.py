"""The nodes of pending expressions, and the instructions that they become at a launch."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import ref

from gpuhal.runtime.activity import Activity
from gpuhal.runtime.device import Scope
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.view import View

_serial = attrgetter("serial")


class Operation(NamedTuple):
    """What one op of an expression does: a row, or in the last place a reduction."""

    name: str
    function: Any
    dtype: DType


Instruction = tuple[Any, ...]
"""An operation and its operands: `k` for the k-th instruction, and `~k` for the k-th input."""


class Node:
    """An op on other nodes, on views and on NumPy scalars. Once stored, it stands for a view."""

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
    stored: View | None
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


def expression_of(roots: list[Node]) -> list[Node]:
    """Return the nodes that some roots need computed, with those, in the program's order."""
    found = dict.fromkeys(roots)
    while roots:
        for operand in roots.pop().operands:
            if type(operand) is Node and operand.stored is None and operand not in found:
                found[operand] = None
                roots.append(operand)
    return sorted(found, key=_serial)


def instructions_of(nodes: list[Node]) -> tuple[tuple[Instruction, ...], list[Any]]:
    """Return the instructions and the inputs. A view is an input once, and a scalar each time."""
    places: dict[object, int] = {}
    inputs: list[Any] = []
    instructions: list[Instruction] = []
    for node in nodes:
        instruction: list[Any] = [node.operation]
        for operand in node.operands:
            if type(operand) is Node:
                if operand.stored is None:
                    instruction.append(places[operand])
                    continue
                operand = operand.stored
            place = ~len(inputs)
            if type(operand) is View:  # a plan's arguments may share a block, but no allocation
                place = places.setdefault((operand.allocation, operand.offset, operand.form), place)
            if place == ~len(inputs):
                inputs.append(operand)
            instruction.append(place)
        places[node] = len(instructions)
        instructions.append(tuple(instruction))
    return tuple(instructions), inputs
