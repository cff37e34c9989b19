"""Fourier transforms by cuFFT or hipFFT, whose functions differ only in their prefix.

CuPy's plans keep a workspace from CuPy's pool, and it has no binding that changes it. So these
calls go to the library that CuPy would load, through ctypes.
"""

from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
from math import prod
from typing import Any, NamedTuple

from cupy_backends.cuda.api import runtime

from gpuhal.hal import Problem
from gpuhal.platforms.cupy_session import Session, Work
from gpuhal.platforms.library_layouts import (
    MOST_ELEMENTS,
    Transform,
    bytes_of,
    plain_transform,
    workspace_parts,
)

_Handle: Any
if runtime.is_hip:
    _LIBRARY, _PREFIX, _Handle = CDLL("libhipfft.so.0"), "hipfft", c_void_p
    _hip_copy = CDLL(runtime.__file__).hipMemcpy2DAsync  # from the library that the module links
    _hip_copy.argtypes = (*(c_void_p, c_size_t) * 2, c_size_t, c_size_t, c_int, c_void_p)
else:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    _LIBRARY, _PREFIX, _Handle = CDLL(load_nvidia_dynamic_lib("cufft").abs_path), "cufft", c_int

# By the characters of the input's dtype and the output's: the name and number of a `cufftType`.
_TYPES = {
    "FF": ("C2C", 0x29),
    "fF": ("R2C", 0x2A),
    "Ff": ("C2R", 0x2C),
    "DD": ("Z2Z", 0x69),
    "dD": ("D2Z", 0x6A),
    "Dd": ("Z2D", 0x6C),
}
_FORWARD, _INVERSE = -1, 1
_BEYOND_LIMITS = {5: "INTERNAL_ERROR", 8: "INVALID_SIZE", 16: "NOT_SUPPORTED"}
_STATUSES = {2: "ALLOC_FAILED", 4: "INVALID_VALUE", 6: "EXEC_FAILED", **_BEYOND_LIMITS}


class _LibraryError(RuntimeError):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"{function} returned {_STATUSES.get(status, status)}")
        self.status = status


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_LIBRARY, _PREFIX + name)(*arguments):
        raise _LibraryError(_PREFIX + name, status)


class _Plan(NamedTuple):
    handle: Any
    workspace: int

    def destroy(self) -> None:
        _call("Destroy", self.handle)


class _Pass(NamedTuple):
    """What one plan does: `batch` transforms that follow each other, or that are interleaved."""

    dtypes: str
    lengths: tuple[int, ...]
    batch: int
    interleaved: bool = False

    def plan(self, session: Session) -> _Plan:
        return session.plans.take(self, session.stream, self._create, _Plan.destroy)

    def _create(self) -> _Plan:
        handle, workspace = _Handle(), c_size_t()
        lengths = (c_int * len(self.lengths))(*self.lengths)
        # The embedding, stride and distance. With no embedding, the library assumes dense data.
        layout = (lengths, self.batch, 1) if self.interleaved else (None, 1, 0)
        described = len(lengths), lengths, *layout, *layout, _TYPES[self.dtypes][1], self.batch
        _call("Create", byref(handle))
        try:
            _call("SetAutoAllocation", handle, 0)
            _call("MakePlanMany", handle, *described, byref(workspace))
        except _LibraryError:
            _call("Destroy", handle)
            raise
        return _Plan(handle, workspace.value)

    def queue(self, session: Session, y: int, x: int, work: int, inverse: bool) -> None:
        handle = self.plan(session).handle
        _call("SetStream", handle, c_void_p(session.stream.ptr))
        _call("SetWorkArea", handle, c_void_p(work))
        direction = [_INVERSE if inverse else _FORWARD] if self.dtypes.isupper() else []
        _call(f"Exec{_TYPES[self.dtypes][0]}", handle, c_void_p(x), c_void_p(y), *direction)


