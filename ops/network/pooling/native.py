"""Pooling on the device. Operands are contiguous, and none is empty."""

from math import prod

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, by_name, ceil_div
from gpuhal.engines.reduce.engine import Fold, reduce
from gpuhal.expressions.rows import Row
from gpuhal.hal import UnsupportedError
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.network.pooling.windows import Slide, Windows
from gpuhal.ops.network.rows.native import CPU_LANES, cpu_lanes
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT32
from gpuhal.runtime.view import View, allocate

_BY_LINES = OpKernel(__file__, "cpu.h", "pool_lines")
_BY_OUTPUT = OpKernel(__file__, "gpu.h", "pool_by_output")
_BY_INPUT = OpKernel(__file__, "gpu.h", "unpool_by_input")

_SHARE = Row("avg_pool_grad", "T dy, W count", "dy / count")
_MOST_TAPS = 256  # the reduce engine is better at one larger window that is all of space
_ABSENT = Slide(extent=1, positions=1, taps=1, stride=1, padding=0)


def forward(y: View, x: View, *, windows: Windows, greatest: bool) -> None:
    """Store each window's greatest value, or its mean."""
    on_cpu = x.context.capabilities.cpu_shape
    fills_lanes = on_cpu and prod(windows.after) >= CPU_LANES and x.size <= y.size * _MOST_TAPS
    if windows.is_global and not fills_lanes:
        fold, count = (Fold("EXTREME", True), 1) if greatest else (Fold("SUM"), x.size // y.size)
        reduce(y, x, fold, windows.axes, x.dtype, count)
    elif on_cpu:
        _by_lines(y, x, x, windows, greatest=greatest, gradient=False)
    else:
        _by_elements(_BY_OUTPUT, y, (x,), windows, GREATEST=greatest, WINNERS=False, Y=y.dtype)


def gradient(dx: View, dy: View, x: View | None, *, windows: Windows) -> None:
    """Differentiate max pooling of `x`, or without that, average pooling."""
    wide, greatest = dtypes.wide(dx.dtype), x is not None
    if greatest:
        _require_short_span(windows)
    if windows.is_global and not greatest:
        elementwise.apply(_SHARE, dx, dy, wide.type(dx.size // dy.size))
    elif dx.context.capabilities.cpu_shape:
        sums = dx if dx.dtype is wide else allocate(dx.context, dx.shape, wide)
        _by_lines(sums, x or dy, dy, windows, greatest=greatest, gradient=True)
        if sums is not dx:
            elementwise.copy(dx, sums)
    else:
        winners = dy
        if x is not None:
            winners = allocate(dx.context, dy.shape, INT32)
            _by_elements(_BY_OUTPUT, winners, (x,), windows, GREATEST=True, WINNERS=True, Y=INT32)
        _by_elements(_BY_INPUT, dx, (dy, winners), windows, GREATEST=greatest)


def _require_short_span(windows: Windows) -> None:
    """A winner is kept in 32 bits, as its distance from the first of its window's positions."""
    span = 0
    for slide in windows.slides:
        span = span * slide.extent + min(slide.taps, slide.extent) - 1
    if span + 2 * CPU_LANES >= 2**31:
        raise UnsupportedError("max_pool_grad: one window spans 2^31 positions of x, or more")


def _slides(windows: Windows) -> list[Slide]:
    return [_ABSENT] * (3 - len(windows.slides)) + list(windows.slides)


def _by_lines(
    result: View, x: View, dy: View, windows: Windows, *, greatest: bool, gradient: bool
) -> None:
    """Launch cpu.h. A gradient's task owns all lines of some channels, since windows overlap."""
    context, slides = x.context, _slides(windows)
    outer, inner = prod(windows.before), prod(windows.after)
    types = {"T": x.dtype, "W": dtypes.wide(x.dtype), "Y": result.dtype}
    lanes = cpu_lanes(inner if inner > 1 else slides[2].extent)
    kernel = _BY_LINES.variant(
        context, **types, CPU_LANES=lanes, GREATEST=greatest, GRADIENT=gradient
    )
    tasks, band = outer * slides[0].positions * slides[1].positions, inner
    if gradient:
        bands = ceil_div(2 * context.capabilities.compute_units, outer)
        band = ceil_div(inner, bands * lanes) * lanes
        tasks = outer * ceil_div(inner, band)
    work = prod(windows.shape) * prod(slide.taps for slide in slides)
    scalars = by_name(kernel, tasks=tasks, inner=inner, band=band, table=slides)
    kernel.over(tasks, ceil_div(tasks * CPU_GRAIN, work), (result, x, dy), *scalars)


def _by_elements(
    kernel: OpKernel, result: View, inputs: tuple[View, ...], windows: Windows, **defines: object
) -> None:
    """Launch a kernel of gpu.h, with a thread for each element of its result."""
    slides, inner, dtype = _slides(windows), prod(windows.after), inputs[0].dtype
    variant = kernel.variant(result.context, T=dtype, W=dtypes.wide(dtype), **defines)
    device = result.context.capabilities
    extents = [slide.extent if kernel is _BY_INPUT else slide.positions for slide in slides]
    divisors = [*extents, inner, *(slide.stride for slide in slides)]
    Launches.of(
        variant,
        device,
        ceil_div(result.size, group_size(device)),
        size=result.size,
        inner=inner,
        table=slides,
        divisors=[(each, *walk.divisor(each, 64)) for each in divisors],
    )(result, *inputs)
