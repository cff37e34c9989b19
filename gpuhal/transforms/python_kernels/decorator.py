"""`gh.kernel`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, update_wrapper
from types import FunctionType
from typing import Any, Generic, ParamSpec, overload

from gpuhal.dispatch import operands
from gpuhal.hal import CompileError
from gpuhal.kernels import check
from gpuhal.runtime import pickles, platforms
from gpuhal.transforms.python_kernels import emulation, pickling
from gpuhal.transforms.python_kernels.arguments import CapturedNumbers, Describer, Function
from gpuhal.transforms.python_kernels.expressions import ConstantNeededError
from gpuhal.transforms.python_kernels.launching import Runner
from gpuhal.transforms.python_kernels.source import Line, source_of
from gpuhal.transforms.python_kernels.translation import translate

_Parameters = ParamSpec("_Parameters")


class PythonKernel(Generic[_Parameters]):
    """What `gh.kernel` returns. `__wrapped__` is the function."""

    def __init__(self, function: FunctionType, checks: bool) -> None:
        source = source_of(function.__code__)  # now, before its file can be edited
        if source.tree.args.vararg or source.tree.args.kwarg:
            problem = "a kernel cannot take *arguments or **keywords; pass a tuple"
            raise CompileError(Line(source, source.tree.lineno).describe(problem))
        update_wrapper(self, function)
        self._function, self._checks, self._name = function, checks, source.name
        code = function.__code__
        self._positional = -1 if code.co_kwonlyargcount else code.co_argcount
        self._numbers = CapturedNumbers()

    def __call__(self, *arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> None:
        """Queue the kernel on its arrays' device, and return without waiting."""
        runner, describer = self._prepared(arguments, keywords)
        runner(describer.leaves, describer.generators)

    def source(self, *arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> str:
        """Return the C that a call with these arguments would run, without the headers."""
        runner, describer = self._prepared(arguments, keywords)
        capabilities = operands.context_for(self._name, *describer.leaves).capabilities
        return "\n".join(each.text for each in runner.launches(describer.leaves, capabilities))

    def check(self, platform: str, arch: str, /, *arguments: Any, **keywords: Any) -> None:
        """Compile a call's kernel for a GPU that need not be present, as `gh.Kernel.check` does."""
        runner, describer = self._prepared(arguments, keywords)
        capabilities = platforms.load(platform).target(arch).capabilities
        for each in runner.launches(describer.leaves, capabilities):
            check.check(each.program, platform, arch)

    def _prepared(self, arguments: Any, keywords: dict[str, Any]) -> tuple[Runner, Describer]:
        if keywords or len(arguments) != self._positional:
            try:
                bound = inspect.signature(self._function).bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{self._name}: {error}") from None
            bound.apply_defaults()
            given = bound.arguments.values()
        else:
            given = arguments
        describer = Describer(self._name, self._numbers)
        described = tuple(map(describer.value, given))
        function = describer.function(self._function)
        try:
            return _runner(function, described, self._checks), describer
        except ConstantNeededError:
            if self._numbers.must_be_constant:
                raise
        self._numbers.must_be_constant = True
        return self._prepared(arguments, keywords)

    def __reduce__(self) -> pickles.Reduced:
        function = pickling.saved(self._function)
        return pickles.reduced("PythonKernel", function=function, checks=self._checks)

    def __repr__(self) -> str:
        return f"<kernel {self._name}{inspect.signature(self._function)}>"


@lru_cache(256)  # shared, since a worker gets its kernel anew with each task
def _runner(function: Function, arguments: tuple[Hashable, ...], checks: bool) -> Runner:
    translation = translate(function, arguments, checks)
    return Runner(translation, partial(emulation.run, translation, function, arguments))


@pickles.reads("PythonKernel", 1)
def _restored(state: pickles.State) -> PythonKernel[Any]:
    return PythonKernel(pickling.restored(*state["function"]), state["checks"])


@overload
def kernel(function: Callable[_Parameters, None], /) -> PythonKernel[_Parameters]: ...
@overload
def kernel(
    *, checks: bool = True
) -> Callable[[Callable[_Parameters, None]], PythonKernel[_Parameters]]: ...
def kernel(function: Any = None, /, *, checks: bool = True) -> Any:
    """Make a function with a `gh.parallel` loop a kernel; see docs/python-kernels.md.

    It is compiled for its arguments' types on first use, and computes as NumPy's scalars do. What
    a kernel cannot do is a `CompileError` with the line. A bad index is skipped, and is an
    `IndexError` at the next wait, unless `checks` is False. `a[j] += v` loses no update.

    The kernel's method `source` takes a call's arguments, and returns the C for them. Under
    `gh.emulation("force")` the function runs as ordinary Python.

    >>> @gh.kernel
    ... def count(bins, x):
    ...     for i in gh.parallel(len(x)):
    ...         bins[int(x[i])] += 1
    >>> bins = gh.zeros(3, "int32")
    >>> count(bins, gh.asarray([0.5, 2.5, 2.75], "float32"))
    >>> bins.numpy().tolist()
    [1, 0, 2]
    """
    if type(checks) is not bool:
        raise TypeError(f"kernel: checks must be True or False, got {checks!r}")
    if function is None:
        return partial(kernel, checks=checks)
    if type(function) is not FunctionType:
        raise TypeError(f"kernel: expected a function written with `def`, got {function!r}")
    return PythonKernel(function, checks)
