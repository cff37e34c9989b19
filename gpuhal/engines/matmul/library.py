"""Which matrix products a vendor's BLAS gets, and in what form."""

from gpuhal.dispatch import vendor_libraries
from gpuhal.engines import elementwise
from gpuhal.runtime import layout
from gpuhal.runtime.view import View

# The least multiplications in one matrix, and in all. A host's library costs a wait for the stream
# and then a call for each matrix; a GPU's has tiles that small matrices leave idle.
_LEAST_ON_CPU = 2**15, 2**21
_LEAST_ON_GPU = 2**12, 2**20
FEW_RESULTS = 32  # in one matrix


def try_library(y: View, a: View, b: View) -> bool:
    """Do as `engine.multiply` does for a contiguous `y` that overlaps nothing, or return False.

    The choice follows from the shapes alone. A product with a vector, or with few results, only
    streams memory. Our own kernel does that as quickly, and with compensated sums.
    """
    rows, columns, depth = *y.shape[-2:], a.shape[-1]
    each, total = _LEAST_ON_CPU if y.context.capabilities.kind == "cpu" else _LEAST_ON_GPU
    if min(rows, columns) == 1 or rows * columns <= FEW_RESULTS:
        return False
    if rows * columns * depth < each or y.size * depth < total:
        return False
    if not vendor_libraries.usable(y.context, "product", y.dtype):
        return False
    return _multiply(y, _for_blas(a), _for_blas(b))


def _for_blas(x: View) -> View:
    """Return an operand whose matrices a BLAS can address, copying each distinct one if need be."""
    (rows, columns), (down, across), itemsize = x.shape[-2:], x.strides[-2:], x.dtype.itemsize
    row_major = across == itemsize and down >= columns * itemsize
    column_major = down == itemsize and across >= rows * itemsize
    if (row_major or column_major) and min(x.strides) >= 0:
        return x
    batch = zip(x.shape[:-2], x.strides, strict=False)
    distinct = x.arranged((*(n if stride else 1 for n, stride in batch), rows, columns), x.strides)
    return layout.broadcast(elementwise.copied(distinct), x.shape)


def _multiply(y: View, a: View, b: View) -> bool:
    """Make one call if the leading axes merge into one, and else go through the first of them."""
    count = y.size // (y.shape[-2] * y.shape[-1])
    stacks = [stack for x in (y, a, b) if (stack := _as_stack(x, count))]
    if len(stacks) == 3:
        return vendor_libraries.try_call("product", stacks[:1], stacks[1:])
    return all(_multiply(*(layout.index(x, k) for x in (y, a, b))) for k in range(y.shape[0]))


def _as_stack(x: View, count: int) -> View | None:
    starts = layout.reshape(x.arranged(x.shape[:-2], x.strides[:-2]), (count,))
    if starts is None:
        return None
    stride = starts.strides[0] if count > 1 else 0
    return x.arranged((count, *x.shape[-2:]), (stride, *x.strides[-2:]))
