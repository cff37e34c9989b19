"""What a vendor's compiler made of a program, and the rules that it must keep."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ci import record
from gpuhal.kernel.program import Program


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Facts read from compiled code. Each list holds the lines that show the fact."""

    warnings: str
    private_memory: list[str]
    """Spilled registers, and arrays that did not stay in registers."""
    flushing: list[str]
    fusable: list[str]
    """Multiplications and additions that the last stage of the compiler is free to fuse."""
    fused: list[str]
    wide_loads: list[str]
    wide_stores: list[str]


def lines(pattern: str, text: str) -> list[str]:
    """Return the lines that hold a match."""
    search = re.compile(pattern).search
    return [" ".join(line.split()) for line in text.splitlines() if search(line)]


def read_with(command: list[str | PathLike[str]], image: bytes) -> str:
    """Return what a tool prints about a binary."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image")
        path.write_bytes(image)
        tool = subprocess.run([*command, path], capture_output=True, text=True, check=False)
    assert tool.returncode == 0, f"{command[0]} failed: {tool.stderr}"
    return tool.stdout


def _drops_bytes(stored: str, to: str) -> bool:
    """A compiler need not load what a cast ignores: imaginary parts, and integers' high bytes."""
    if stored[0] == "c":
        return to[0] not in "cb"
    return stored[0] in "iu" and to[0] in "iu" and record.WIDTHS[to] < record.WIDTHS[stored]


def streams(program: Program) -> tuple[bool, bool]:
    """Say whether the source loads, and whether it stores, packs of 16 bytes or more."""
    defines = program.defines

    def wide(type_name: str, count: str) -> bool:
        width = record.WIDTHS.get(defines.get(type_name, type_name), 0)
        count = defines.get(count, count)
        return count.isdigit() and width * int(count) >= 16

    if record.is_elementwise(program):
        read, written = (
            re.findall(r"X\(\w+, \d+, (\w+), (\w+)", defines[role])
            for role in ("EW_READ(X)", "EW_WRITTEN(X)")
        )
        return (
            any(wide(stored, "EW_PACK") and not _drops_bytes(stored, to) for stored, to in read),
            any(wide(stored, "EW_PACK") for stored, _ in written),
        )
    body = program.signature.body
    declared = re.findall(r"HAL_PACK\((\w+), *(\w+)\) *(\w+)", body)
    packs = {name for type_name, count, name in declared if wide(type_name, count)}
    loaded = re.findall(r"hal_load_pack\((\w+)", body)
    stored = re.findall(r"hal_(?:store|stream)_pack\((\w+)", body)
    return not packs.isdisjoint(loaded), not packs.isdisjoint(stored)


def faults(program: Program, listing: Listing) -> dict[str, object]:
    """Return each rule that the compiled program breaks, with the evidence."""
    loads, stores = streams(program)
    found = {
        "warning": listing.warnings,
        "private memory": listing.private_memory[:8],
        "flush to zero": listing.flushing[:8],
        "contraction": listing.fusable[:8],
        "narrow loads": loads and not listing.wide_loads,
        "narrow stores": stores and not listing.wide_stores,
    }
    return {rule: evidence for rule, evidence in found.items() if evidence}
