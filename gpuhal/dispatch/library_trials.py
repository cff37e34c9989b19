"""Trying a library on tiny problems before a device relies on it.

A library, its binding and a GPU come in more versions than anyone can test together. So each kind
of problem is first solved here, alone and in a batch, and the results are judged by NumPy.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuhal.hal import DeviceError, Layout, Problem, Routine
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.waiting import wait_for

_Host = NDArray[Any]
_Solve = Callable[..., list[_Host]]
"""Takes a list of operands and then the options, and returns all the operands afterwards."""

_BATCHES = 1, 3
_ROUNDINGS = 256  # the error that passes, in epsilons; TF32's would be some thousands


class _FailedError(Exception):
    pass


class _OnHostError(Exception):
    """A library of the host's is the one that NumPy would judge it by."""


def failure(context: Context, name: str, dtype: DType) -> str:
    """Return how a device's library fails at a kind of problem, or nothing if it does not."""
    try:
        with context.lock, np.errstate(all="ignore"):
            for batch in _BATCHES:
                trial = partial(_TRIALS[name], partial(_solve, context, name), batch, dtype)
                context.pool.with_room(trial)
    except _OnHostError:
        pass
    except (_FailedError, DeviceError) as error:
        return str(error)
    except (AttributeError, TypeError, ValueError) as error:  # a binding that has changed
        return f"{type(error).__name__}: {error}"
    return ""


def _solve(context: Context, name: str, operands: list[_Host], *options: Any) -> list[_Host]:
    driver: Any = context.driver
    layouts = tuple(Layout(x.shape, x.strides, x.dtype) for x in operands)
    routine: Routine | None = driver.libraries.prepare(Problem(name, layouts, options))
    if routine is None:
        raise _FailedError("it declines the problem")
    if routine.on_host:
        raise _OnHostError
    results = [x.copy("K") for x in operands]
    _run(context, routine, [x.ravel("K").view(np.uint8) for x in results])
    return results


@cache
def _stream(context: Context) -> Any:
    return context.driver.create_stream()


def _run(context: Context, routine: Routine, memory: list[_Host]) -> None:
    """Go past the queues and the pool, so that no plan, profile or count of memory sees it."""
    driver, stream = context.driver, _stream(context)
    buffers, kept = [], []
    try:
        for host in memory:
            buffers.append(driver.allocate(host.size))
            kept.append(driver.upload(stream, buffers[-1], 0, host))
        if routine.workspace:
            buffers.append(driver.allocate(routine.workspace))
        routine(stream, buffers, [0] * len(buffers))
        for buffer, host in zip(buffers, memory, strict=False):
            kept.append(driver.download(stream, buffer, 0, host))
    finally:
        wait_for(driver, driver.record(stream, False), on_cpu=context.capabilities.kind == "cpu")
        for buffer in buffers:
            driver.free(buffer)


def _agree(got: _Host, want: _Host) -> None:
    error = abs(got - want).max() / abs(want).max()
    if not error <= _ROUNDINGS * np.finfo(got.dtype).eps:
        raise _FailedError(f"its result is off by {error:.2g} of the right one")


def _succeeded(info: _Host) -> None:
    if info.any():
        raise _FailedError(f"it reports {info.tolist()} for matrices that it should solve")


def _sample(dtype: DType, *shape: int) -> _Host:
    real, imaginary = np.random.default_rng(shape).uniform(-1, 1, (2, *shape))
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real, dtype)


def _by_columns(x: _Host) -> _Host:
    return x.mT.copy().mT


def _unset(dtype: Any, *shape: int) -> _Host:
    return np.full(shape, -1 if np.dtype(dtype).kind == "i" else np.nan, dtype)


def _definite(dtype: DType, batch: int) -> _Host:
    """Return well-conditioned Hermitian matrices of order 5."""
    x = _sample(dtype, batch, 5, 5)
    return _by_columns(x + x.mT.conj() + 12 * np.eye(5, dtype=dtype))


def _product(solve: _Solve, batch: int, dtype: DType) -> None:
    a, b = _sample(dtype, batch, 24, 32), _by_columns(_sample(dtype, batch, 32, 16))
    _agree(solve([_unset(dtype, batch, 24, 16), a, b])[0], a @ b)


