"""NVRTC and hiprtc, through the one binding that CuPy has for both."""

from collections.abc import Sequence

from cupy_backends.cuda.libs import nvrtc

from gpuhal.hal import Binary, CompileError


def _log(program: int) -> str:
    try:
        return str(nvrtc.getProgramLog(program))
    except UnicodeDecodeError as error:  # a compiler quotes bytes, and CuPy decodes them strictly
        return error.object.decode(errors="replace")


class CupyCompiler:
    """See `gpuhal.hal.Compiler`. With `cubin` false it makes PTX, or on HIP a code object."""

    def __init__(self, prelude: str, version: str, options: Sequence[str], *, cubin: bool) -> None:
        self.prelude = prelude
        self.identity = " ".join([version, *options])
        self._options = list(options)
        self._fetch = nvrtc.getCUBIN if cubin else nvrtc.getPTX

    def compile(self, source: str) -> Binary:
        program = nvrtc.createProgram(source, "kernel.cu", [], [])
        try:
            nvrtc.compileProgram(program, self._options)
            # CuPy takes the last byte for a terminator and drops it, even from an ELF file.
            return Binary(self._fetch(program) + b"\0", _log(program))
        except nvrtc.NVRTCError as error:
            raise CompileError(_log(program) or str(error)) from error
        finally:
            nvrtc.destroyProgram(program)
