import gc
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests.support import (
    DTYPES,
    Guarded,
    assert_equal,
    assert_same_bits,
    broadcastable,
    launches,
    layouts,
    sample,
    shapes,
)

pytestmark = pytest.mark.filterwarnings("ignore::gpuhal.EmulationWarning")


def array(shape, dtype="float32", seed=0):
    return gh.asarray(sample(shape, dtype, seed))


def assert_as_unfused(fn, *arguments):
    got, want = gh.fuse(fn)(*arguments), fn(*arguments)
    pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
    for fused, unfused in pairs:
        assert_same_bits(fused, unfused.numpy())


@gh.fuse
def lerp(a, b, t):
    return a + t * (b - a)


def lerp_on_host(a, b, t):
    return a + t * (b - a)


def test_the_parts_of_a_complex_value_are_views_of_it(either_way):
    def fn(z):
        whole = z * 2
        real, imag, again = whole.real, np.imag(whole), whole.real
        before = real * imag
        real += 1
        whole *= 1j
        imag -= 3
        return before, whole, real, imag, again

    assert_as_unfused(fn, array(5, "complex64"))
    with pytest.raises(TypeError, match="write to an argument"):
        gh.fuse(lambda z: z.imag.__iadd__(1))(array(5, "complex64"))


def test_numpys_elementwise_functions_take_their_keywords():
    def fn(x):
        return np.round(np.clip(x, a_min=-1, a_max=None), decimals=1) + x.round()

    host = sample(50, "float32")
    assert_same_bits(gh.fuse(fn)(gh.asarray(host)), fn(host))


def test_a_chain_is_one_launch_with_the_bits_of_its_ops():
    def chain(x, y):
        hidden = ops.leaky_relu(gh.tanh(x * 0.3 + y), alpha=0.1)
        return gh.where(x > y, ops.sigmoid(hidden), gh.exp(-abs(hidden)) / 3)

    x, y = array(3000), array(3000, seed=1)
    assert_as_unfused(chain, x, y)
    with launches() as noted:
        gh.fuse(chain)(x, y)
    assert len(noted) == 1


def test_each_intermediate_is_rounded_to_its_dtype():
    def chain(x, n):
        return (x * x + 0.1) / x, (n * n + 100).astype("int32") - 1

    x, n = sample(500, "float16"), sample(500, "int8")
    for got, want in zip(gh.fuse(chain)(gh.asarray(x), gh.asarray(n)), chain(x, n), strict=True):
        assert_same_bits(got, want)


def test_activations_and_gradients_fuse():
    def both_ways(x, dy, rows):
        y, z = ops.elu(x, alpha=0.5), ops.clip(x, -0.3, 0.6)
        gradient = ops.elu_grad(y, dy, alpha=0.5) + ops.clip_grad(z, dy, -0.3, 0.6)
        return ops.select(rows, gradient, ops.relu_grad(ops.relu(x), dy), leading=True)

    assert_as_unfused(both_ways, array((9, 4)), array((9, 4), seed=1), array(9, "bool"))


@settings(max_examples=20)
@given(st.data(), shapes(max_rank=3))
def test_any_layouts_broadcast(data, shape):
    _, a, _, device_a = data.draw(layouts(shape)).place("float32", 1, sample)
    _, b, _, device_b = data.draw(layouts(data.draw(broadcastable(shape)))).place(
        "float32", 2, sample
    )
    base, target, device_base, out = data.draw(layouts(shape)).place("float32", 3)
    assert lerp(device_a, device_b, 0.3, out=out) is out
    target[...] = lerp_on_host(a, b, 0.3)
    assert_same_bits(device_base, base)


def test_a_new_scalar_compiles_nothing():
    @gh.fuse
    def decay(x, rate, step, power):
        return x * (1 - rate**step) + abs(x) ** power

    host = sample(40, "float32")
    x = gh.asarray(host)
    used = set()
    for rate, step, power in (0.9, 1, 2), (0.5, 7, 3.0), (2, 3, 0.5), (0.1, 2, 2.0):
        with launches() as noted:
            got = decay(x, rate, step, power)
        used |= {step.kernel for step in noted}
        want = host * (1 - rate**step) + abs(host) ** power
        np.testing.assert_allclose(got.numpy(), want, atol=1e-6, rtol=1e-6, strict=True)
    assert len(used) == 1


