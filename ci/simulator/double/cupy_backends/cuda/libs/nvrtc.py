"""CuPy's binding of NVRTC."""
# ruff: noqa: N802

from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from typing import Any

from cupy_backends._simulator import library


class NVRTCError(RuntimeError):
    def __init__(self, status: int) -> None:
        self.status = status
        super().__init__(f"NVRTC_ERROR_COMPILATION ({status})")


def check_status(status: int) -> None:
    if status:
        raise NVRTCError(status)


def getVersion() -> tuple[int, int]:
    major, minor = c_int(), c_int()
    check_status(library.hiprtcVersion(byref(major), byref(minor)))
    return major.value, minor.value


def getSupportedArchs() -> tuple[int, ...]:
    return 75, 80, 86, 89, 90, 100, 120


def createProgram(
    src: str, name: str, headers: Sequence[bytes], include_names: Sequence[bytes]
) -> int:
    program = c_void_p()
    check_status(
        library.hiprtcCreateProgram(byref(program), src.encode(), name.encode(), 0, None, None)
    )
    return program.value or 0


def destroyProgram(prog: int) -> None:
    check_status(library.hiprtcDestroyProgram(byref(c_void_p(prog))))


def compileProgram(prog: int, options: Sequence[str]) -> None:
    given = (c_char_p * len(options))(*(option.encode() for option in options))
    check_status(library.hiprtcCompileProgram(c_void_p(prog), len(options), given))


def _fetch(program: int, get_size: Any, get: Any) -> bytes:
    """Return all but the last byte, which CuPy takes for a terminator."""
    size = c_size_t()
    check_status(get_size(c_void_p(program), byref(size)))
    result = create_string_buffer(size.value)
    check_status(get(c_void_p(program), result))
    return result.raw[:-1]


def getCUBIN(prog: int) -> bytes:
    return _fetch(prog, library.hiprtcGetCodeSize, library.hiprtcGetCode)


def getPTX(prog: int) -> bytes:
    return getCUBIN(prog)


def getProgramLog(prog: int) -> str:
    return _fetch(prog, library.hiprtcGetProgramLogSize, library.hiprtcGetProgramLog).decode()
