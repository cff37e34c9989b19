"""Two ways around the time that PoCL spends on a kernel's binary."""

import ctypes
import os
import re
from typing import Any

import pyopencl as cl

# PoCL's binary starts with the name of its folder in PoCL's cache, and then the file of bitcode.
_POCL_HEADER = re.compile(rb"(?s)(poclbin.{1,64}?/[A-P]{36})[A-P](.{1,64}?/program\.)bc")
_BARRIER = re.compile(rb"barrierj|pocl\.barrier")  # the built-in's mangled name, or PoCL's own


def compiled_for_good(image: bytes) -> bytes:
    """Return a binary that PoCL will not compile again, unless that is worth its time.

    The binary has machine code for any group size, and bitcode. Given the bitcode, PoCL compiles it
    at each first launch with a new group size, which speeds up only kernels that have barriers. So
    the bitcode gets a name, and the folder a name, under which PoCL does not find it.
    """
    header = _POCL_HEADER.match(image)
    if not header or _BARRIER.search(image) or "POCL_WORK_GROUP_SPECIALIZATION" in os.environ:
        return image
    return header.expand(rb"\1Z\2no") + image[header.end() :]


def generate_code(program: Any) -> None:
    """Have PoCL make a built program's machine code, while other Python threads run.

    It does so when it is first asked for the binary's size, and PyOpenCL asks with the GIL held.
    """
    if os.name == "posix":  # where a library's handle also finds the functions that it imports
        sizes = (ctypes.c_size_t * program.get_info(cl.program_info.NUM_DEVICES))()
        ctypes.CDLL(cl._cl.__file__).clGetProgramInfo(
            ctypes.c_void_p(program.int_ptr),
            cl.program_info.BINARY_SIZES,
            ctypes.c_size_t(ctypes.sizeof(sizes)),
            sizes,
            None,
        )
