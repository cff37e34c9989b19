"""What a driver may add, so that its vendor's math libraries do the work that they do best.

A driver offers it as the attribute `libraries`. Without that, gpuhal's own kernels serve. The
conformance suite is in `tests/platforms/libraries`.

Operands are float32, float64, complex64 or complex128, and none is empty. None that is written
overlaps another. A routine computes in no less than the operands' precision, so never in TF32, and
repeats its bits on one device. It changes only the operands that are marked with a star here.

`product(*y, a, b)` stores `a @ b`. The shapes are `(batch, m, n)`, `(batch, m, k)` and
`(batch, k, n)`, and `y` is C-contiguous. In `a` and `b` the elements along one axis of a matrix
are adjacent, and the stride of the other passes over them all. The batch's stride may be 0.

`fft(*y, x; axes, inverse, scale)` stores the unnormalised transform along `axes`, which rise, times
`scale`. If `x` is real, `y` has `n // 2 + 1` elements along the last of them. If `y` is real, `x`
has, and as in NumPy the imaginary parts that a real result cannot have do not count. A library must
take C-contiguous operands with one axis before up to three `axes`, and a `scale` of 1, unless they
are beyond its limits or the last length is 1. Of real transforms, that covers the forward one from
a real `x` and the inverse to a real `y`. It may decline anything else.

In the factorisations, a matrix operand is a dense stack of shape `(batch, rows, columns)` in which
each matrix is column-major, as LAPACK has it. Any other is C-contiguous. `info` is int32 of shape
`(batch,)`. It gets 0 for each matrix that succeeds, and otherwise anything else; the results for
that matrix are then unspecified. `k` is the lesser of `m` and `n`. The matrices of `eigh`, `eig`
and `svd` are finite, since LAPACK can loop for ever on others.

`cholesky(*a, *info)` replaces the lower triangle of `a` by the factor. It does not use the values
in the upper one, and may change them.

`lu(*a, *pivots, *info)` replaces square `a` by L and U. `pivots` is int32 of shape `(batch, n)`:
row `i` was swapped with row `pivots[i] - 1`. A singular matrix fails, yet is still factorised.

`solve(*a, *b, *info)` replaces `b` by the solution of `a @ x = b`, and may spoil `a`.

`qr(*a, *q)` stores the first `k` or all `m` columns of Q, as the shape of `q` asks, and leaves R in
the upper triangle of `a`. Without `q` it finds only R.

`eigh(*a, *w, *info; vectors)` stores the rising eigenvalues of the Hermitian matrix that the lower
triangle of `a` stands for. It replaces `a` by the eigenvectors if `vectors`, and else may spoil it.

`eig(*a, *w, *info, *v)` stores the complex eigenvalues and the complex right eigenvectors of unit
length, and may spoil `a`. Without `v` it finds only the values.

`svd(*a, *s, *info, *u, *vh)` takes `m >= n`, and stores the falling singular values, `n` or `m`
columns of U, and all of V's adjoint. It may spoil `a`. Without `u` and `vh` it finds only `s`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np


class Layout(NamedTuple):
    """An operand of a problem. Its strides are in bytes, and it is aligned to its elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]


class Problem(NamedTuple):
    """One of the calls that this module lists, apart from where its operands lie."""

    name: str
    operands: tuple[Layout, ...]
    options: tuple[Any, ...] = ()


class Library(NamedTuple):
    """The library that solves some kind of problem on a device."""

    name: str
    missing: str = ""
    """If it cannot be used here, the cause and the cure."""


class Routine(Protocol):
    """A library's call for one problem.

    Many may live for long, so a routine owns no plan or handle. It takes those from a bounded
    cache, which keeps each for as long as queued work uses it.
    """

    @property
    def workspace(self) -> int:
        """The bytes that a call needs. If there are any, they are its last operand."""

    @property
    def on_host(self) -> bool:
        """Whether a call does the work itself. The runtime then waits for the stream first."""

    def __call__(self, stream: Any, buffers: Sequence[Any], offsets: Sequence[int]) -> None:
        """Queue the work on operands whose first elements lie at these offsets in the buffers.

        As for a `Driver`, no two calls are made at once, and failures are gpuhal's own errors.
        """


class Libraries(Protocol):
    """The optional part of a `Driver`. It loads each library when that is first asked about."""

    def find(self, name: str, dtype: np.dtype[Any]) -> Library | None:
        """Return the library for problems of this name and dtype, or None if there can be none."""

    def prepare(self, problem: Problem) -> Routine | None:
        """Return a routine from the library that `find` has found, or None to decline."""