def _fft(solve: _Solve, batch: int, dtype: DType) -> None:
    """A problem has the dtype of its result, so a complex one covers the transform of reals."""
    shape = (batch, 12) if batch == 1 else (batch, 5, 6)
    axes = tuple(range(1, len(shape)))
    real = _sample(np.finfo(dtype).dtype, *shape)
    half = np.ascontiguousarray(np.fft.rfftn(real, axes=axes))
    if dtypes.is_float(dtype):
        _agree(solve([_unset(dtype, *shape), half], axes, True, 1.0)[0], real * real[0].size)
        return
    _agree(solve([_unset(dtype, *half.shape), real], axes, False, 1.0)[0], half)
    x, inverse = _sample(dtype, *shape), batch > 1
    want = np.fft.ifftn(x, axes=axes, norm="forward") if inverse else np.fft.fftn(x, axes=axes)
    _agree(solve([_unset(dtype, *shape), x], axes, inverse, 1.0)[0], want)


def _cholesky(solve: _Solve, batch: int, dtype: DType) -> None:
    a = _definite(dtype, batch)
    factor, info = solve([_by_columns(np.tril(a)), _unset(np.int32, batch)])
    _succeeded(info)
    _agree(np.tril(factor), np.linalg.cholesky(a))


def _lu(solve: _Solve, batch: int, dtype: DType) -> None:
    """With its rows reversed, a dominant diagonal fixes the pivots."""
    a = _definite(dtype, batch)
    operands = [_by_columns(a[:, ::-1]), _unset(np.int32, batch, 5), _unset(np.int32, batch)]
    factors, pivots, info = solve(operands)
    _succeeded(info)
    if (pivots != [5, 4, 3, 4, 5]).any():
        raise _FailedError(f"it gives the pivots {pivots.tolist()}")
    _agree((np.tril(factors, -1) + np.eye(5, dtype=dtype)) @ np.triu(factors), a)


def _linear_system(solve: _Solve, batch: int, dtype: DType) -> None:
    a, b = _definite(dtype, batch)[:, ::-1], _sample(dtype, batch, 5, 2)
    _, x, info = solve([_by_columns(a), _by_columns(b), _unset(np.int32, batch)])
    _succeeded(info)
    _agree(x, np.linalg.solve(a, b))


def _qr(solve: _Solve, batch: int, dtype: DType) -> None:
    a = _sample(dtype, batch, 5, 3)
    r, q = solve([_by_columns(a), _by_columns(_unset(dtype, batch, 5, 5))])
    _agree(q @ np.triu(r), a)
    _agree(q.mT.conj() @ q, np.eye(5))


def _eigh(solve: _Solve, batch: int, dtype: DType) -> None:
    a, w = _definite(dtype, batch), _unset(np.finfo(dtype).dtype, batch, 5)
    v, w, info = solve([_by_columns(np.tril(a)), w, _unset(np.int32, batch)], True)
    _succeeded(info)
    _agree(w, np.linalg.eigvalsh(a))
    _agree(v * w[:, None] @ v.mT.conj(), a)


def _eig(solve: _Solve, batch: int, dtype: DType) -> None:
    a, wide = _sample(dtype, batch, 5, 5), np.promote_types(dtype, np.complex64)
    results = _unset(wide, batch, 5), _unset(np.int32, batch), _by_columns(_unset(wide, *a.shape))
    _, w, info, v = solve([_by_columns(a), *results])
    _succeeded(info)
    _agree(np.linalg.norm(v, axis=1), np.ones(5))
    _agree(v * w[:, None], a @ v)


def _svd(solve: _Solve, batch: int, dtype: DType) -> None:
    a, s = _sample(dtype, batch, 5, 3), _unset(np.finfo(dtype).dtype, batch, 3)
    vectors = (_by_columns(_unset(dtype, batch, rows, 3)) for rows in (5, 3))
    _, s, info, u, vh = solve([_by_columns(a), s, _unset(np.int32, batch), *vectors])
    _succeeded(info)
    _agree(s, np.linalg.svdvals(a))
    _agree(u * s[:, None] @ vh, a)


_TRIALS: dict[str, Callable[[_Solve, int, DType], None]] = {
    "product": _product,
    "fft": _fft,
    "cholesky": _cholesky,
    "lu": _lu,
    "solve": _linear_system,
    "qr": _qr,
    "eigh": _eigh,
    "eig": _eig,
    "svd": _svd,
}
