"""Factorisations by cuSOLVER, or by rocSOLVER, which CuPy binds under the same names.

Each function that takes a stack of matrices has one call for small ones where the library has such
a routine, and otherwise a call for each matrix. Workspaces are sized without the operands.
"""

from collections.abc import Callable
from ctypes import addressof, c_int
from functools import cache, partial, wraps
from math import prod
from typing import Any

import numpy as np
from cupy_backends.cuda.api import runtime
from cupy_backends.cuda.libs import cublas, cusolver

from gpuhal.hal import Problem
from gpuhal.platforms.cupy_session import Session, Work, typed
from gpuhal.platforms.library_layouts import MOST_ELEMENTS, bytes_of, workspace_parts

_LOWER, _PLAIN = cublas.CUBLAS_FILL_MODE_LOWER, cublas.CUBLAS_OP_N
_LARGEST_BATCHED = 256  # a larger matrix keeps the device busy alone
_LARGEST_FOR_JACOBI = 32
_MOST_IN_A_CALL = 2**15  # some batched routines put the batch on a short axis of their grid
_INT, _POINTER = 4, 8


class _Stack:
    """A factorisation's problem, and the calls that its solutions are made of."""

    def __init__(self, session: Session, problem: Problem) -> None:
        self.session, self.operands = session, problem.operands
        (self.batch, self.m, self.n), _, self.dtype = problem.operands[0]
        self.batched = self.batch > 1 and self.n <= _LARGEST_BATCHED
        self.in_a_call = min(self.batch, _MOST_IN_A_CALL)
        self._strides = [bytes_of(operand) // self.batch for operand in problem.operands]

    def call(self, name: str, *arguments: int, binding: Any = cusolver) -> Any:
        return typed(binding, self.dtype, name)(self.session.handle(binding), *arguments)

    def one_by_one(self, solve: Callable[..., None], *scratch: int) -> Work:
        """`solve` takes a matrix's operands, and then parts of the workspace of these sizes."""
        return self._in_steps(1, lambda count, *addresses: solve(*addresses), scratch)

    def together(self, solve: Callable[..., None], *scratch: int) -> Work:
        """As `one_by_one`, but `solve` first takes a count of adjacent matrices."""
        return self._in_steps(self.in_a_call, solve, scratch)

    def _in_steps(self, step: int, solve: Callable[..., None], scratch: tuple[int, ...]) -> Work:
        *starts, workspace = workspace_parts(*(max(size, 1) for size in scratch))

        def queue(*addresses: int) -> None:
            parts = [addresses[-1] + start for start in starts]
            for first in range(0, self.batch, step):
                pairs = zip(addresses[:-1], self._strides, strict=True)
                operands = (address + first * stride for address, stride in pairs)
                solve(min(step, self.batch - first), *operands, *parts)

        return Work(queue, workspace)

    def tabulate(self, table: int, count: int, first: int, operand: int = 0) -> int:
        """Store the addresses of adjacent matrices in a table on the device, and return that."""
        host = first + self._strides[operand] * np.arange(count, dtype=np.uint64)
        # The copy has read pageable memory by the time that it returns.
        kind, stream = runtime.memcpyHostToDevice, self.session.stream.ptr
        runtime.memcpyAsync(table, host.ctypes.data, host.nbytes, kind, stream)
        return table

    def bytes_for(self, elements: int) -> int:
        return int(elements * self.dtype.itemsize)


def _factorisation(solution: Callable[..., Work]) -> Callable[[Session, Problem], Work | None]:
    @wraps(solution)
    def prepare(session: Session, problem: Problem) -> Work | None:
        if any(prod(operand.shape[1:]) > MOST_ELEMENTS for operand in problem.operands):
            return None
        return solution(_Stack(session, problem), *problem.options)

    return prepare


@_factorisation
def cholesky(stack: _Stack) -> Work:
    n = stack.n

    def many(count: int, a: int, info: int, table: int) -> None:
        stack.call("potrfBatched", _LOWER, n, stack.tabulate(table, count, a), n, info, count)

    def one(a: int, info: int, work: int) -> None:
        stack.call("potrf", _LOWER, n, a, n, work, length, info)

    if stack.batched:
        return stack.together(many, stack.in_a_call * _POINTER)
    length = stack.call("potrf_bufferSize", _LOWER, n, 0, n)
    return stack.one_by_one(one, stack.bytes_for(length))


def _lu_of_many(stack: _Stack, count: int, a: int, pivots: int, info: int, table: int) -> None:
    matrices, n = stack.tabulate(table, count, a), stack.n
    stack.call("getrfBatched", n, matrices, n, pivots, info, count, binding=cublas)


def _lu_of_one(stack: _Stack, a: int, pivots: int, info: int, work: int) -> None:
    stack.call("getrf", stack.n, stack.n, a, stack.n, work, pivots, info)


def _lu_scratch(stack: _Stack) -> int:
    if stack.batched:
        return stack.in_a_call * _POINTER
    return stack.bytes_for(stack.call("getrf_bufferSize", stack.n, stack.n, 0, stack.n))


@_factorisation
def lu(stack: _Stack) -> Work:
    if stack.batched:
        return stack.together(partial(_lu_of_many, stack), _lu_scratch(stack))
    return stack.one_by_one(partial(_lu_of_one, stack), _lu_scratch(stack))


@_factorisation
def solve(stack: _Stack) -> Work:
    """`getrs` reports only bad arguments, so it must not overwrite the `info` of `getrf`."""
    n, columns = stack.n, stack.operands[1].shape[2]

    def many(
        count: int, a: int, b: int, info: int, a_table: int, b_table: int, pivots: int
    ) -> None:
        _lu_of_many(stack, count, a, pivots, info, a_table)
        operands = a_table, n, pivots, stack.tabulate(b_table, count, b, operand=1), n
        unused = c_int()  # this one is on the host
        report = addressof(unused)
        stack.call("getrsBatched", _PLAIN, n, columns, *operands, report, count, binding=cublas)

    def one(a: int, b: int, info: int, work: int, pivots: int, unused: int) -> None:
        _lu_of_one(stack, a, pivots, info, work)
        stack.call("getrs", _PLAIN, n, columns, a, n, pivots, b, n, unused)

    if stack.batched:
        table = _lu_scratch(stack)
        return stack.together(many, table, table, stack.in_a_call * n * _INT)
    return stack.one_by_one(one, _lu_scratch(stack), n * _INT, _INT)


@_factorisation
def qr(stack: _Stack) -> Work:
    m, n, k = stack.m, stack.n, min(stack.m, stack.n)
    columns = stack.operands[1].shape[2] if len(stack.operands) > 1 else 0
    length = stack.call("geqrf_bufferSize", m, n, 0, m)
    if columns:
        length = max(length, stack.call("orgqr_bufferSize", m, columns, k, 0, m, 0))

    def only_r(a: int, tau: int, work: int, unused: int) -> None:
        stack.call("geqrf", m, n, a, m, tau, work, length, unused)

    def both(a: int, q: int, tau: int, work: int, unused: int) -> None:
        only_r(a, tau, work, unused)
        reflectors, stream = stack.bytes_for(m * k), stack.session.stream.ptr
        runtime.memcpyAsync(q, a, reflectors, runtime.memcpyDefault, stream)
        stack.call("orgqr", m, columns, k, q, m, tau, work, length, unused)

    scratch = stack.bytes_for(k), stack.bytes_for(length), _INT
    return stack.one_by_one(both if columns else only_r, *scratch)


@cache
def _jacobi_defaults() -> int:
    """Return the settings that iterate to the dtype's precision, and sort the eigenvalues."""
    return 0 if runtime.is_hip else int(cusolver.createSyevjInfo())


@_factorisation
def eigh(stack: _Stack, vectors: bool) -> Work:
    """On HIP, CuPy has no `syevd`. Its `syevjBatched` is `syev` there, and takes a table."""
    n = stack.n
    job = cusolver.CUSOLVER_EIG_MODE_VECTOR if vectors else cusolver.CUSOLVER_EIG_MODE_NOVECTOR

    def many(count: int, a: int, w: int, info: int, work: int, table: int) -> None:
        matrices = stack.tabulate(table, count, a) if runtime.is_hip else a
        operands = matrices, n, w, work, length, info
        stack.call("syevjBatched", job, _LOWER, n, *operands, _jacobi_defaults(), count)

    def one(a: int, w: int, info: int, work: int) -> None:
        stack.call("syevd", job, _LOWER, n, a, n, w, work, length, info)

    if runtime.is_hip or (stack.batched and n <= _LARGEST_FOR_JACOBI):
        most = stack.in_a_call
        length = stack.call(
            "syevjBatched_bufferSize", job, _LOWER, n, 0, n, 0, _jacobi_defaults(), most
        )
        return stack.together(many, stack.bytes_for(length), most * _POINTER)
    length = stack.call("syevd_bufferSize", job, _LOWER, n, 0, n, 0)
    return stack.one_by_one(one, stack.bytes_for(length))


@_factorisation
def svd(stack: _Stack) -> Work:
    """rocSOLVER needs room for the superdiagonal, which cuSOLVER can do without."""
    m, n = stack.m, stack.n
    columns = stack.operands[3].shape[2] if len(stack.operands) > 3 else 0
    jobs = b"NN" if not columns else b"AA" if columns == m else b"SS"
    length = stack.call("gesvd_bufferSize", m, n)

    def both(a: int, s: int, info: int, u: int, vh: int, work: int, superdiagonal: int) -> None:
        stack.call("gesvd", *jobs, m, n, a, m, s, u, m, vh, n, work, length, superdiagonal, info)

    def only_values(a: int, s: int, info: int, work: int, superdiagonal: int) -> None:
        both(a, s, info, 0, 0, work, superdiagonal)

    scratch = stack.bytes_for(length), stack.bytes_for(n)
    return stack.one_by_one(both if columns else only_values, *scratch)
