"""Cholesky, LU and solving for large matrices: by the library, or else by our own kernels.

The operands are those of `gpuhal.hal.libraries`. Our algorithms halve the columns until a kernel
can take them, so that nearly all the arithmetic is in matrix products.
"""

from typing import Any

from gpuhal.arrays.array import wrap
from gpuhal.dispatch.vendor_libraries import try_call
from gpuhal.engines.launching import CPU_GRAIN, ceil_div
from gpuhal.engines.matmul.engine import multiply
from gpuhal.engines.walk import element_strides
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.elementwise.arithmetic import subtract
from gpuhal.ops.elementwise.parts import conj
from gpuhal.ops.linalg.small import BLOCK, elimination_defines
from gpuhal.ops.linalg.stacks import column_major_like, steps, transposed, window
from gpuhal.runtime.dtypes import INT32
from gpuhal.runtime.view import View, allocate

_LU_PANEL, _CHOLESKY_BLOCK, _EXCHANGE_ROWS, _SUBSTITUTE, _DETERMINANT = (
    OpKernel(__file__, "blocked.h", name)
    for name in ("lu_panel", "cholesky_block", "exchange_rows", "substitute", "determinant_of_lu")
)
_ALL = slice(None)


def cholesky(a: View, info: View) -> None:
    """Replace the lower triangles by the factors."""
    if not try_call("cholesky", [a, info], []):
        _cholesky(a, info, 0, a.shape[1])


def lu(a: View, info: View) -> View:
    """Replace the matrices by L and U, and return the pivots."""
    pivots = allocate(a.context, a.shape[:2], INT32)
    if not try_call("lu", [a, pivots, info], []):
        _lu(a, pivots, info, 0, a.shape[1])
    return pivots


def solve(a: View, b: View, info: View) -> None:
    """Replace `b` by the solutions, and spoil `a`."""
    if not try_call("solve", [a, b, info], []):
        _exchange_rows(b, lu(a, info), 0, a.shape[1])
        _solve_triangular(a, b, lower=True, unit=True)
        _solve_triangular(a, b, lower=False, unit=False)


def determinant(y: View, logarithm: View | None, a: View, info: View) -> None:
    """Store the determinants, or given `logarithm` their signs and logarithms. It spoils `a`."""
    (count, n, _), pivots = a.shape, lu(a, info)
    views = [y, logarithm or info, a, pivots]  # with no logarithm, nothing is stored in its place
    grain = ceil_div(CPU_GRAIN, n)
    _variant(_DETERMINANT, a).over(count, grain, views, count, n, logarithm is not None)


def _variant(kernel: OpKernel, a: View) -> Variant:
    return kernel.variant(a.context, **elimination_defines(a.dtype), SIZE=0)


def _by_groups(kernel: OpKernel, views: list[View], *scalars: Any) -> None:
    """Launch a group for each matrix of the first view."""
    (count, n, _), variant = views[0].shape, _variant(kernel, views[0])
    groups = variant.groups_for(count * variant.group_size)
    variant.launch((groups, 1, 1), (variant.group_size, 1, 1), views, (count, n, *scalars))


def _middle(first: int, stop: int) -> int:
    return first + ceil_div(stop - first, 2 * BLOCK) * BLOCK


def _subtract_product(y: View, a: View, b: View) -> None:
    if abs(y.strides[1]) < abs(y.strides[2]):  # the product comes out row-major
        y, a, b = transposed(y), transposed(b), transposed(a)
    product = allocate(y.context, y.shape, y.dtype)
    multiply(product, a, b)
    subtract(target := wrap(y), wrap(product), out=target)


def _conjugated(x: View) -> View:
    return conj(wrap(x), out=wrap(column_major_like(x)))._view if x.dtype.kind == "c" else x


def _exchange_rows(x: View, pivots: View, first: int, stop: int) -> None:
    count, n, columns = x.shape
    tasks, step, grain = count * columns, element_strides(x)[0], ceil_div(CPU_GRAIN, n)
    _variant(_EXCHANGE_ROWS, x).over(
        tasks, grain, [x, pivots], tasks, columns, step, n, first, stop
    )


def _solve_triangular(t: View, x: View, *, lower: bool, unit: bool) -> None:
    """Replace `x` by the solutions for a triangle of column-major `t`. `unit` is for the lower."""
    count, n, columns = x.shape
    if n <= BLOCK:
        step, _, lead = element_strides(t)
        tasks = count * columns
        scalars = steps(x), tasks, columns, step, lead, n, lower, unit
        _variant(_SUBSTITUTE, x).over(tasks, ceil_div(CPU_GRAIN, n * n), [x, t], *scalars)
        return
    halves = slice(_middle(0, n)), slice(_middle(0, n), n)
    early, late = halves if lower else halves[::-1]
    known, rest = window(x, early, _ALL), window(x, late, _ALL)
    _solve_triangular(window(t, early, early), known, lower=lower, unit=unit)
    _subtract_product(rest, window(t, late, early), known)
    _solve_triangular(window(t, late, late), rest, lower=lower, unit=unit)


def _lu(a: View, pivots: View, info: View, first: int, stop: int) -> None:
    """Factorise the columns from `first` to `stop`, from the diagonal down."""
    if stop - first <= BLOCK:
        _by_groups(_LU_PANEL, [a, pivots, info], first, stop - first)
        return
    middle = _middle(first, stop)
    left, right, below = slice(first, middle), slice(middle, stop), slice(middle, None)
    upper = window(a, left, right)
    _lu(a, pivots, info, first, middle)
    _exchange_rows(window(a, _ALL, right), pivots, first, middle)
    _solve_triangular(window(a, left, left), upper, lower=True, unit=True)
    _subtract_product(window(a, below, right), window(a, below, left), upper)
    _lu(a, pivots, info, middle, stop)
    _exchange_rows(window(a, _ALL, left), pivots, middle, stop)


def _cholesky(a: View, info: View, first: int, stop: int) -> None:
    """Factorise the square on the diagonal from `first` to `stop`."""
    if stop - first <= BLOCK:
        _by_groups(_CHOLESKY_BLOCK, [a, info], first, stop - first)
        return
    middle = _middle(first, stop)
    early, late = slice(first, middle), slice(middle, stop)
    corner, below = window(a, early, early), window(a, late, early)
    _cholesky(a, info, first, middle)
    _solve_triangular(_conjugated(corner), transposed(below), lower=True, unit=False)
    _subtract_product(window(a, late, late), below, transposed(_conjugated(below)))
    _cholesky(a, info, middle, stop)
