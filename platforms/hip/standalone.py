"""Compiling for an AMD GPU that is not there, with nothing but ROCm's hiprtc library.

Each compile runs in a child process: hiprtc can crash on an architecture that it does not know,
and its LLVM can clash with the one that an OpenCL driver has loaded.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpuhal.hal import Binary, CompileError, PlatformUnavailableError

_INSTALL = (
    "Install ROCm 6 or later, or just its compiler (conda-forge: hip-runtime-amd), and set "
    "ROCM_PATH to the folder that holds lib/libhiprtc.so. No GPU is needed."
)


def find_library() -> str:
    """Return hiprtc's path, or else its bare name, for the system's loader to look up."""
    if chosen := os.environ.get("ROCM_PATH"):
        roots = [Path(chosen)]
    else:
        prefixes = sys.prefix, os.environ.get("CONDA_PREFIX"), "/opt/rocm", "/usr"
        roots = [Path(prefix) for prefix in prefixes if prefix]
    for root in roots:
        for folder in "lib", "lib64", "lib/*-linux-gnu":
            if found := sorted(root.glob(f"{folder}/libhiprtc.so*")):
                return str(found[0].resolve())
    if chosen:
        raise PlatformUnavailableError(f"There is no hiprtc in ROCM_PATH, {chosen}. {_INSTALL}")
    return "libhiprtc.so"


class StandaloneCompiler:
    """See `gpuhal.hal.Compiler`."""

    def __init__(self, prelude: str, options: Sequence[str]) -> None:
        self.prelude = prelude
        self._library = find_library()
        self._options = list(options)
        self.identity = " ".join([self._library, *options])  # the file's name holds its version

    def compile(self, source: str) -> Binary:
        try:
            return self._run(source)
        except CompileError as error:
            try:
                self._run('extern "C" __global__ void empty() {}')
            except CompileError as cause:
                raise PlatformUnavailableError(
                    f"{self._library} cannot compile even an empty kernel with {self._options[0]} "
                    f"({_last_line(str(cause))}). Check the architecture's name, or set ROCM_PATH "
                    "to a newer ROCm."
                ) from None
            raise error

    def _run(self, source: str) -> Binary:
        script = Path(__file__).with_name("hiprtc.py")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "source").write_bytes(source.encode())
            child = subprocess.run(
                [sys.executable, "-I", "-S", script, self._library, folder, *self._options],
                env=os.environ | {"TMPDIR": name},  # a crash leaves the compiler's files behind
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
            output = child.stderr.decode(errors="replace").strip()
            if not (folder / "loaded").exists():
                cause = _last_line(output)
                raise PlatformUnavailableError(f"hiprtc does not load ({cause}). {_INSTALL}")
            if not (folder / "log").exists():
                raise CompileError(f"{output}\nhiprtc crashed with status {child.returncode}")
            log = (folder / "log").read_text("utf-8", errors="replace")
            if not (folder / "image").exists():
                raise CompileError(log or output)
            return Binary((folder / "image").read_bytes(), log)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]
