"""NVRTC and hiprtc, through the one binding that CuPy has for both."""

import re
from collections.abc import Callable, Sequence

import cupy  # noqa: F401  (it loads the vendor's libraries for its bindings)
from cupy_backends.cuda.libs import nvrtc

from gpuhal.hal import Binary, CompileError, Compiler

# NVRTC 12.8 and 12.9 say this of any source below sm_75, and have no option against it.
_OLD_ARCHITECTURE = re.compile(r"^nvrtc: warning: Architectures prior to .*\n?", re.MULTILINE)


def _log(program: int) -> str:
    return _OLD_ARCHITECTURE.sub("", nvrtc.getProgramLog(program))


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
            return Binary(self._fetch(program) + b"\0", _log(program))
        except nvrtc.NVRTCError as error:
            raise CompileError(_log(program) or str(error)) from error
        finally:
            nvrtc.destroyProgram(program)
