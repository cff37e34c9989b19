"""A binary is a shared library."""

import subprocess
import tempfile
from pathlib import Path

from gpuhal import hal

_COMMAND = ["gcc", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]


class ToyCompiler:
    def __init__(self):
        self.prelude = Path(__file__).with_name("prelude.h").read_text("utf-8")
        about = subprocess.run(["gcc", "-v"], capture_output=True, text=True, check=True)
        self.identity = " ".join([about.stderr, *_COMMAND])  # its version, target and options

    def compile(self, source):
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "kernel.so")
            command = [*_COMMAND, "-xc", "-", "-o", library, "-lm", "-Wl,--no-undefined"]
            done = subprocess.run(command, input=source, capture_output=True, text=True)
            if done.returncode:
                raise hal.CompileError(done.stderr)
            return hal.Binary(library.read_bytes(), done.stderr)
