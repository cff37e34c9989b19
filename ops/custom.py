"""Users' own ops: a kernel, and a host function for devices that cannot run it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from numpy.typing import DTypeLike

from gpuhal.arrays import execution
from gpuhal.dispatch import binding, operands, registry
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.user_kernel import Kernel
from gpuhal.kernels.user.definition import Call
from gpuhal.runtime.dtypes import DTYPES, DTYPES_BY_NAME, needs_float64, scalar, supported

# Users may take the name of any other op of ours, so that adding an op never breaks a program.
_RESERVED = frozenset(
    """
    add_ apply_adam astype batch_norm_grad batch_norm_inference batch_norm_training bits clamp_
    clip clip_grad elu elu_grad exp exp_grad gather gather_nd integers leaky_relu
    leaky_relu_grad normal relu relu6 relu6_grad relu_ relu_grad scatter scatter_nd select
    sigmoid sigmoid_grad snapshot sqrt sqrt_grad strided_slice strided_slice_grad tanh tanh_grad
    tensor_array tensor_list truncated_normal uniform
    """.split()  # noqa: SIM905
)


def register_op(
    name: str,
    kernel: Kernel,
    host: Callable[..., object] | None = None,
    *,
    dtypes: Iterable[DTypeLike] | None = None,
) -> Callable[..., None]:
    """Enter a kernel as an op, and return a function that is called as the kernel is.

    The op then follows `gh.emulation`, and `gh.support` knows it. When it is emulated, `host` gets
    the same arguments as NumPy arrays and scalars, and changes in place those that the kernel
    writes. `dtypes` limits the dtype of the kernel's first parameter. A name from the Array API,
    such as `"sum"`, is free to take; `gh.support` then answers for this op.

    >>> def halve_on_host(x, n):
    ...     x[:n] /= 2
    >>> source = "HAL_KERNEL void f(HAL_GLOBAL T *x, i64 n) { HAL_FOR(i, n) x[i] /= 2; }"
    >>> halve = gh.register_op("halve", gh.Kernel(source), halve_on_host)
    >>> x = gh.full(2, 3.0)
    >>> halve(x, 2, size=2)
    >>> x.numpy()
    array([1.5, 1.5])
    """
    if not isinstance(name, str) or not name:
        raise TypeError(f"register_op: name must be a string that is not empty, got {name!r}")
    if not isinstance(kernel, Kernel):
        raise TypeError(f"register_op: kernel must be a gh.Kernel, got {type(kernel).__name__}")
    if host is not None and not callable(host):
        raise TypeError(f"register_op: host must be a function or None, got {host!r}")
    definition = kernel._definition
    parameters = definition.parameters
    written = {place: True for place, parameter in enumerate(parameters) if parameter.written}
    if not written:
        raise ValueError(f"register_op: the kernel {kernel.name} writes no array")
    allowed = DTYPES if dtypes is None else tuple(supported(d, "register_op") for d in dtypes)
    fixed = [DTYPES_BY_NAME.get(kernel._defines.get(p.type, p.type)) for p in parameters]
    if fixed[0] is not None:
        allowed = (fixed[0],) if fixed[0] in allowed else ()
    float64 = any(dtype is not None and needs_float64(dtype) for dtype in fixed)
    op = registry.Implementation(name, kernel, host, allowed, uses_float64=float64)
    # This imports all our ops, so that none can be registered later and take the name back.
    holder = registry.all_ops().get(name)
    if holder and (name in _RESERVED or isinstance(holder.native, Kernel)):
        raise ValueError(f"register_op: there is already an op called {name!r}")
    registry.register(op)

    def on_host(decided: Call, *values: Any) -> None:
        """Call `host`, with a NumPy scalar for each scalar that was on the device."""
        assert host
        given, on_device = list(values), dict(decided.on_device)
        for place, each in enumerate(parameters):
            if each.name in on_device:
                dtype = definition.dtype_of(each, decided)
                if dtype.kind in "iu":
                    given[place] = scalar(values[place], dtype, f"{name}: {each.name}")
                else:
                    given[place] = values[place].astype(dtype)[()]
        host(*given)

    def call(*arguments: object, **launch: Any) -> None:
        context = operands.context_for(name, *arguments)
        decided = binding.classify(definition, arguments)
        used = [dtype for _, dtype in definition.dtypes(decided)]
        registry.require_dtype(op, used[0], parameters[0].name)
        if registry.must_emulate(op, used[0], context.device, any(map(needs_float64, used))):
            values = binding.checked(definition, decided, arguments)
            outputs = {place: True for place in written if values[place] is not None}
            if not outputs:
                raise TypeError(f"{name}: every array that it writes is None")
            execution.emulate(partial(on_host, decided), values, outputs, {})
        else:
            kernel(*arguments, **launch)

    call.__name__ = call.__qualname__ = name
    return unscheduled_op(call)
