"""Faults that users have reported against other GPU libraries, as small inputs."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.slow_work import slow_fill
from tests.support import assert_equal, run_python

ADD_SOURCE = "HAL_KERNEL void add(HAL_GLOBAL T *x, i64 n) { HAL_FOR(i, n) x[i] += 1; }"
ADD = gh.Kernel(ADD_SOURCE)


def test_duplicate_writes():
    for _ in range(3):
        ref = ops.scatter(gh.zeros(5, "int32"), [2, 2, 2, 0], [7, 8, 9, 4])
        assert ref.numpy().tolist() == [4, 0, 9, 0, 0]


def test_negative_index():
    assert ops.gather([10, 20, 30], [-1, 0]).numpy().tolist() == [30, 10]


def test_index_out_of_range():
    with pytest.raises(IndexError):
        ops.gather([10, 20, 30], [1, 3]).numpy()
    assert ops.gather([10, 20, 30], [1]).item() == 20


@pytest.mark.parametrize("deterministic", [True, False])
def test_nan_in_max(deterministic):
    ref = gh.full(2, -np.inf, "float32")
    ops.scatter(ref, [0, 0, 0, 1], [1, np.nan, 5, 3], op="max", deterministic=deterministic)
    assert_equal(ref, np.float32([np.nan, 3]))


@pytest.mark.parametrize("deterministic", [True, False])
def test_narrow_accumulator(deterministic):
    ref = gh.zeros(1, "float16")
    assert ops.scatter(ref, [0] * 4096, 1, op="add", deterministic=deterministic).item() == 4096


def test_64_bit_data():
    chosen = ops.select([True, False], [2**53 + 1, 1], [2, -(2**40)])
    assert chosen.numpy().tolist() == [2**53 + 1, -(2**40)]


def test_mask_taken_for_indices():
    x = gh.arange(6)
    assert x[x > 2].tolist() == [3, 4, 5]
    with pytest.raises(TypeError, match="bool"):
        ops.gather(gh.arange(6), np.arange(6) > 2)


def test_wave_size():
    x = gh.zeros(1024, "int32")
    x[gh.arange(1024) % 2 == 0] = 1
    assert x.sum() == 512


def test_strides_ignored():
    with pytest.raises(ValueError, match="add: x is not contiguous"):
        ADD(gh.zeros((2, 3), "float32")[:, :2], 4, size=4)


def test_byte_order():
    x = gh.asarray(np.array([1.0, 2.5], ">f4"))
    ADD(x, 2, size=2)
    assert x.numpy().tolist() == [2, 3.5]


def test_host_layout():
    host = np.zeros((2, 3), "int64", order="F")
    gh.arange(6).reshape(2, 3).download(host).synchronize()
    assert host.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_empty():
    x = gh.asarray([], "float32")
    ADD(x, 0, size=0)
    assert x.numpy().shape == (0,)


def test_pool_reuse(device):
    slow_fill(gh.empty(777, "int32"), 7)
    with gh.Stream():
        x = gh.full(777, 1, "int32")
    device.synchronize()
    assert set(x.numpy()) == {1}


def test_upload_outlives_its_source():
    x, source = gh.empty(100, "int32"), gh.pinned_empty(100, "int32")
    source[:] = 5
    slow_fill(x, 7)
    x.upload(source)
    del source
    gh.pinned_empty(100, "int32")[:] = 6
    assert set(x.numpy()) == {5}


@pytest.mark.threads
@pytest.mark.parametrize("times", [25, pytest.param(1000, marks=pytest.mark.large)])
def test_shared_kernel_arguments(device, times):
    def count(_):
        x = gh.zeros(3, "float32", device)
        for _ in range(times):
            ADD(x, 3, size=3)
        return x.numpy().tolist()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(count, range(4))) == [[times] * 3] * 4
    finally:
        sys.setswitchinterval(interval)


def test_shared_cache(device, tmp_path):
    code = f"""
        import gpuhal as gh
        x = gh.asarray([1], "float32")
        gh.Kernel({ADD_SOURCE!r})(x, 1, size=1)
        print(x.item())
    """
    env = {"GPUHAL_CACHE_DIR": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    with ThreadPoolExecutor(3) as threads:
        children = threads.map(lambda _: run_python(code, device=device, env=env), range(3))
        assert [(child.stdout, child.stderr) for child in children] == [("2.0\n", "")] * 3
    trials = 2 if device.platform == "cuda" else 0  # with inline PTX and without
    assert len(list(tmp_path.glob("kernels/*.bin"))) == 1 + trials


def test_fork(device):
    code = """
        import os, sys
        import gpuhal as gh
        x, stream = gh.zeros(1, "float32"), gh.Stream()
        event = stream.record()
        if os.fork() == 0:
            for use in (x.numpy, gh.devices, gh.Stream, lambda: gh.empty(1), lambda: event.done,
                        stream.synchronize, x.device.memory.trim, lambda: gh.pinned_empty(1)):
                try:
                    use()
                except gh.DeviceError as error:
                    print('"spawn"' in str(error), flush=True)
            os._exit(0)
        os.wait()
        print(x.item())
    """
    assert run_python(code, device=device, timeout=120).stdout.split() == ["True"] * 8 + ["0.0"]


def test_overlap():
    x = gh.arange(10_000, dtype="int32").reshape(100, 100)
    got = ops.add_(x, x.T).numpy()
    assert (got == got.T).all()
    assert got.sum() == 99990000


def test_write_through_broadcast():
    source = gh.zeros(1, "float32")
    with pytest.raises(ValueError, match="read-only"):
        ops.add_(gh.broadcast_to(source, 1000), 1)
    assert source.item() == 0


def test_variance_cancels():
    x = np.float32(10000 + np.array([[0], [0.25], [0.5], [0.75]]))
    y, mean, _, _ = ops.batch_norm_training(x, [1], [0], epsilon=1e-5)
    assert mean.item() == 10000.375
    np.testing.assert_allclose(y.numpy()[:, 0], [-1.341555, -0.447185, 0.447185, 1.341555], 1e-6)


def test_nan_in_relu():
    assert_equal(ops.relu(np.float32([np.nan, -1, 2])), np.float32([np.nan, 0, 2]))


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 2), (100, 101), (-3, -2.5)])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_uniform_reaches_its_bound(low, high, dtype):
    # The low 23 bits of this block's word are all ones, which is all that a uniform uses.
    def generator():
        return gh.random.Generator.from_state(key=0, counter=1887487)

    assert generator().bits(()).item() & 0x7FFFFF == 0x7FFFFF
    assert high - 0.1 < generator().uniform((), low, high, dtype=dtype).item() < high


def test_vendors_disagree():
    # The published Philox4x32-10 test vector for a zero key and counter starts the stream.
    uniforms = gh.random.Generator.from_state(key=0, counter=0).uniform(8).numpy()
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert uniforms[:4].tolist() == [(word & 0x7FFFFF) / 2**23 for word in words]
    with gh.emulation("force"):
        assert_equal(gh.random.Generator.from_state(key=0, counter=0).uniform(8), uniforms)


def test_list_position():
    items = ops.TensorList.from_array([1, 2, 3])
    items[-1] = 9
    with pytest.raises(IndexError):
        items[3] = 0
    assert items.stack().numpy().tolist() == [1, 2, 9]


def test_growth_drops_writes():
    array = ops.TensorArray("int64", 0, dynamic_size=True)
    array.write(0, 5)
    array.write(1, 6)
    assert array.stack().numpy().tolist() == [5, 6]
