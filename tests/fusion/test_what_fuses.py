"""Which launches plain array code makes, and that they give the bits of the ops one by one."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch.op import Op
from gpuhal.engines.fusion import evaluator
from gpuhal.kernels import background
from tests.support import assert_equal, assert_same_bits, launches, run_python, sample

pytestmark = pytest.mark.usefixtures("at_once")


def ops_of(function, *hosts):
    """Return the names of a function's launches, having compared it with fusion off."""
    with gh.fusion("off"):
        want = function(*map(gh.asarray, hosts)).numpy()
    arrays = [gh.asarray(each) for each in hosts]
    with gh.profile() as measured:
        got = function(*arrays).numpy()
    assert_same_bits(got, want)
    return [span.op for span in measured.spans if span.kind == "kernel"]


def stencil(a, b):
    b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
    return b


def in_place(a, b):
    b -= a * 3
    return b


def into_out(a, b):
    return gh.add(a * 3, 1, out=b)


def shared(a, b):
    both = a + b
    return both * both - both


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (stencil, "add, multiply, setitem"),
        (in_place, "multiply, subtract"),
        (into_out, "multiply, add"),
        (shared, "add, multiply, subtract"),
        (lambda a, b: gh.where(a > b, a, b[0] * 2), "greater, multiply, where"),
        (lambda a, b: ops.leaky_relu(a - b[:, :1], alpha=0.5), "subtract, leaky_relu"),
        (lambda a, b: (a * 9).astype("int16") + b[::-1], "multiply, astype, add"),
        (lambda a, b: ops.clip(a - b, -1, np.array(0.5, "float32")), "subtract, clip"),
        (lambda a, b: np.maximum(a - b, 0), "subtract, maximum"),
    ],
)
def test_one_launch_is_named_for_its_ops(function, name):
    hosts = sample((21, 23), "float32"), sample((21, 23), "float32", seed=1)
    assert ops_of(function, *hosts) == [f"fused {name}"]


def test_a_stencil_gives_numpys_bits_and_takes_no_memory(memory):
    a, b = sample((21, 23), "float32"), sample((21, 23), "float32", seed=1)
    x, y = gh.asarray(a), gh.asarray(b)
    memory.reset_peak()
    stencil(x, y)
    assert memory.peak == memory.used
    assert_same_bits(y, stencil(a, b))


def test_each_op_rounds_as_it_does_alone():
    a, b = sample(500, "float16"), sample(500, "float16", seed=1)
    x, y = gh.asarray(a), gh.asarray(b)
    assert_same_bits(x * y + x * 0.1, a * b + a * 0.1)
    assert_same_bits(x.astype("float32") * y - x, a.astype("float32") * b - a)


def test_no_algebra_is_done_on_values():
    x = gh.asarray([np.nan, np.inf, 1], "float32")
    assert_equal(x * 0 + 0, np.float32([np.nan, np.nan, 0]))
    assert ((x * (1 / 3) + 0).numpy().view("uint32"))[2] == 0x3EAAAAAB


def add_one_60_times(x):
    for _ in range(60):
        x = x + 1.0
    return x


@pytest.mark.parametrize("marked", [lambda f: f, gh.fuse], ids=["plain", "gh.fuse"])
def test_sixty_scalars_take_two_launches_at_most(marked):
    assert 1 <= len(ops_of(marked(add_one_60_times), sample(40, "float32"))) <= 2


def test_any_number_of_arrays_is_split_among_kernels():
    hosts = [sample(9, "int32", seed) for seed in range(130)]
    arrays = [gh.asarray(each) for each in hosts]
    with launches() as noted:
        assert_same_bits(sum(arrays[1:], arrays[0]), sum(hosts[1:], hosts[0]))
    assert 3 <= len(noted) <= 8


@pytest.mark.large
def test_a_loop_that_is_never_read_does_not_pile_up():
    x = gh.zeros(4, "int32")
    with launches() as noted:
        for _ in range(3000):
            x = ~x
        assert noted
    assert_equal(x, np.zeros(4, "int32"))


def test_a_costly_value_is_not_computed_for_each_element_that_it_is_broadcast_to():
    hosts = sample((30, 1), "float32"), sample((30, 40), "float32")
    names = ops_of(lambda a, b: gh.exp(a * 2) * b + 1, *hosts)
    assert names == ["fused multiply, exp", "fused multiply, add"]


def test_a_named_intermediate_stays_pending_and_can_still_be_read():
    host = sample(40, "int32")
    x = gh.asarray(host)
    doubled = x * 2
    with launches() as noted:
        (doubled + 1)[0]
    assert len(noted) == 1
    assert_same_bits(doubled, host * 2)


