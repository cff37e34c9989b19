"""Building programs with an OpenCL device's own compiler."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyopencl as cl

from gpuhal.hal import Binary, Capabilities, CompileError
from gpuhal.platforms.hidden_options import hidden_options
from gpuhal.platforms.opencl import declarations
from gpuhal.platforms.opencl.errors import translated
from gpuhal.platforms.opencl.trial import is_pocl

_STATUS = cl.status_code
_NOT_THE_SOURCE = (_STATUS.OUT_OF_HOST_MEMORY, _STATUS.OUT_OF_RESOURCES, _STATUS.INVALID_BINARY)

# PoCL's binary starts with the name of its folder in PoCL's cache, and then the file of bitcode.
_POCL_HEADER = re.compile(rb"(?s)(poclbin.{1,64}?/[A-P]{36})[A-P](.{1,64}?/program\.)bc")
_BARRIER = re.compile(rb"barrierj|pocl\.barrier")  # the built-in's mangled name, or PoCL's own


class OpenCLCompiler:
    """See `gpuhal.hal.Compiler`."""

    def __init__(self, context: cl.Context, device: cl.Device, capabilities: Capabilities) -> None:
        self._context = context
        self._device = device
        self._on_pocl = is_pocl(device) and capabilities.kind == "cpu"
        self._skips_header = self._on_pocl and capabilities.float64
        self._options = ["-cl-std=CL1.2"]
        if capabilities.exact_division:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if device.platform.name == "rusticl":
            # Mesa 25 loses copies of a struct into a private array, unless it has volatile members.
            self._options.append("-DHAL_MEMBER=volatile")
        self.prelude = Path(__file__).with_name("prelude.h").read_text("utf-8")
        versions = device.platform.version, device.name, device.version, device.driver_version
        self.identity = " ".join([*versions, *self._options, *hidden_options("opencl")])

    @translated
    def compile(self, source: str) -> Binary:
        program = self._from_source(source)
        log = program.get_build_info(self._device, cl.program_build_info.LOG)
        images = program.get_info(cl.program_info.BINARIES)
        # An adopted context's other devices are listed with no image, or not at all.
        return Binary(bytes(next(image for image in images if len(image))), log.strip())

    def load(self, image: bytes) -> Any:
        """Return the built program in a binary that `compile` made."""
        if self._on_pocl:
            image = _compiled_for_good(image)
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
        return program


def _compiled_for_good(image: bytes) -> bytes:
    """Return a binary that PoCL will not compile again, unless that is worth its time.

    The binary has machine code for any group size, and bitcode. Given the bitcode, PoCL compiles it
    at each first launch with a new group size, which speeds up only kernels that have barriers. So
    the bitcode gets a name, and the folder a name, under which PoCL does not find it.
    """
    header = _POCL_HEADER.match(image)
    if not header or _BARRIER.search(image) or "POCL_WORK_GROUP_SPECIALIZATION" in os.environ:
        return image
    return header.expand(rb"\1Z\2no") + image[header.end() :]
