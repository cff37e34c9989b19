"""Reading what NVRTC makes: the PTX for float semantics, and the machine code for the rest."""

import shutil
import sys
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

from ci.compile.listing import Listing, lines, read_with
from gpuhal.hal import Compiler, PlatformUnavailableError

ARCHITECTURES = ("sm_90", "sm_75", "sm_100")
IN_CI = ARCHITECTURES[:1]
FLUSH_OPTIONS = {"--ftz=false": "--ftz=true"}
CONTRACT_OPTIONS = {"--fmad=false": "--fmad=true"}

_IN_MACHINE_CODE = {
    "private_memory": r"\b(LDL|STL)\b",
    "fused": r"\b[FD]FMA\b",
    "loads": r"\bLDG\b",
    "wide_loads": r"\bLDG(\.\w+)*\.(128|256)\b",
    "wide_stores": r"\bSTG(\.\w+)*\.(128|256)\b",
    "sleeps": r"\bNANOSLEEP\b",
}
_WIDE = r"\.global(\.\w+)*\.(v4\.\w32|v2\.\w64)\b"
_IN_PTX = {
    "private_memory": r"\b(ld|st)\.local\b",
    "fused": r"\bfma\.",
    "loads": r"\bld\.global\b",
    "wide_loads": rf"\bld{_WIDE}",
    "wide_stores": rf"\bst{_WIDE}",
    "sleeps": r"\bnanosleep\b",
}


@cache
def _nvdisasm() -> str:
    in_wheels = (path for entry in sys.path for path in Path(entry).glob("nvidia/*/bin/nvdisasm"))
    if found := next(in_wheels, None) or shutil.which("nvdisasm"):
        return str(found)
    raise PlatformUnavailableError("nvdisasm is missing. Run `pip install nvidia-cuda-nvdisasm`.")


def examine(compiler: Compiler, source: str, *, disassemble: bool = True) -> Listing:
    """Compile with the product's own compiler, and read the result.

    nvdisasm takes three times as long as the compiler. Without it, the PTX shows all but spills.
    """
    from cupy_backends.cuda.libs import nvrtc

    destroy, kept = nvrtc.destroyProgram, []

    def keep_ptx(program: Any) -> None:
        kept.append(nvrtc.getPTX(program).decode())
        destroy(program)

    with mock.patch.object(nvrtc, "destroyProgram", keep_ptx):
        binary = compiler.compile(source)
    (ptx,) = kept
    code, patterns = ptx, _IN_PTX
    if disassemble:
        code = read_with([_nvdisasm(), "--print-code", "--no-dataflow"], binary.image)
        patterns = _IN_MACHINE_CODE
        assert lines(r"\bEXIT\b", code), "the disassembly has no code"
    facts = {name: lines(pattern, code) for name, pattern in patterns.items()}
    # Exact division is built of flushing and fused machine instructions, so those prove nothing.
    # Nor do the first guesses in libdevice's functions and the prelude's, on scaled operands.
    guess = r"(?!(rcp|rsqrt)\.approx\.ftz\.f64|(div|ex2|lg2|rcp|rsqrt)\.approx\.ftz\.f32)"
    flushing = lines(rf"\s{guess}[\w.]+\.ftz\b", ptx)
    # PTX's float32 atomic add always flushes. The dialect keeps addends below 2^-100 away from it.
    if not lines(r"\bsetp\.\w+\.f32\b.*\b0f0D800000\b", ptx):
        larger_constant = r"0f[1-79A-F][0-9A-F]{7};"  # for which the compiler has dropped that test
        flushing += lines(rf"\b(atom|red)(\.\w+)*\.add\.f32\b(?!.*{larger_constant})", ptx)
    # libdevice's float64 sine reduces a huge angle in an array, on a path that others never take.
    if "__internal_trig_reduction_slowpathd" in ptx:
        facts["private_memory"] = []
    fusable = lines(r"\s(add|sub|mul)(\.ftz)?\.f(32|64)\b", ptx)  # those with no rounding mode
    return Listing(warnings=binary.log.strip(), flushing=flushing, fusable=fusable, **facts)