def test_scalars_stay_weak_and_checked_on_repeated_calls():
    a, b = sample(40, "float32"), sample(40, "float32", 1)
    x, y = gh.asarray(a), gh.asarray(b)
    for t in 0.25, 0.1, 3, True, 1e30, np.float32(0.7), -0.0:
        assert_same_bits(lerp(x, y, t), lerp_on_host(a, b, t))
    with pytest.raises(ValueError, match=r"multiply: x1: 1e\+300 is out of range for float32"):
        lerp(x, y, 1e300)


def test_what_it_closes_over_is_never_stale():
    state = {"t": 0.5, "b": array(40, seed=1), "on": True}
    mixed = gh.fuse(lambda a: lerp(a, state["b"], state["t"]) if state["on"] else a)
    a = array(40)
    for change in {}, {"t": 0.125}, {"b": array(40, seed=2)}:
        state |= change
        assert_same_bits(mixed(a), lerp_on_host(a.numpy(), state["b"].numpy(), state["t"]))
    state["on"] = False
    assert mixed(a) is not a
    assert_same_bits(mixed(a), a.numpy())


def test_a_fused_function_inside_another_joins_its_kernel():
    a, b = array(40), array(40, seed=1)
    with launches() as noted:
        got = gh.fuse(lambda: lerp(a, b, t=0.5))()
    assert len(noted) == 1
    assert_same_bits(got, lerp_on_host(a.numpy(), b.numpy(), 0.5))


def test_host_data_may_be_an_argument():
    a, b = sample(40, "float32"), sample(40, "float32", 1)
    assert_same_bits(lerp(a, b=b, t=0.5), lerp_on_host(a, b, 0.5))


def test_numpys_ufuncs_are_traced():
    a, b = sample(40, "float32"), sample(40, "float32", 1)
    fused = gh.fuse(lambda x: np.add(x, np.float32(0.5) * (b - x)))
    assert_same_bits(fused(gh.asarray(a)), lerp_on_host(a, b, 0.5))


def test_results_keep_their_own_shapes_and_container(either_way):
    pair = namedtuple("pair", ["wide", "narrow"])
    x, row = array((5, 20)), array(20, seed=1)
    want = x.numpy() + row.numpy() * 2, row.numpy() * 2
    fused = gh.fuse(lambda x, row: pair(x + (twice := row * 2), twice))
    for got in fused(x, row), fused(x, row, out=(x, row)):
        assert_same_bits(got.wide, want[0])
        assert_same_bits(got.narrow, want[1])


def test_outputs_may_be_the_inputs_with_no_allocation(device):
    a, b = sample(3000, "float32"), sample(3000, "float32", 1)
    x, y = Guarded(a), Guarded(b)
    butterfly = gh.fuse(lambda x, y: (x + y, x - y))
    used = device.memory.used
    device.memory.reset_peak()
    for _ in range(2):
        butterfly(x.array, y.array, out=(x.array, y.array))
        a, b = a + b, a - b
    assert device.memory.peak <= used
    for guarded, want in (x, a), (y, b):
        assert_same_bits(guarded.array, want)
        guarded.check()


def test_an_overlapping_input_is_read_first():
    host = sample(3000, "float32")
    x = gh.asarray(host)
    lerp(x[:-4], x[4:], 0.3, out=x[4:])
    host[4:] = lerp_on_host(host[:-4], host[4:], 0.3)
    assert_same_bits(x, host)


def test_an_intermediate_may_change_in_place(either_way):
    def accumulate(small, large):
        total = alias = small * 2
        total += large
        return alias

    small, large = sample(40, "float16"), sample(40, "float32", 1)
    got = gh.fuse(accumulate)(gh.asarray(small), gh.asarray(large))
    assert_same_bits(got, accumulate(small, large))


def test_a_negative_integer_exponent_is_found_on_the_device(device):
    fused, n = gh.fuse(lambda n, k: n ** (n - k)), gh.asarray([1, 2, 3], "int32")
    assert_equal(fused(n, 1), np.int32([1, 2, 9]))
    fused(n, 2)
    with pytest.raises(ValueError, match="pow: x2 holds -1"):
        device.synchronize()


def test_float64_is_native_or_emulated_op_by_op(device):
    def mixed(x, y):
        return gh.tanh(x) * y + 0.1

    assert_as_unfused(mixed, array(2000), array(2000, "float64", 1))
    if not device.capabilities.float64:
        with gh.emulation("error"), pytest.raises(gh.UnsupportedError, match="has no float64"):
            gh.fuse(mixed)(array(2000), array(2000, "float64", 1))


def test_more_operands_than_a_kernel_takes():
    def polynomial(x):
        total = x
        for k in range(70):
            total = total * x + k
        return total

    host = sample(40, "float32") / 4
    assert_same_bits(gh.fuse(polynomial)(gh.asarray(host)), polynomial(host))


