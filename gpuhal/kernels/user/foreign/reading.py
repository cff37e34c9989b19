"""Telling a source's language, and reading it as that language requires."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from gpuhal.kernels import source
from gpuhal.kernels.user.declarations import Declaration
from gpuhal.kernels.user.foreign import common, cuda, opencl
from gpuhal.kernels.user.foreign.code import Code
from gpuhal.kernels.user.foreign.common import Translation
from gpuhal.kernels.user.macros import TooIntricateError

_OPENCL, _CUDA = "#pragma gpuhal OpenCL C\n", "#pragma gpuhal CUDA C\n"
_WITHOUT_FLOAT64 = "\n#pragma gpuhal without float64\n"
_SUFFIXES = {".cl": _OPENCL, ".cu": _CUDA, ".cuh": _CUDA}
_MARKS = {
    _CUDA: re.compile(r"\b__global__\b"),
    _OPENCL: re.compile(r"\b__kernel\b|\bkernel\s+(void|__attribute__)\b"),
}
_IN_DIALECT = re.compile(r"\bHAL_KERNEL\b")
_REMEMBERED = 8


def read(text: str, path: Path | None, defines: Mapping[str, str], folders: Sequence[Path]) -> str:
    """Return a source with all that it includes, which needs no file and so can be pickled.

    The dialect is only cleaned. The other languages are preprocessed, and start with a mark.
    """
    file = path.name if path else "kernel"
    source.require_room(len(text), file)
    own = source.without_literals(source.without_comments(text, file))
    language = None if _IN_DIALECT.search(own) else _language(own, path)
    try:
        cleaned = source.read(path, folders) if path else source.clean(text, "kernel", folders)
        if _IN_DIALECT.search(cleaned) or not (language := language or _language(cleaned, path)):
            return cleaned
    except (OSError, ValueError):
        if language is None:  # in the others, a header may be the toolkit's or under a false #if
            raise
    from gpuhal.kernels.user.foreign.preprocessor import preprocess

    if language == _CUDA:
        return _CUDA + preprocess(text, path, {**cuda.PREDEFINED, **defines}, folders)
    usual = preprocess(text, path, {**opencl.PREDEFINED, "cl_khr_fp64": "1", **defines}, folders)
    if "cl_khr_fp64" not in own and "include" not in own:
        return _OPENCL + usual
    try:
        other = preprocess(text, path, {**opencl.PREDEFINED, **defines}, folders)
    except ValueError:  # it needs float64, as such a device's compiler will say
        other = usual
    return _OPENCL + usual + (_WITHOUT_FLOAT64 + other) * (other != usual)


def _language(code: str, path: Path | None) -> str | None:
    marked = [language for language, mark in _MARKS.items() if mark.search(code)]
    by_name = _SUFFIXES.get(path.suffix) if path else None
    return marked[0] if marked and by_name not in marked else by_name


def depends_on_float64(text: str) -> bool:
    """Say whether a source that has been `read` is another one on a device with no float64."""
    return _WITHOUT_FLOAT64 in text


def translated(text: str, name: str | None, *, float64: bool = True) -> Translation | None:
    """Return a kernel of a source that has been `read`, or None if that is in the dialect."""
    if not text.startswith((_OPENCL, _CUDA)):
        return None
    translate = opencl.translate if text.startswith(_OPENCL) else cuda.translate
    try:
        return translate(*_scanned(text, float64), name)
    except (TooIntricateError, RecursionError):
        raise ValueError("Kernel: the source's blocks or calls nest too deeply") from None


def kernel_names(text: str) -> list[str]:
    """Return the kernels of a source in OpenCL C or CUDA C that has been `read`."""
    return [*common.kernels(_scanned(text, True)[1])]


@lru_cache(_REMEMBERED)  # a program often takes one kernel after another from a file
def _scanned(text: str, float64: bool) -> tuple[Code, Sequence[Declaration]]:
    code = Code(text.split(_WITHOUT_FLOAT64)[0 if float64 else -1])
    return code, (opencl.scanned if text.startswith(_OPENCL) else cuda.scanned)(code)
