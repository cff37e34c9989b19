"""Getting a program's binary onto a device: from the cache, the compiler or the worker."""

from __future__ import annotations

import atexit
import sys
from functools import partial
from typing import TYPE_CHECKING

from gpuhal.hal import CompileError, Compiler, DeviceError, Function, TieredCompiler
from gpuhal.kernels import background, cache, progress, signature
from gpuhal.kernels.program import Program
from gpuhal.runtime.activity import timed_on_host
from gpuhal.runtime.device import Context
from gpuhal.runtime.interrupts import interruptibly
from gpuhal.runtime.process import is_forked
from gpuhal.runtime.sanitizing import is_oclgrind
from gpuhal.runtime.shutdown import awaited_at_exit

if TYPE_CHECKING:
    from gpuhal.kernels.worker import Job

_submitted: dict[Build, Job] = {}  # until the caller has loaded the binary, or seen the error


def compile_error(program: Program, where: str, error: CompileError) -> CompileError:
    """Put a compiler's log under a line that says which variant failed, and where."""
    types = {p.type: program.type_of(p) for p in program.signature.parameters if p.generic}
    given = "".join(f", {name} = {value}" for name, value in types.items())
    return CompileError(f"{program.signature.name} does not compile for {where}{given}:\n{error}")


class Build:
    """The optimised build of a program for one device, which may not have been compiled yet.

    `guards` are directives that go before its source.
    """

    def __init__(self, program: Program, context: Context, guards: str) -> None:
        program.require_room(context.capabilities, context.device.spec)
        self.program, self.context = program, context
        self._compiler = context.driver.compiler
        self._source = guards + program.source(self._compiler, context.capabilities)
        self._image = cache.find(self._compiler, self._source)
        self.quick_was_cached = False
        self._quick = self._recipe = None
        if isinstance(self._compiler, TieredCompiler):
            self._quick = self._compiler.quick
            has_python = sys.executable and not getattr(sys, "frozen", False)
            if has_python and background.mode() == "auto":
                self._recipe = self._compiler.recipe

    def is_ready(self) -> bool:
        """Say whether there is nothing to gain by putting off `load`."""
        job = _submitted.get(self)
        return self._image is not None or (job is not None and job.ended.is_set())

    def start(self, urgency: int = 0) -> bool:
        """Have the worker compile it, or change its urgency. Return False if no worker can."""
        if (job := _submitted.get(self)) is None:
            if self._recipe is None:
                return False
            from gpuhal.kernels import worker

            job = worker.Job(self._compiler, self._recipe, self._source)
            worker.submit(job)
            _submitted[self] = job
        job.urgency = urgency
        return True

    def finish(self) -> None:
        """Compile it here unless it is ready, and so raise any error that the worker has met."""
        if job := _submitted.get(self):
            job.wanted = False
            self._image, job.error = self._image or job.image, None
        self._image = self._image or self._compile(self._compiler)
        _submitted.pop(self, None)

    def load(self) -> Function:
        """Load it, waiting for the compiler if need be, but never for the worker."""
        with timed_on_host("compile", self.program.signature.name):
            self.finish()
            return self._load(self._compiler, self._image)

    def load_quick(self) -> Function | None:
        """Load an unoptimised build of the same source, if the compiler makes those."""
        if self._quick is None:
            return None
        with timed_on_host("compile", self.program.signature.name):
            image = cache.find(self._quick, self._source)
            self.quick_was_cached = image is not None
            return self._load(self._quick, image)

    def _compile(self, compiler: Compiler, *, refresh: bool = False) -> bytes:
        # Oclgrind crashes if a program's constants are set up on another thread than its device.
        run = awaited_at_exit if is_oclgrind(self.context.device.driver) else interruptibly
        try:
            with progress.compiling(self.program.signature.name):
                return run(partial(cache.binary, compiler, self._source, refresh=refresh))
        except CompileError as error:
            raise self._named(error) from None

    def _load(self, compiler: Compiler, image: bytes | None) -> Function:
        symbol = signature.symbol(self.program.signature.name)
        buffer_count = sum(each.pointer for each in self.program.signature.parameters)

        def load(image: bytes) -> Function:
            call = partial(self.context.driver.load, image, symbol, buffer_count)
            return self.context.pool.with_room(lambda: awaited_at_exit(call))

        image = image or self._compile(compiler)
        try:
            return load(image)
        except (CompileError, DeviceError):  # a driver can change without changing its version
            image = self._compile(compiler, refresh=True)
        try:
            return load(image)
        except CompileError as error:
            raise self._named(error) from None

    def _named(self, error: CompileError) -> CompileError:
        return compile_error(self.program, self.context.device.spec, error)


def finish_all() -> None:
    """Finish every build that the worker was given, and wait until it is idle."""
    submitted = list(_submitted.items())
    for build, _ in reversed(submitted):  # the worker starts at the other end
        build.finish()
    if submitted:
        from gpuhal.kernels import worker

        for _, job in submitted:
            worker.wait_for(job)


@atexit.register
def _print_unseen_errors() -> None:
    for build, job in list(_submitted.items()):
        if job.error and not is_forked():
            print(f"gpuhal: in the background, {build._named(job.error)}", file=sys.stderr)
