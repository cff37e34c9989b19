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


@cache
def _nvdisasm() -> str:
    in_wheels = (path for entry in sys.path for path in Path(entry).glob("nvidia/*/bin/nvdisasm"))
    if found := next(in_wheels, None) or shutil.which("nvdisasm"):
        return str(found)
    raise PlatformUnavailableError("nvdisasm is missing. Run `pip install nvidia-cuda-nvdisasm`.")


def examine(compiler: Compiler, source: str) -> Listing:
    """Compile with the product's own compiler, and read the result."""
    from cupy_backends.cuda.libs import nvrtc

    destroy, kept = nvrtc.destroyProgram, []

    def keep_ptx(program: Any) -> None:
        kept.append(nvrtc.getPTX(program).decode())
        destroy(program)

    with mock.patch.object(nvrtc, "destroyProgram", keep_ptx):
        binary = compiler.compile(source)
    (ptx,) = kept
    code = read_with([_nvdisasm(), "--print-code", "--no-dataflow"], binary.image)
    assert lines(r"\bEXIT\b", code), "the disassembly has no code"
    # Exact division is built of flushing and fused machine instructions, so those prove nothing.
    # Nor do the first guesses in libdevice's functions and the prelude's, on scaled operands.
    guess = r"(?!(rcp|rsqrt)\.approx\.ftz\.f64|(ex2|lg2|rcp|rsqrt)\.approx\.ftz\.f32)"
    flushing = lines(rf"\s{guess}[\w.]+\.ftz\b", ptx)
    # PTX's float32 atomic add always flushes. The dialect keeps addends below 2^-100 away from it.
    if not lines(r"\bsetp\.\w+\.f32\b.*\b0f0D800000\b", ptx):
        flushing += lines(r"\b(atom|red)(\.\w+)*\.add\.f32\b", ptx)
    # libdevice's float64 sine reduces a huge angle in an array, on a path that others never take.
    huge_angles = "__internal_trig_reduction_slowpathd" in ptx
    return Listing(
        warnings=binary.log.strip(),
        private_memory=[] if huge_angles else lines(r"\b(LDL|STL)\b", code),
        flushing=flushing,
        fusable=lines(r"\s(add|sub|mul)(\.ftz)?\.f(32|64)\b", ptx),  # those with no rounding mode
        fused=lines(r"\b[FD]FMA\b", code),
        loads=lines(r"\bLDG\b", code),
        wide_loads=lines(r"\bLDG(\.\w+)*\.(128|256)\b", code),
        wide_stores=lines(r"\bSTG(\.\w+)*\.(128|256)\b", code),
        sleeps=lines(r"\bNANOSLEEP\b", code),
    )
