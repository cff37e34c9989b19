"""NVRTC and hiprtc, through the one binding that CuPy has for both."""

from collections.abc import Sequence

from cupy_backends.cuda.libs import nvrtc

from gpuhal.hal import Binary, CompileError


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
            return Binary(self._fetch(program) + b"\0", nvrtc.getProgramLog(program))
        except nvrtc.NVRTCError as error:
            raise CompileError(nvrtc.getProgramLog(program) or str(error)) from error
        finally:
            nvrtc.destroyProgram(program)
