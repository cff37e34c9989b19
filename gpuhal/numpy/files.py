"""Reading and writing arrays as files, bytes and text, which NumPy does on the host."""

from collections.abc import Callable, Iterator, Mapping
from functools import update_wrapper
from typing import Any, Self

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.numpy.conversion import asarray
from gpuhal.runtime import selection
from gpuhal.runtime.dtypes import in_numpy


def _named_as(name: str, call: Callable[..., Any], remark: str) -> Callable[..., Any]:
    update_wrapper(call, getattr(np, name), ("__name__", "__qualname__"), ())
    call.__doc__ = f"`numpy.{name}`, {remark}."
    return call


def _on_host(value: Any) -> Any:
    """NumPy's files cannot name bfloat16, so it is written as float32."""
    return in_numpy(value.numpy()) if isinstance(value, Array) else value


def _writer(name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        named = {key: _on_host(value) for key, value in keywords.items()}
        return getattr(np, name)(*map(_on_host, arguments), **named)

    return _named_as(name, call, "of arrays that are first copied to the host")


def _reader(name: str) -> Callable[..., Any]:
    def call(*arguments: Any, like: Any = None, **keywords: Any) -> Array:
        device = like.device if isinstance(like, Array) else None
        return asarray(getattr(np, name)(*arguments, **keywords), device=device)

    return _named_as(name, call, "whose result is copied to the device")


save = _writer("save")
savetxt = _writer("savetxt")
savez = _writer("savez")
savez_compressed = _writer("savez_compressed")
array2string = _writer("array2string")
array_repr = _writer("array_repr")
array_str = _writer("array_str")

frombuffer = _reader("frombuffer")
fromfile = _reader("fromfile")
fromiter = _reader("fromiter")
fromstring = _reader("fromstring")
genfromtxt = _reader("genfromtxt")
loadtxt = _reader("loadtxt")


class _Archive(Mapping[str, Array]):
    """An open `.npz` file, whose arrays are copied to the device as they are asked for."""

    def __init__(self, archive: Any) -> None:
        self._archive = archive
        self._device = selection.device()
        self.files: list[str] = archive.files

    def __getitem__(self, name: str) -> Array:
        return asarray(self._archive[name], device=self._device)

    def __contains__(self, name: object) -> bool:
        return name in self._archive

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        self._archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(file: Any, mmap_mode: Any = None, *arguments: Any, **keywords: Any) -> Any:
    """`numpy.load`, whose arrays are copied to the device. Other pickled objects come as they are.

    >>> import io
    >>> save(file := io.BytesIO(), [1, 2])
    >>> load(io.BytesIO(file.getvalue())).tolist()
    [1, 2]
    """
    if mmap_mode not in (None, "r", "readonly", "c", "copyonwrite"):
        raise ValueError(
            f"load: mmap_mode={mmap_mode!r} is not supported, since writes to a device array "
            "cannot reach the file; load it, change it and save it"
        )
    found = np.load(file, mmap_mode, *arguments, **keywords)
    if isinstance(found, np.lib.npyio.NpzFile):
        return _Archive(found)
    return asarray(found) if isinstance(found, np.ndarray) else found
