"""Timing one program with one library. Each such pair gets a process of its own."""

import argparse
import os
import re
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import allocator
from benchmarks.programs.catalog import Program, by_name

_HEAP_BYTES = 4 << 30
_WARM_UPS = 2


@dataclass(frozen=True)
class Outcome:
    first_seconds: float
    warm_seconds: float
    peak_bytes: int | None
    """What the program holds at most on the device, with its inputs; None if that is not known."""
    results: list[np.ndarray]


class Library:
    """NumPy, and the base of the others."""

    module = "numpy"

    def __init__(self) -> None:
        self.np = import_module(self.module)

    def step(self, program: Program) -> Callable[..., Any]:
        return program.step(self.module)

    def upload(self, array: np.ndarray) -> Any:
        return self.np.array(array)

    def download(self, array: Any) -> np.ndarray:
        return np.array(array)

    def wait(self, results: Any) -> None:
        """Return once the results have been computed."""

    def finish_compiling(self) -> None:
        """Return once nothing compiles in the background."""

    def peak_bytes(self, run: Callable[[], object]) -> int | None:
        tracemalloc.start()
        run()
        return tracemalloc.get_traced_memory()[1]


class Gpuhal(Library):
    module = "gpuhal.numpy"

    def __init__(self) -> None:
        super().__init__()
        self.gh = import_module("gpuhal")

    def wait(self, results: Any) -> None:
        self.gh.device().synchronize()

    def finish_compiling(self) -> None:
        self.gh.finish_compiling()

    def peak_bytes(self, run: Callable[[], object]) -> int | None:
        memory = self.gh.device().memory
        memory.reset_peak()
        run()
        return memory.peak


class Planned(Gpuhal):
    """gpuhal with `gh.plan` around the step. The first run records it."""

    def step(self, program: Program) -> Callable[..., Any]:
        plain, plan = super().step(program), None

        def step(*arguments: Any) -> Any:
            nonlocal plan
            arrays = {
                i: each for i, each in enumerate(arguments) if isinstance(each, self.gh.Array)
            }
            if plan is None:
                fixed = [None if i in arrays else each for i, each in enumerate(arguments)]
                plan = self.gh.plan(
                    lambda given: plain(*(given.get(i, each) for i, each in enumerate(fixed))),
                    arrays,
                )
            return plan(arrays)

        return step


class Cupy(Library):
    module = "cupy"

    def download(self, array: Any) -> np.ndarray:
        return self.np.asnumpy(array)

    def wait(self, results: Any) -> None:
        self.np.cuda.Device().synchronize()

    def peak_bytes(self, run: Callable[[], object]) -> int | None:
        pool = self.np.get_default_memory_pool()
        pool.free_all_blocks()
        run()
        return pool.total_bytes()


class Jax(Library):
    module = "jax.numpy"

    def __init__(self) -> None:
        super().__init__()
        self.jax = import_module("jax")
        self.jax.config.update("jax_enable_x64", True)

    def step(self, program: Program) -> Callable[..., Any]:
        return program.for_jax()

    def wait(self, results: Any) -> None:
        self.jax.block_until_ready(results)

    def peak_bytes(self, run: Callable[[], object]) -> int | None:
        return (self.jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")


LIBRARIES = {"numpy": Library, "gpuhal": Gpuhal, "planned": Planned, "jax": Jax, "cupy": Cupy}


def measure(program: Program, name: str, rounds: int) -> Outcome:
    """Run a program from the same inputs again and again. Uploading them is not timed."""
    allocator.keep_freed_memory(_HEAP_BYTES)
    library, inputs = LIBRARIES[name](), program.inputs()
    step = library.step(program)

    def run() -> tuple[float, Any]:
        state = [library.upload(x) if isinstance(x, np.ndarray) else x for x in inputs]
        library.wait(state)
        start = time.perf_counter()
        for _ in range(program.steps):
            returned = step(*state)
            state = [state[i] for i in program.written] if returned is None else returned
        library.wait(state)
        return time.perf_counter() - start, state

    first = run()[0]
    for _ in range(_WARM_UPS if isinstance(library, Gpuhal) else 0):
        library.finish_compiling()
        run()
    library.finish_compiling()
    warm = median(run()[0] for _ in range(rounds))
    kept = []
    peak = library.peak_bytes(lambda: kept.append(run()[1]))
    state = kept[0] if kept else run()[1]
    results = state if isinstance(state, list | tuple) else [state]
    return Outcome(first, warm, peak, [library.download(each) for each in results])


def in_a_child(options: argparse.Namespace, program: str, library: str) -> Outcome:
    """Do as `measure` does with the command's options, in a process that has compiled nothing."""
    with TemporaryDirectory() as folder:
        if not options.keep_caches:
            for variable in "GPUHAL", "POCL", "CUPY":
                os.environ[f"{variable}_CACHE_DIR"] = folder
        return measure(by_name(options.scale, options.npbench)[program], library, options.rounds)


def processor() -> str:
    """Name the host's processor, as Linux does."""
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    return found[1] if found else "an unnamed processor"
