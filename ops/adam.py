"""Adam, in one pass over its arrays."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import POSITIONAL, op, unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, levels_to_user, register, require_dtype
from gpuhal.engines import elementwise
from gpuhal.engines.elementwise import Operand
from gpuhal.expressions.nodes import Expression, cast
from gpuhal.expressions.rows import Row
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes
from gpuhal.runtime.block import Block
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import FLOAT32, FLOAT64, HostArray, of_kinds
from gpuhal.runtime.view import View

_NAME = "apply_adam"
_NARROW_MOMENTS = (
    f"{_NAME}: float16 moments lose small gradients, and bfloat16 moments stop decaying; make m "
    "and v float32, even where var is narrower"
)

# 1 - beta^step is taken as -expm1(step log(beta)), which does not cancel. The device computes it
# wherever the step comes from, so the bits are the same either way.
_STEP_SIZE = Row(
    "step_size",
    "T lr, T step, T log_beta1, T log_beta2",
    "lr * hal_sqrt(T, -hal_expm1(T, step * log_beta2)) / -hal_expm1(T, step * log_beta1)",
)
_MEAN = Row("mean", "T m, T grad, T rate", "m + (grad - m) * rate")
_MEAN_SQUARE = Row("mean_square", "T v, T grad, T rate", "v + (grad * grad - v) * rate")
_AHEAD = Row(
    "ahead", "T m, T grad, T beta1, T rate, b8 nesterov", "nesterov ? beta1 * m + rate * grad : m"
)
_DESCEND = Row(
    "descend", "T var, T m, T v, T size, T epsilon", "var - m * size / (hal_sqrt(T, v) + epsilon)"
)
_UNLESS = Row("unless", "T old, T updated, u32 failed", "failed ? old : updated")
_CHECK_STEP = OpKernel(__file__, "adam.h", "check_step")


def _updated(*values: Expression) -> tuple[Expression, ...]:
    """Return the new var, m and v, from the old ones and the inputs of `_update_on_host`."""
    *numbers, nesterov, failed = values
    wide = dtypes.wide(numbers[0].dtype)
    var, m, v, grad, lr, step, log_beta1, log_beta2, beta1, rate1, rate2, epsilon = (
        cast(each, wide) for each in numbers
    )
    new_m, new_v = _MEAN(m, grad, rate1), _MEAN_SQUARE(v, grad, rate2)
    ahead = _AHEAD(new_m, grad, beta1, rate1, nesterov)
    new_var = _DESCEND(var, ahead, new_v, _STEP_SIZE(lr, step, log_beta1, log_beta2), epsilon)
    return _UNLESS(var, new_var, failed), _UNLESS(m, new_m, failed), _UNLESS(v, new_v, failed)


def _update(var: View, m: View, v: View, *inputs: Operand) -> None:
    elementwise.run(_NAME, _updated, (var, m, v), inputs, in_place=True)


def _update_on_host(var: HostArray, m: HostArray, v: HostArray, *inputs: Any) -> None:
    wide = dtypes.wide(var.dtype)
    grad, lr, step, log_beta1, log_beta2, beta1, rate1, rate2, epsilon, nesterov, failed = (
        np.asarray(value, wide) for value in inputs
    )
    if not failed:
        alpha = lr * np.sqrt(-np.expm1(step * log_beta2)) / -np.expm1(step * log_beta1)
        new_m, new_v = m + (grad - m) * rate1, v + (grad * grad - v) * rate2
        ahead = beta1 * new_m + rate1 * grad if nesterov else new_m
        var[...], m[...], v[...] = var - ahead * alpha / (np.sqrt(new_v) + epsilon), new_m, new_v


_ADAM = register(Implementation(_NAME, _update, _update_on_host, of_kinds("f"), in_place=True))


@unscheduled_op
def apply_adam(
    var: Array | Sequence[Array],
    m: Array | Sequence[Array],
    v: Array | Sequence[Array],
    grad: Readable,
    *,
    lr: float | Array,
    step: int | Array | None = None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    nesterov: bool = False,
    beta1_power: float | None = None,
    beta2_power: float | None = None,
) -> None:
    """Take one Adam step in place, on four arrays of one shape or on four lists of them.

        m += (grad - m) * (1 - beta1);  v += (grad**2 - v) * (1 - beta2)
        var -= lr * sqrt(1 - beta2**step) / (1 - beta1**step) * m / (sqrt(v) + epsilon)

    `epsilon` joins the uncorrected `sqrt(v)`, as in TensorFlow. With `nesterov`, the last line has
    `beta1 * m + (1 - beta1) * grad` for `m`.

    float16 and bfloat16 compute in float32. Give such a `var` float32 moments; narrower ones warn.
    In float16, `v` rounds to 0 for gradients below about 0.005 and steps come out far too long. In
    bfloat16, `0.999 * v` rounds back to `v`.

    Give `step`, counted from 1, or both powers. `lr` and `step` may be 0-d arrays on the device;
    such a step below 1 changes nothing, and the next wait raises `ValueError`. Lists are checked
    whole before any array changes.

    >>> var, m, v = gh.ones(1), gh.zeros(1), gh.zeros(1)
    >>> ops.apply_adam(var, m, v, [3.0], lr=0.25, step=1, epsilon=0)
    >>> var.numpy()
    array([0.75])
    """
    listed = _as_lists(var, m, v, grad)
    context = operands.context_for(_NAME, *(x for each in listed for x in each), lr, step)
    groups = [
        _checked(each, "" if isinstance(var, Array) else f"[{i}]") for i, each in enumerate(listed)
    ]
    written = _apart([view for state, _ in groups for view in state])
    rate, count = _rate_and_count(lr, step, beta1_power, beta2_power)
    betas = [_fraction(beta1, "beta1"), _fraction(beta2, "beta2")]
    bases = betas
    if step is None:
        bases = [_fraction(beta1_power, "beta1_power"), _fraction(beta2_power, "beta2_power")]
    if not (offset := _number(epsilon, "epsilon")) >= 0:
        raise ValueError(f"{_NAME}: epsilon must not be negative, got {epsilon}")
    logs = [math.log(base) if base else -math.inf for base in bases]
    numbers = [*logs, betas[0], 1 - betas[0], 1 - betas[1], offset]

    if any(dtypes.is_narrow(moment.dtype) for state, _ in groups for moment in state[1:]):
        warnings.warn(_NARROW_MOMENTS, stacklevel=levels_to_user())

    # All that can fail, uploads and copies too, comes before the first change.
    def ready(source: Source, dtype: dtypes.DType) -> Operand:
        operand = casting.for_kernel(source, dtype, context)
        if isinstance(operand, View):
            return elementwise.apart_from(operand, *written.get(operand.block, ()))
        return operand

    wides = {dtypes.wide(state[0].dtype) for state, _ in groups}
    shared = {w: [ready(rate, w), ready(count, w), *map(w.type, numbers)] for w in wides}
    gradients = [ready(gradient, dtypes.wide(state[0].dtype)) for state, gradient in groups]
    for state, _ in groups:
        execution.admit(_ADAM, state[0].dtype, context)

    with ExitStack() as stack:
        failed: Operand = np.uint32(0)
        if isinstance(count, View):
            outputs = [view for state, _ in groups for view in state]
            failed = stack.enter_context(Checked(context, _bad_step, outputs))
            seen = ready(count, FLOAT32)
            assert isinstance(seen, View)
            _CHECK_STEP.variant(context, T=seen.dtype).launch(
                (1, 1, 1), (1, 1, 1), (failed, seen), ()
            )
        for (state, _), gradient in zip(groups, gradients, strict=True):
            dtype = state[0].dtype
            inputs = gradient, *shared[dtypes.wide(dtype)], np.bool_(nesterov), failed
            _apply(*(wrap(x) if isinstance(x, View) else x for x in (*state, *inputs)))


@op(name=_NAME, scalars=POSITIONAL)
def _apply(*given: Any) -> None:
    """Update one var, m and v by the inputs that follow them, which have been checked."""
    values = [each._view if isinstance(each, Array) else each for each in given]
    execution.run(_ADAM, values[0].dtype, values[:3], values[3:])


def _bad_step(code: int, value: int) -> Exception:
    return ValueError(f"{_NAME}: step counts from 1, got {value}")


def _as_lists(var: Any, m: Any, v: Any, grad: Any) -> list[tuple[Any, ...]]:
    if not isinstance(var, list | tuple):
        return [(var, m, v, grad)]
    for name, each in {"m": m, "v": v, "grad": grad}.items():
        if not isinstance(each, list | tuple):
            raise TypeError(f"{_NAME}: var is a list, so {name} must be, got {type(each).__name__}")
        if len(each) != len(var):
            raise ValueError(f"{_NAME}: var has {len(var)} arrays, and {name} has {len(each)}")
    return list(zip(var, m, v, grad, strict=True))


def _checked(arrays: tuple[Any, ...], place: str) -> tuple[list[View], Source]:
    names = [f"{_NAME}: {name}{place}" for name in ("var", "m", "v", "grad")]
    state = [operands.writable(array, name) for array, name in zip(arrays[:3], names, strict=False)]
    dtype, shape = state[0].dtype, state[0].shape
    require_dtype(_ADAM, dtype, f"var{place}")
    for view, name in zip(state, names, strict=False):
        if view.dtype not in (dtype, dtypes.wide(dtype)):
            raise TypeError(f"{name} is {view.dtype}, and var{place} is {dtype}")
    gradient = operands.source_like(arrays[3], dtypes.wide(dtype), names[3])
    for own, name in zip((*(view.shape for view in state), gradient.shape), names, strict=True):
        if own != shape:
            raise ValueError(f"{name} has shape {own}, and var{place} has {shape}")
    return state, gradient


def _apart(views: list[View]) -> dict[Block, list[View]]:
    """Refuse written arrays that overlap, and return them by block."""
    if any(operands.overlapping(views)):
        raise ValueError(f"{_NAME}: the arrays of var, m and v must not overlap")
    by_block = defaultdict(list)
    for view in views:
        by_block[view.block].append(view)
    return by_block


def _rate_and_count(lr: Any, step: Any, power1: Any, power2: Any) -> tuple[Source, Source]:
    if not (step is None) == (power1 is not None) == (power2 is not None):
        raise TypeError(f"{_NAME}: give either step, or both beta1_power and beta2_power")
    rate, count = _constant(lr, "lr"), _constant(1 if step is None else step, "step")
    if not isinstance(count, View) and not count >= 1:
        raise _bad_step(1, step)
    return rate, count


def _constant(value: Any, name: str) -> Source:
    if not isinstance(value, Array):
        return np.asarray(_number(value, name))
    if value.shape:
        raise ValueError(f"{_NAME}: {name} must be a scalar or 0-d, got shape {value.shape}")
    if dtypes.like(value.dtype).kind not in "iuf":
        raise TypeError(f"{_NAME}: {name} must be real, got {value.dtype}")
    return value._view


def _number(value: Any, name: str) -> float:
    dtypes.scalar(value, FLOAT32, f"{_NAME}: {name}")  # it must fit the narrowest type
    return float(dtypes.scalar(value, FLOAT64, name).item())


def _fraction(value: Any, name: str) -> float:
    if not 0 <= (number := _number(value, name)) < 1:
        raise ValueError(f"{_NAME}: {name} must be at least 0 and below 1, got {value}")
    return number