def test_a_value_that_is_used_over_and_over_is_stored_in_the_end():
    x, y = gh.ones(40, "float32"), gh.zeros(40, "float32")
    costly = gh.exp(x)
    with gh.profile() as measured:
        for _ in range(10):
            y += costly
    assert sum("exp" in span.op for span in measured.spans) <= 3


@pytest.mark.parametrize("consumed", [0, 1])
def test_a_recurrence_is_not_computed_from_its_start_at_each_step(monkeypatch, consumed):
    def run(u, v, rows):
        for row in rows:
            u, v = u * 3 + v, v + 1
            row[...] = (u, v)[consumed]

    monkeypatch.setattr(evaluator, "HOT_RUNS", 10**9)
    hosts = sample(5, "int32"), sample(5, "int32", seed=1), np.zeros((30, 5), "int32")
    arrays = [gh.asarray(each) for each in hosts]
    with launches() as noted:
        run(*arrays)
    run(*hosts)
    assert_same_bits(arrays[2], hosts[2])
    assert len(noted) <= 3 * 4 * 30


@pytest.mark.large
def test_a_long_chain_of_kept_arrays_can_be_read_backwards(monkeypatch):
    monkeypatch.setattr(evaluator, "HOT_RUNS", 10**9)
    kept = [gh.zeros(1, "int32")]
    for _ in range(500):
        kept.append(kept[-1] + 1)
    with launches() as noted:
        firsts = [each[0] for each in reversed(kept)]
    assert len(noted) <= 3 * 500
    assert_equal(gh.stack(firsts), np.arange(501, dtype="int32")[::-1])


def test_dropped_work_runs_only_in_a_profile():
    x = gh.ones(4, "float32")
    with launches() as noted:
        x + 1
        x.device.synchronize()
    assert not noted
    with gh.profile() as measured:
        x + 1
    assert [span.op for span in measured.spans if span.kind == "kernel"] == ["add"]


def test_a_plan_fuses_at_once(monkeypatch):
    monkeypatch.setattr(evaluator, "HOT_RUNS", 10**9)
    host = sample((5, 6), "int32")
    plan = gh.plan(lambda x: gh.sum(x * 3 - x[0], axis=1, dtype="int32"), gh.asarray(host))
    assert [each.op for each in plan.thunks] == ["fused multiply, subtract, sum"]
    assert_same_bits(plan(gh.asarray(host)), (host * 3 - host[0]).sum(1, "int32"))


def test_an_expression_earns_its_kernel(monkeypatch):
    monkeypatch.setattr(evaluator, "HOT_RUNS", 5)
    x, counts = gh.asarray(sample(7, "uint16")), []
    for run in range(7):
        with launches() as noted:
            ((x ^ run) & x).numpy()
        counts.append(len(noted))
    assert counts == [2] * 5 + [1] * 2


@pytest.mark.large
def test_a_large_expression_waits_for_no_kernel_at_first_and_has_one_by_its_second_run():
    x = gh.asarray(sample(evaluator.WORTH_WAITING, "uint8"))
    with background.using("general"):  # in which nothing is ever ready unless it is waited for
        for expected in 2, 1:
            with launches() as noted:
                ((x | 5) ^ x).numpy()
            assert len(noted) == expected


def test_a_loop_over_changing_slices_and_scalars_keeps_hitting_its_schedules(monkeypatch):
    def sweep(a):
        for i in range(1, 19):
            a[i, 1:] = (a[i - 1, 1:] + a[i + 1, :-1]) * i
            a[i] -= (-a[i - 1])[::-1]

    host = sample((20, 8), "int32")
    x = gh.asarray(host)
    sweep(x), sweep(host)
    monkeypatch.setattr(Op, "miss", None)
    sweep(x), sweep(host)
    assert_same_bits(x, host)


def test_off_launches_each_op_at_its_call():
    x = gh.ones(4, "float32")
    with gh.fusion("off"), launches() as noted:
        y = x * 2
        assert len(noted) == 1
        with gh.fusion("auto"):
            y = y * 2
        assert len(noted) == 1
    with pytest.raises(ValueError, match="fusion: mode must be one of"):
        gh.fusion("sometimes")


@pytest.mark.large
def test_the_environment_turns_it_off(device):
    program = """
        import gpuhal as gh
        from tests.support import launches
        x = gh.asarray([1, 2])
        with launches() as noted:
            y = x + x
        print(len(noted))
    """
    assert run_python(program, device=device, env={"GPUHAL_FUSION": "off"}).stdout == "1\n"
    refused = run_python(program, device=device, env={"GPUHAL_FUSION": "no"})
    assert "GPUHAL_FUSION must be one of" in refused.stderr
