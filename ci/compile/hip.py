"""Reading what hiprtc makes: the machine code, and the descriptor that sets its float modes."""

import re
import shutil
import struct
from functools import cache
from pathlib import Path

from ci.compile.listing import Listing, lines, read_with
from gpuhal.hal import Compiler, PlatformUnavailableError
from gpuhal.platforms.hip.standalone import find_library

ARCHITECTURES = ("gfx942", "gfx1100", "gfx90a")
IN_CI = ARCHITECTURES[:2]  # wave 64 and wave 32
FLUSH_OPTIONS = {"-fno-gpu-flush-denormals-to-zero": "-fgpu-flush-denormals-to-zero"}
CONTRACT_OPTIONS = {"-ffp-contract=off": "-ffp-contract=fast"}


@cache
def _objdump() -> str:
    root = Path(find_library()).parent.parent
    for folder in root / "llvm" / "bin", root / "bin", None:
        if found := shutil.which("llvm-objdump", path=folder):
            return found
    raise PlatformUnavailableError(
        f"llvm-objdump is neither in {root} nor on PATH. Install LLVM 19 or later "
        "(conda-forge: llvm-tools), or unset ROCM_PATH and let ci/hip-compile get both."
    )


def _descriptor(image: bytes, text: str) -> tuple[int, int, int]:
    """Return the bytes of private memory, and the two words of settings, that a launch is given.

    llvm-objdump refuses to decode the descriptors that this compiler makes for RDNA.
    """
    address, name = re.findall(r"^(\w{16}) .* (\w+)\.kd$", text, re.MULTILINE)[0]
    start = int(address, 16)  # it lies in the first segment, where addresses are file offsets
    private, entry, modes, properties = struct.unpack_from("<4xI8xq24xI4xH", image, start)
    assert f"{start + entry:016x} <{name}>:" in text, "the descriptor does not lead to the kernel"
    return private, modes, properties


def examine(compiler: Compiler, source: str) -> Listing:
    """Compile with the product's own compiler, and read the result."""
    binary = compiler.compile(source)
    text = read_with([_objdump(), "--syms", "--disassemble"], binary.image)
    assert "s_endpgm" in text, "the disassembly has no code"
    private, modes, properties = _descriptor(binary.image, text)
    # Spills to other registers take no memory. They show only in the metadata, a MessagePack map.
    spills = dict(re.findall(rb"\.([sv]gpr_spill_count)(.)", binary.image, re.DOTALL))
    assert len(spills) == 2, "the metadata has no spill counts"
    overflows = {name.decode(): count[0] for name, count in spills.items()}
    overflows |= {"private bytes": private, "dynamic stack": properties >> 11 & 1}
    subnormals = {"float32": modes >> 16 & 3, "float16 and float64": modes >> 18 & 3}
    return Listing(
        warnings=binary.log.strip(),
        private_memory=[f"{name}: {count}" for name, count in overflows.items() if count],
        flushing=[f"{name}: mode {mode}" for name, mode in subnormals.items() if mode != 3],
        fusable=[],  # no stage follows
        fused=lines(r"\bv_(pk_|dual_)?(fma|mad_f|mac_f|mad_mix)", text),
        loads=lines(r"\b(global|flat|buffer)_load_", text),
        wide_loads=lines(r"\bglobal_load_(dwordx4|b128)\b", text),
        wide_stores=lines(r"\bglobal_store_(dwordx4|b128)\b", text),
        sleeps=lines(r"\bs_sleep\b", text),
    )
