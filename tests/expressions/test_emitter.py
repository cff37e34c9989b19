"""The emitter's C, compiled and run as a user's kernel."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.expressions.emitter import Passing, emit_kernel
from gpuhal.expressions.nodes import Computation
from gpuhal.expressions.rows import Row
from gpuhal.runtime.dtypes import FLOAT16, FLOAT32, INT8
from tests.support import assert_same_bits, sample

ADD = Row("add", np.add, {"biufc": "hal_add(T, x1, x2)"})
CUBE = Row("cube", "T x", {"f": "const W square = x * x; square * x"})
LOOP = """HAL_KERNEL void ${op}($parameters, i64 n) {
    $constants
    $each(outputs) $name += 1; $end
    HAL_FOR(i, n) $compute($name[i] -> $name[i])
}"""


def test_a_function_casts_its_operands_and_rounds_each_value_to_its_dtype():
    cubed = Computation.trace("cubed", lambda a, b: CUBE(ADD(a, b)), [INT8, FLOAT16], [FLOAT32])
    source = emit_kernel(cubed, LOOP, [Passing.ARRAY] * 2)
    a, b, y = sample(50, "int8") // 8, sample(50, "float16"), gh.empty(51, "float32")
    gh.Kernel(source)(y, a, b, 50, size=50)
    total = (a + b).astype("float32")
    assert_same_bits(y[1:], (total * total * total).astype("float16").astype("float32"))


def test_a_loop_gets_each_kind_of_input_and_several_outputs():
    def compute(old, x, uniform, scalar):
        shift = ADD(uniform, scalar)
        return ADD(old, shift), ADD(x, shift)

    computation = Computation.trace("shifted", compute, [FLOAT32] * 4, [FLOAT32] * 2)
    passing = Passing.OUTPUT, Passing.ARRAY, Passing.UNIFORM, Passing.SCALAR
    source = emit_kernel(computation, LOOP, passing)
    first, second = gh.asarray([1, 2, 3], "float32"), gh.zeros(3, "float32")
    gh.Kernel(source)(first, second, [5, 6], [10], [20], 2, size=2)
    assert (first.tolist(), second.tolist()) == ([1, 32, 33], [0, 35, 36])
    assert source.splitlines()[-4].count("compute_add") == 1  # the shift, before the loop


@pytest.mark.host_only
def test_a_shared_value_is_computed_once_however_long_the_chain():
    def doubled(x):
        for _ in range(3000):
            x = ADD(x, x)
        return x

    assert len(Computation.trace("doubled", doubled, [INT8], [INT8]).in_order()) == 3000


@pytest.mark.host_only
def test_a_row_names_the_operands_that_it_is_not_defined_for():
    with pytest.raises(TypeError, match="cube: x is int8, and the op is defined for float16"):
        CUBE.function([INT8])
    with pytest.raises(TypeError, match="x1 is float32 and x2 is a Python int, for which"):
        Row("shift", np.left_shift, "").function([FLOAT32, int])
