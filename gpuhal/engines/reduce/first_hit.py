"""Reductions of bools that the first hit decides: `any`, `all`, `argmax`, `argmin`."""

from dataclasses import dataclass
from functools import partial

from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div
from gpuhal.engines.reduce.planning import merged_axes
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime.dtypes import BOOL, UINT32, DType
from gpuhal.runtime.view import Form, Shape, View, allocate

_KERNEL = OpKernel(__file__, "first_hit.h", "first_hit", {"progress": 0, "x": 0})

_CPU_BLOCK, _CPU_SHORTEST_LINE, _CPU_LEAST_PART = 32768, 1024, 1 << 20
_GPU_THREAD_BYTES, _GPU_GROUPS_PER_UNIT = 128, 4


@dataclass(frozen=True, slots=True)
class _Plan:
    sharing: Launches | None
    """The launch in which several groups search each line, if one would leave the device idle."""
    finishing: Launches


def try_search(y: View, x: View, axes: Shape, wanted: bool) -> bool:
    """Search some axes of `x` for `wanted`, if they are long lines, and say whether that was done.

    A bool `y` gets `wanted` where there is a hit, and any other the hit's position or else 0.
    """
    if x.size < CPU_GRAIN or not y.contiguous or y.overlaps(x):
        return False
    if (plan := _plan(x.form or x.find_form(), x.offset % 16 == 0, axes, y.dtype, wanted)) is None:
        return False
    progress = y
    if plan.sharing:
        progress = allocate(y.context, (y.size, 2), UINT32)
        elementwise.copy(progress, UINT32.type(0))
        plan.sharing(y, progress, x)
    plan.finishing(y, progress, x)
    return True


@plan_cache(256)
def _plan(x: Form, aligned: bool, axes: Shape, result: DType, wanted: bool) -> _Plan | None:
    """Work out the launches. Return None if a fold is as quick, or while the kernel compiles."""
    device = x.context.capabilities
    kept = merged_axes([x], [a for a in range(len(x.shape)) if a not in axes], numbered=True)
    reduced = merged_axes([x], axes, numbered=result is not BOOL)
    (lines, (line_step, _)), (length, (step, _)) = kept[0], reduced[0]
    if len(kept) > 1 or len(reduced) > 1 or step != 1:
        return None
    if device.cpu_shape:
        block, worthwhile = _CPU_BLOCK, length >= _CPU_SHORTEST_LINE
        few = lines < 2 * device.compute_units
        parts = max(min(device.compute_units, length // _CPU_LEAST_PART), 1) if few else 1
    else:
        block = _GPU_THREAD_BYTES * group_size(device)
        groups = _GPU_GROUPS_PER_UNIT * device.compute_units
        parts = ceil_div(groups, lines)
        worthwhile = aligned and line_step % 16 == 0 and length >= 2 * parts * block
    if not worthwhile or not (kernel := _KERNEL.if_ready(x.context, Y=result, BLOCK=block)):
        return None
    launches = partial(Launches.of, kernel, device, length=length, line_step=line_step)
    sharing = launches(lines * parts, parts=parts, resumes=False, wanted=wanted)
    finishing = launches(lines, parts=1, resumes=parts > 1, wanted=wanted)
    return _Plan(sharing if parts > 1 else None, finishing)