def test_a_plan_records_a_fused_function():
    a, b = array(40), array(40, seed=1)
    replay = gh.plan(lambda a, b: lerp(a, b, 0.3), a, b)
    assert_same_bits(replay(b, a), lerp_on_host(b.numpy(), a.numpy(), 0.3))


def test_threads_share_a_fused_function(device):
    a, b = sample(40, "float32"), sample(40, "float32", 1)
    x, y = gh.asarray(a), gh.asarray(b)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: lerp(x, y, k / 64), range(64)))
    for k, got in enumerate(results):
        assert_same_bits(got, lerp_on_host(a, b, k / 64))


def test_a_fused_function_can_be_sent_to_a_worker():
    cloudpickle = pytest.importorskip("cloudpickle")
    a, b = array(40), array(40, seed=1)
    fused = gh.fuse(lambda a, b, t: a + t * (b - a))
    want = fused(a, b, 0.3).numpy()
    assert_same_bits(cloudpickle.loads(cloudpickle.dumps(fused))(a, b, 0.3), want)


def test_what_it_remembers_is_bounded(monkeypatch):
    monkeypatch.setattr("gpuhal.transforms.fusion.fused._MOST_NODES", 20)
    nodes = []

    @gh.fuse
    def negate(x):
        nodes.append(x._node)
        return -x

    for size in *[0] * 2, *range(2, 40), 0:
        negate(gh.zeros(size, "float32"))
    assert nodes[0] is nodes[1] is not nodes[-1]


def test_it_keeps_no_array_alive():
    x = array(40)
    gone = weakref.ref(x)
    gc.disable()
    try:
        lerp(x, array(40), 0.5)
        del x
        assert gone() is None
    finally:
        gc.enable()


def _adds_to_its_argument(x):
    x += 1
    return x


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (lambda x: x if x > 0 else -x, "cannot branch on an array.*gh.where"),
        (lambda x: 0 < x < 1, "cannot branch"),
        (lambda x: gh.sum(x), "only elementwise"),
        (lambda x: x @ x, "only elementwise"),
        (lambda x: x.sum(), r"cannot trace Array\.sum"),
        (lambda x: np.sum(x), r"cannot trace np\.sum"),
        (lambda x: np.add.reduce(x), r"cannot trace np\.add\.reduce"),
        (lambda x: x * float(x), "cannot read"),
        (lambda x: x[0], "cannot index"),
        (lambda x: ops.gather(x, [0]), "only elementwise"),
        (lambda x: ops.relu_(x), "must be a gh.Array"),
        (_adds_to_its_argument, "cannot let add write to an argument.*out="),
        (lambda x: gh.exp(x, out=gh.empty(3, "float32")), "write to an argument or an outside"),
        (lambda x: None, "must return an array"),
        (lambda x: (), "must return an array"),
        (lambda x: x << 1, "bitwise_left_shift: x1 is float32"),
    ],
)
def test_what_cannot_be_fused_says_so(fn, words):
    with pytest.raises(TypeError, match=words):
        gh.fuse(fn)(array(3))


def test_a_leaked_tracer_is_refused():
    leaked = []

    @gh.fuse
    def leak(x):
        leaked.append(x * 2)
        return x

    leak(x := array(40))
    for use in lambda: leaked[0] + 1, lambda: x * leaked[0], lambda: np.asarray(leaked[0]):
        with pytest.raises(TypeError, match="leaked"):
            use()
    with pytest.raises(TypeError, match="leaked"):
        gh.fuse(lambda x: x + leaked[0])(x)


def test_a_bad_out_is_named():
    x = array(3)
    with pytest.raises(TypeError, match="fuse: out must be float32, got int32"):
        lerp(x, x, 0.5, out=gh.empty(3, "int32"))
    with pytest.raises(ValueError, match=r"fuse: out must have shape \(3,\)"):
        lerp(x, x, 0.5, out=gh.empty(4, "float32"))
    with pytest.raises(ValueError, match="out must have 1 array"):
        lerp(x, x, 0.5, out=(x, x))
    with pytest.raises(ValueError, match="overlap"):
        gh.fuse(lambda x: (x, -x))(x, out=(x, x))


@pytest.mark.wide
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_has_the_bits_of_the_unfused_ops(dtype):
    def mixed(x, y, n):
        chosen = gh.where(x != y, x * y, gh.maximum(x, y))
        return chosen + n, gh.sqrt(abs(x)), gh.sin(n) * x, gh.astype(chosen, "uint8")

    assert_as_unfused(mixed, array(50, dtype), array(50, dtype, 1), array(50, "int8", 2))
