"""The program that `standalone` runs: hiprtc through ctypes, which needs neither CuPy nor a GPU.

    hiprtc.py LIBRARY FOLDER OPTION...

It compiles FOLDER/source into FOLDER/image, and leaves FOLDER/log whether or not that works.
"""

import ctypes
import sys
from pathlib import Path


def _fetch(hiprtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    if hiprtc[f"hiprtcGet{what}Size"](program, ctypes.byref(size)):
        sys.exit(f"hiprtcGet{what}Size failed")
    contents = ctypes.create_string_buffer(size.value + 1)  # the size leaves out a terminator
    if size.value and hiprtc[f"hiprtcGet{what}"](program, contents):
        sys.exit(f"hiprtcGet{what} failed")
    return contents.raw[: size.value]


def _compile(library: str, folder: Path, options: list[str]) -> None:
    hiprtc = ctypes.CDLL(library)
    (folder / "loaded").touch()
    program, source = ctypes.c_void_p(), (folder / "source").read_bytes()
    if hiprtc.hiprtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None):
        sys.exit("hiprtcCreateProgram failed")
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    if not hiprtc.hiprtcCompileProgram(program, len(options), words):
        (folder / "image").write_bytes(_fetch(hiprtc, program, "Code"))
    (folder / "log").write_bytes(_fetch(hiprtc, program, "ProgramLog").rstrip(b"\0"))


if __name__ == "__main__":
    _compile(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
