"""Building the simulator, in a folder named by the digest of all that goes into it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ci.simulator import LIBRARY, SetupError

_HERE = Path(__file__).resolve().parent
_BUILDS = _HERE.parents[1] / ".cache" / "simulator"
_OLDEST_GCC = 12  # the first with _Float16 on x86-64

_COMMON_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-pipe")
_RUNTIME_FLAGS = (
    *("-O2", "-Wall", "-Wextra", "-pthread", "-Wl,-Bsymbolic"),
    "-fcf-protection=none",  # a shadow stack would refuse the fibers' switch
)
_KERNEL_FLAGS = (
    *("-Og", "-w", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables"),
    # Arithmetic and memory as on a GPU.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fsigned-char"),
    # For their calls into runtime/access.cpp. -nostdlib leaves out the sanitizers' own libraries.
    *("-fsanitize=thread,alignment", "-fno-sanitize-recover=alignment", "-nostdlib"),
    "--param=tsan-instrument-func-entry-exit=0",
    # An error within a macro is reported at the line that uses it.
    *("-ftrack-macro-expansion=0", "-fno-diagnostics-show-caret", "-fmax-errors=20"),
    *("-Werror=return-type", "-Wl,--no-undefined"),
)


def compiler() -> str:
    """Return the path of a g++ that is new enough."""
    cure = (
        f"Install g++ {_OLDEST_GCC} or later: `apt-get install g++` on Debian or Ubuntu, "
        "`dnf install gcc-c++` on Fedora. CXX may name one that is not the default."
    )
    if sys.platform != "linux":
        raise SetupError("the simulator runs only on Linux.")
    name = os.environ.get("CXX", "g++")
    if not (path := shutil.which(name)):
        raise SetupError(f"{name} is not on the PATH. {cure}")
    macros = run(path, "-dM", "-E", "-xc++", os.devnull)
    version = re.search(r"__GNUC__ (\d+)", macros)
    if "__clang__" in macros or not version or int(version[1]) < _OLDEST_GCC:
        raise SetupError(f"{path} is too old, or is not g++. {cure}")
    return path


def run(*command: str | Path) -> str:
    """Return a tool's output."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"{shlex.join(map(str, command))} failed:\n{done.stderr}")
    sys.stderr.write(done.stderr)
    return done.stdout


def once(folder: Path, fill: Callable[[], None]) -> Path:
    """Call `fill` unless some process has finished doing so for this folder."""
    import fcntl  # missing on Windows, where `compiler` has the better message

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            fill()
            (folder / "complete").touch()
    return folder


def simulator(vendor: str) -> Path:
    """Return the folder with the runtime library and the script that compiles a kernel."""
    gcc = compiler()
    common = [gcc, *_COMMON_FLAGS, f"-DSIM_{vendor.upper()}"]
    extra = shlex.split(os.environ.get("CXXFLAGS", ""))
    digest = hashlib.sha256(repr([common, extra, run(gcc, "--version"), _HERE]).encode())
    for path in sorted([*_HERE.glob("device/*"), *_HERE.glob("runtime/*"), _HERE / "build.py"]):
        digest.update(path.read_bytes())
    folder = _BUILDS / f"{vendor}-{digest.hexdigest()[:12]}"

    def fill() -> None:
        print(f"{vendor}-sim: building in {folder}", file=sys.stderr)
        # As one translation unit, it reads the standard headers once and inlines across files.
        unit, library = folder / "runtime.cpp", folder / LIBRARY
        unit.write_text("".join(f'#include "{p}"\n' for p in sorted(_HERE.glob("runtime/*.cpp"))))
        # Once the double has loaded it, the loader gives it to whoever asks for CUDA's driver.
        name = ["-Wl,-soname,libcuda.so.1"] if vendor == "cuda" else []
        run(*common, *_RUNTIME_FLAGS, *name, *extra, unit, "-o", library, "-ldl")

        before = [*common, *_KERNEL_FLAGS, "-include", str(_HERE / "device" / "builtins.h")]
        after = [str(library), "-lm", "-lc", "-lgcc"]
        script = folder / "compile"
        script.write_text(
            f'#!/bin/sh\nLC_ALL=C exec {shlex.join(before)} "$1" -o "$2" {shlex.join(after)}\n'
        )
        script.chmod(0o755)
        (folder / "kernels").mkdir(exist_ok=True)

    return once(folder, fill)
