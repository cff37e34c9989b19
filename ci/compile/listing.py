"""What a vendor's compiler made of a program, and the rules that it must keep."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from gpuhal.hal import CompileError, Target
from gpuhal.kernels.program import ITEMSIZES, Program

# Only the compiler knows which branches are live and how large a pack is, so this makes it tell.
_PACK_PROBE = """
#undef hal_load_pack
#undef hal_store_pack
#undef hal_stream_pack
#define hal_load_pack(pack, p) static_assert(sizeof((pack).at) < 16, "wide load")
#define hal_store_pack(pack, p) static_assert(sizeof((pack).at) < 16, "wide store")
#define hal_stream_pack hal_store_pack
"""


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
    loads: list[str]
    """From global memory. There are none if the compiler sees through `x - x`."""
    wide_loads: list[str]
    wide_stores: list[str]
    sleeps: list[str]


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


def _wide_packs(program: Program, target: Target) -> str:
    """Return text that holds "wide load" or "wide store" if the program moves 16-byte packs."""
    probe = replace(program.signature, body=_PACK_PROBE + program.signature.body)
    source = replace(program, signature=probe).source(target.compiler, target.capabilities)
    try:
        target.compiler.compile(source)
    except CompileError as error:
        return str(error)
    return ""


def _ignores_bytes(program: Program) -> bool:
    """Say whether an op needs only part of each of its widest inputs."""
    if re.match(r"(real|imag|isnan|isinf|isfinite|signbit)_", program.signature.name):
        return True
    pointers = {each.name: each.type for each in program.signature.parameters if each.pointer}
    casts = []
    for name, stored in pointers.items():
        if place := re.fullmatch(r"in(\d+)", name):
            pattern = rf"hal_cast\(\w+, (\w+), value{place[1]}\)"
            read_as = set(re.findall(pattern, program.signature.body)) or {stored}
            if program.signature.name.startswith("copy_"):  # which casts its result instead
                read_as = {pointers["out0"]}
            casts += [(stored, to) for to in read_as]
    widest = max((ITEMSIZES[stored] for stored, _ in casts), default=0)
    return bool(casts) and all(
        (stored[0] == "c" and to[0] not in "cb")  # the imaginary part
        or (stored[0] in "iu" and to[0] in "iu" and ITEMSIZES[to] < widest)  # the high bytes
        for stored, to in casts
        if ITEMSIZES[stored] == widest
    )


def faults(program: Program, target: Target, listing: Listing) -> dict[str, object]:
    """Return each rule that the compiled program breaks, with the evidence."""
    no_loads = listing.loads and not listing.wide_loads and not _ignores_bytes(program)
    no_stores = not listing.wide_stores
    suspect = (no_loads or no_stores) and "_pack" in program.signature.body
    packs = _wide_packs(program, target) if suspect else ""
    found = {
        "warning": listing.warnings,
        "private memory": listing.private_memory[:8],
        "flush to zero": listing.flushing[:8],
        "contraction": listing.fusable[:8],
        "narrow loads": no_loads and "wide load" in packs,
        "narrow stores": no_stores and "wide store" in packs,
    }
    return {rule: evidence for rule, evidence in found.items() if evidence}
