"""Compiling a program for a device that need not be present."""

from collections.abc import Callable

from gpuhal.hal import CompileError, Compiler
from gpuhal.kernels.build import compile_error
from gpuhal.kernels.program import Program
from gpuhal.runtime import platforms
from gpuhal.runtime.process import refuse_if_forked


def check(
    program: Program, platform: str, arch: str, vet: Callable[[Compiler], None] | None = None
) -> str:
    """Return the compiler's log, or raise what a first launch on such a device would.

    `vet` may refuse the platform's compiler first.
    """
    name = program.signature.name
    for what, value in ("platform", platform), ("arch", arch):
        if not isinstance(value, str):
            raise TypeError(f"{name}: {what} must be a str, got {value!r}")
    refuse_if_forked()
    platform, arch = platform.strip().lower(), arch.strip().lower()
    target = platforms.load(platform).target(arch)
    where = f"{platform} {arch}"
    if vet:
        vet(target.compiler)
    program.require_room(target.capabilities, where)
    try:
        # Not through the cache, which keeps no warnings.
        binary = target.compiler.compile(program.source(target.compiler, target.capabilities))
    except CompileError as error:
        raise compile_error(program, where, error) from None
    return binary.log.strip()