def fft(session: Session, problem: Problem) -> Work | None:
    transform = plain_transform(problem)
    if transform is None:
        return None
    solution = _to_real if transform.to_real else _from_real if transform.from_real else _complex
    try:
        return solution(session, transform)
    except _LibraryError as error:
        if error.status in _BEYOND_LIMITS:
            return None
        raise


def _parts(session: Session, passes: list[_Pass], *sizes: int) -> list[int]:
    """Lay out a workspace: the library's own part comes first."""
    return workspace_parts(max(1, *(each.plan(session).workspace for each in passes)), *sizes)[1:]


def _copy(session: Session, target: int, source: int, nbytes: int) -> int:
    runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDefault, session.stream.ptr)
    return target


def _complex(session: Session, transform: Transform) -> Work | None:
    outer, lengths, inner, inverse, _, source = transform
    if outer > 1 and inner > 1:  # a plan has one axis for its batch
        return None
    whole = _Pass(source.dtype.char * 2, lengths, outer * inner, interleaved=inner > 1)

    def queue(y: int, x: int, work: int) -> None:
        whole.queue(session, y, x, work, inverse)

    return Work(queue, *_parts(session, [whole]))


def _from_real(session: Session, transform: Transform) -> Work:
    """hipFFT overwrites a real input, and cuFFT wants it aligned as complex numbers are."""
    outer, lengths, _, _, target, source = transform
    whole = _Pass(source.dtype.char + target.dtype.char, lengths, outer)
    copy_start, workspace = _parts(session, [whole], bytes_of(source))

    def queue(y: int, x: int, work: int) -> None:
        if runtime.is_hip or x % target.dtype.itemsize:
            x = _copy(session, work + copy_start, x, bytes_of(source))
        whole.queue(session, y, x, work, False)

    return Work(queue, workspace)


def _to_real(session: Session, transform: Transform) -> Work | None:
    """Both libraries overwrite the spectrum, and are undefined if it is not quite Hermitian.

    So the other axes are transformed first, into the workspace, as NumPy does. There the imaginary
    parts that must not count are cleared.
    """
    outer, lengths, _, _, target, source = transform
    half, size = transform.half, source.dtype.itemsize
    if half * size > MOST_ELEMENTS:  # the longest pitch of a copy
        return None
    last = _Pass(source.dtype.char + target.dtype.char, lengths[-1:], transform.rows)
    others = _Pass(source.dtype.char * 2, lengths[:-1], half, interleaved=True)
    passes = [last, others] if others.lengths else [last]
    copy_start, aligned_start, workspace = _parts(session, passes, *map(bytes_of, (source, target)))

    def queue(y: int, x: int, work: int) -> None:
        spectrum = work + copy_start
        if others.lengths:
            step = prod(others.lengths) * half * size
            for start in range(0, outer * step, step):
                others.queue(session, spectrum + start, x + start, work, True)
        else:
            _copy(session, spectrum, x, bytes_of(source))
        _clear_imaginary_parts(session, transform, spectrum, zeros=y)
        result = work + aligned_start if y % size else y
        last.queue(session, result, spectrum, work, True)
        if result != y:
            _copy(session, y, result, bytes_of(target))

    return Work(queue, workspace)


def _clear_imaginary_parts(
    session: Session, transform: Transform, spectrum: int, zeros: int
) -> None:
    """CuPy binds no strided fill, so this copies from memory that it first fills with zeros."""
    part = transform.y.dtype.itemsize
    rows, pitch, stream = transform.rows, transform.half * 2 * part, session.stream.ptr
    runtime.memsetAsync(zeros, 0, rows * part, stream)
    for column in transform.real_columns:
        first = spectrum + (2 * column + 1) * part
        _copy_rows(first, pitch, zeros, part, part, rows, runtime.memcpyDefault, stream)


def _copy_rows(*arguments: int) -> None:
    """Call `memcpy2DAsync`, which is a stub in CuPy's build for HIP."""
    if runtime.is_hip:
        runtime.check_status(_hip_copy(*arguments))
    else:
        runtime.memcpy2DAsync(*arguments)
