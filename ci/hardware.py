"""Test and measure gpuhal on a real GPU. It needs no network, no tox and no install.

It needs NumPy, pytest, Hypothesis and the platform's library (CuPy or PyOpenCL), and for the
benchmark PyTorch. Each stage is stopped before 9 minutes, and all write 8 files at most.
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import gpuhal as gh
from gpuhal.cli import sanitize

ROOT = Path(__file__).parent.parent
_STAGE_SECONDS = 510
_PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")
# The machine's own pytest plugins are unknown, and a warning from one would stop the run. JAX would
# take most of the GPU's memory in each process.
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_NOT_RUN = "not run: compute-sanitizer serves only CUDA"
_NEEDS = {"cli": "rich", "interop/test_dask.py": "distributed"}
_NEEDS |= {"examples": "sklearn", "test_scikit_learn.py": "sklearn"}
_NEEDS |= {f"interop/test_{name}.py": name for name in ("matplotlib", "ml_dtypes", "xarray")}
_NEEDS |= dict.fromkeys(["kernels/test_cuda_c.py", "kernels/test_opencl_c.py"], "pcpp")
_NEEDS |= {"numpy/test_cupy_kernels.py": "pcpp", "numpy/test_random.py": "scipy"}
_WITH_BFLOAT16 = "arrays/test_bfloat16.py", "ops/test_bfloat16_ops.py", "ops/test_few_rows.py"
_NEEDS |= dict.fromkeys(_WITH_BFLOAT16, "ml_dtypes")
_TINY = "--log2-size", "12", "--rounds", "1", "--peers", "numpy"
_TOOLS = ("memcheck", "racecheck", "synccheck")
# Each kernel family, with its guarded outputs, its barriers and its atomics.
_SANITIZED = (
    "in_bounds or each_algorithm or sort_is_stable or bits_of_add_at or few_and_many or "
    "test_dialect or its_position_alone or follow_the_formula or more_axes or tuples_of_many or "
    "split_the_work or algorithms_limits or longer_rows or runs_of_any_length or test_replay or "
    "test_searches_are or mask"
)
_COUNTS_MEMORY = "tests/plans/test_replay.py::test_a_plan_keeps_alive_what_it_uses_and_no_more"
# What only hardware can show. Each selection gets a process, so that they compile side by side and
# a kernel that hangs or faults spoils only its own.
_QUICK_TESTS = (
    # Groups that wait for each other.
    "tests/engines/test_waiting_groups.py -k scans",
    "tests/engines/test_waiting_groups.py -k 'not scans'",
    "tests/ops/test_cumulative.py -k 'long_lines and (float16 or complex128)'",
    "tests/ops/test_sorting.py -k 'one_long_row or large_arrays'",
    # Inline PTX: roots and quotients, and wide stores. The sorts above have its votes.
    "tests/kernels/test_dialect.py -k 'roots or ieee or stated_error'",
    "tests/arrays/test_transposing.py",
    # Graphs.
    "tests/plans/test_graphs.py tests/plans/test_replay.py",
    # Streams and threads that really run at once.
    "tests/runtime/test_ordering.py tests/platforms/test_driver.py",
    "tests/faults/test_threads.py",
    # The vendors' libraries.
    "tests/platforms/libraries",
    "tests/dispatch/test_vendor_libraries.py",
)
_QUICK_ROWS = "add_", "sum, whole", "stable sort", "matmul, square"
_QUICK_TEST_SECONDS, _QUICK_BENCHMARK_SECONDS = 105, 60


@dataclass(frozen=True)
class Run:
    device: gh.Device
    out: Path
    rehearse: bool
    seconds: int

    def together(self, log: str, commands: Sequence[Sequence[object]], **env: str) -> str | None:
        """Run commands at once, write their output to one file, and say what went wrong."""
        deadline, problems = time.monotonic() + self.seconds, []
        outputs = [TemporaryFile() for _ in commands]  # noqa: SIM115  (closed below)
        children = [
            subprocess.Popen(
                list(map(str, command)),
                cwd=ROOT,
                env=os.environ | {"GPUHAL_DEVICE": self.device.spec} | _ISOLATED | env,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that its workers can be stopped with it
            )
            for command, output in zip(commands, outputs, strict=True)
        ]
        try:
            for child in children:
                if status := child.wait(max(deadline - time.monotonic(), 0)):
                    problems.append(f"exit status {status}")
        except subprocess.TimeoutExpired:
            problems.append(f"stopped after {self.seconds} s")
            for child in children:  # interrupted, pytest still reports the failures so far
                child.send_signal(signal.SIGINT)
            deadline = time.monotonic() + 5
            for child in children:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(deadline - time.monotonic(), 0))
        finally:
            with (self.out / log).open("wb") as file:
                for child, output in zip(children, outputs, strict=True):
                    if child.poll() is None:
                        os.killpg(child.pid, signal.SIGKILL)
                    if len(children) > 1:
                        file.write(f"$ {shlex.join(child.args).split(' -m ', 1)[-1]}\n".encode())
                    with output:
                        output.seek(0)
                        shutil.copyfileobj(output, file)
        print("\n".join((self.out / log).read_text(errors="replace").splitlines()[-45:]))
        return ", ".join(problems) or None


def _quick(run: Run) -> str | None:
    def within(seconds: int) -> Run:
        return run if run.rehearse else replace(run, seconds=min(run.seconds, seconds))

    tests = [*_PYTEST, "-m", "not host_only", "--gpuhal-device", run.device.spec]
    if not run.rehearse:  # a process that hangs says where, before it is stopped
        tests += ["-o", f"faulthandler_timeout={_QUICK_TEST_SECONDS // 2}"]
    commands = [[*tests, *shlex.split(selection)] for selection in _QUICK_TESTS]
    if run.rehearse:  # the suite has run these tests there, so one selection stands for all
        commands[0] += ["-m", "not large"]
        commands[1:] = [[*command, "-q", "--collect-only"] for command in commands[1:]]
    problem = within(_QUICK_TEST_SECONDS).together("quick.log", commands, GPUHAL_TEST_EXAMPLES="20")

    peer = "pyopencl" if run.device.platform == "opencl" else "cupy"
    size = _TINY if run.rehearse else ("--precompile", "--rounds", "3", "--peers", peer)
    rows = [sys.executable, "-m", "benchmarks", *size, "--only", *_QUICK_ROWS]
    in_rows = within(_QUICK_BENCHMARK_SECONDS).together("quick.md", [rows])
    return ", ".join(filter(None, [problem, in_rows and f"benchmark: {in_rows}"])) or None


def _smoke(run: Run) -> str | None:
    json = [] if find_spec("rich") else ["--json"]
    return run.together("smoke.log", [[sys.executable, "-m", "gpuhal", "smoke", *json]])


def _ignoring_what_cannot_run() -> list[str]:
    lacking = {tests: package for tests, package in _NEEDS.items() if not find_spec(package)}
    for tests, package in lacking.items():
        print(f"NOT RUN: tests/{tests}, since {package} is missing")
    return [f"--ignore=tests/{tests}" for tests in lacking]


def _suite(run: Run) -> str | None:
    # Tests that start their own device need PoCL, and say nothing about this one.
    command = [*_PYTEST, "-m", "not host_only", "--durations=8", "--gpuhal-device", run.device.spec]
    if find_spec("xdist"):
        command += ["-p", "xdist.plugin", "-n", str(min(os.cpu_count() or 1, 12))]
    if (
        find_spec("torch")
        and find_spec("jax")
        and run.device.platform != "opencl"
        and not run.rehearse
    ):
        command += ["--also", "peers"]
    command += _ignoring_what_cannot_run()
    driver = "tests/platforms/test_driver.py"
    commands = [[*command, driver] if run.rehearse else command]
    for other in gh.devices():  # a second GPU exercises the switching of the current device
        if other.platform == run.device.platform != "opencl" and other is not run.device:
            commands[1:] = [[*_PYTEST, "--gpuhal-device", other.spec, driver]]
    return run.together("suite.log", commands)


def _sanitizer(run: Run) -> str | None:
    if run.device.platform != "cuda":
        return _NOT_RUN
    program = sanitize.find("compute-sanitizer")
    if not program and not run.rehearse:
        return "compute-sanitizer is missing; install the CUDA toolkit"
    tests = [*_PYTEST, "-m", "not large and not host_only and not wide", "-k", _SANITIZED]
    tests += ["--ignore=tests/interop", *_ignoring_what_cannot_run()]
    # The tool seems to keep each launch's Python frames, and so the arrays that these tests count.
    if not run.rehearse:
        tests += ["--ignore=tests/faults", f"--deselect={_COUNTS_MEMORY}"]
    if run.rehearse:  # the tool cannot attach to the simulator, which makes these checks itself
        return run.together("sanitizer.log", [tests], GPUHAL_TEST_EXAMPLES="5")
    # Some tests make the driver refuse a call on purpose.
    options = "--error-exitcode", "9", "--report-api-errors", "no"
    commands = [[program, "--tool", tool, *options, *tests] for tool in _TOOLS]
    commands.append([sys.executable, "-m", "ci.planted", "--on-cuda"])
    return run.together("sanitizer.log", commands, GPUHAL_TEST_EXAMPLES="5")


def _benchmark(run: Run) -> str | None:
    command = [sys.executable, "-m", "benchmarks", "--json", run.out / "benchmark.json"]
    # Some extras have fixed sizes, at which a simulator would take minutes for each row.
    rehearsed = "--sizes", "large", "--extras", "host", "startup"
    command += [*_TINY, *rehearsed] if run.rehearse else ["--precompile"]
    return run.together("benchmark.md", [command])


STAGES: dict[str, Callable[[Run], str | None]] = {
    "quick": _quick,
    "smoke": _smoke,
    "suite": _suite,
    "sanitizer": _sanitizer,
    "benchmark": _benchmark,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="ci/gpu", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}; default: all")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--device", help="default: the best, which must be a GPU")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, for the simulator")
    parser.add_argument("--seconds", type=int, default=_STAGE_SECONDS, help="each stage's limit")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"unknown stages: {', '.join(unknown)}")
    try:
        device = gh.device(options.device)
    except (gh.Error, ValueError) as error:
        sys.exit(str(error))
    if device.capabilities.kind != "gpu":
        sys.exit(f"{device} is not a GPU. `python3 -m gpuhal info` tells why none was found.")

    options.out.mkdir(parents=True, exist_ok=True)
    run, lines = Run(device, options.out.resolve(), options.rehearse, options.seconds), []
    for name in options.stages or STAGES:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        problem = STAGES[name](run)
        verdict = "ok" if not problem else problem if problem == _NOT_RUN else f"FAILED ({problem})"
        lines.append(f"{name}: {verdict}, {time.monotonic() - start:.0f} s")
        summary = "\n".join([f"{device}, {device.driver}", *lines, ""])
        (run.out / "summary.txt").write_text(summary)
    print(summary, end="")
    return int(any("FAILED" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
