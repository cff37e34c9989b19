"""NVRTC and hiprtc, through the one binding that CuPy has for both."""

from collections.abc import Callable, Sequence

import cupy  # noqa: F401  (it loads the vendor's libraries for its bindings)
from cupy_backends.cuda.libs import nvrtc

from gpuhal.hal import Binary, CompileError, Compiler


class CupyCompiler:
    """See `gpuhal.hal.TieredCompiler`. Without `cubin` it makes PTX, or on HIP a code object."""

    quick = None

    def __init__(
        self,
        prelude: str,
        version: str,
        options: Sequence[str],
        recipe: Callable[[], Compiler],
        *,
        cubin: bool,
    ) -> None:
        self.recipe = recipe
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
