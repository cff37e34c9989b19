"""Building programs with an OpenCL device's own compiler."""

import hashlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyopencl as cl

from gpuhal.hal import Binary, Capabilities, CompileError
from gpuhal.platforms.hidden_options import hidden_options
from gpuhal.platforms.opencl import declarations, folders, pocl
from gpuhal.platforms.opencl.errors import translated
from gpuhal.platforms.opencl.trial import all_devices, identify, is_oclgrind, is_pocl, is_rusticl

_STATUS = cl.status_code
_NOT_THE_SOURCE = (_STATUS.OUT_OF_HOST_MEMORY, _STATUS.OUT_OF_RESOURCES, _STATUS.INVALID_BINARY)
_MOST_KEPT_PROGRAMS = 16
_NO_BINARY = b"no binary: "

_unreleased: list[Any] = []


class OpenCLCompiler:
    """See `gpuhal.hal.Compiler` and, for PoCL on a CPU, `gpuhal.hal.TieredCompiler`."""

    def __init__(
        self,
        context: cl.Context,
        device: cl.Device,
        capabilities: Capabilities,
        *,
        is_quick: bool = False,
    ) -> None:
        self._context = context
        self._device = device
        self._recent: deque[tuple[bytes, Any]] = deque(maxlen=_MOST_KEPT_PROGRAMS)
        self._on_pocl = is_pocl(device) and capabilities.kind == "cpu"
        self._skips_header = self._on_pocl and capabilities.float64
        self._options = ["-cl-std=CL1.2"]
        if capabilities.exact_division:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if is_rusticl(device):
            # Mesa 25 loses copies of a struct into a private array, unless it has volatile members.
            self._options.append("-DHAL_MEMBER=volatile")
        self.quick = self.recipe = None
        if is_quick:
            self._options += ["-cl-opt-disable", "-DHAL_QUICK=1"]
        elif self._on_pocl:  # a worker would need memory of its own on a GPU
            self.quick = OpenCLCompiler(context, device, capabilities, is_quick=True)
            self.recipe = partial(_in_worker, identify(device), capabilities)
        self.prelude = Path(__file__).with_name("prelude.h").read_text("utf-8")
        versions = device.platform.version, device.name, device.version, device.driver_version
        self.identity = " ".join([*versions, *self._options, *hidden_options("opencl")])

    @translated
    def compile(self, source: str) -> Binary:
        program = self._from_source(source)
        if self._on_pocl:
            pocl.generate_code(program)
        log = program.get_build_info(self._device, cl.program_build_info.LOG)
        images = program.get_info(cl.program_info.BINARIES)
        # An adopted context's other devices are listed with no image, or not at all. A driver may
        # also give none for this one, and then a digest names the program within this process.
        image = next((bytes(each) for each in images if len(each)), None)
        image = image or _NO_BINARY + hashlib.sha256(source.encode()).digest()
        if not self._on_pocl:
            self._recent.append((image, program))
        return Binary(image, log.strip())

    def load(self, image: bytes) -> Any:
        """Return the built program in a binary that `compile` made.

        Some drivers refuse their own binaries. The caller then compiles again, and this returns
        the program that was built from the source.
        """
        for made, program in self._recent.copy():  # other threads may be compiling
            if made == image:
                return program
        if image.startswith(_NO_BINARY):
            raise CompileError("the driver gave no binary of it")
        if self._on_pocl:
            image = pocl.compiled_for_good(image)
        return self._build(self._options, [self._device], [image])

    def _from_source(self, source: str) -> Any:
        # Drivers built on Clang count their warnings on the user's stderr, without showing them.
        options = [*self._options, "-w"]
        if self._skips_header and (declared := declarations.for_source(source)):
            with suppress(CompileError):  # the ordinary build has the last word
                return self._build([*options, declarations.SKIP_HEADER], declared + source)
        return self._build(options, source)

    def _build(self, options: Sequence[str], *contents: str | Sequence[object]) -> Any:
        # `cl.Program` would add its own cache, warnings, and options from PYOPENCL_BUILD_OPTIONS,
        # which could turn on fast math behind our cache's back.
        bare: Any = cl._cl._Program
        program = bare(self._context, *contents)
        try:
            program._build(" ".join(options).encode(), [self._device])
        except cl.Error as error:
            if error.code in _NOT_THE_SOURCE:
                raise
            log = program.get_build_info(self._device, cl.program_build_info.LOG)
            raise CompileError(log.strip() or str(error)) from error
        if is_oclgrind(self._device):  # its constants are buffers; see `OclgrindDriver`
            _unreleased.append(program)
        return program


def _in_worker(name: str, capabilities: Capabilities) -> OpenCLCompiler:
    folders.use_temporary()  # two processes must not build one kernel in the same cache at once
    device = next(each for each in all_devices() if identify(each) == name)
    return OpenCLCompiler(cl.Context([device]), device, capabilities)
