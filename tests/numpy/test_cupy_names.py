"""What CuPy programs use beside NumPy's names."""

import importlib

import numpy
import pytest

import gpuhal as gh
import gpuhal.numpy as cp


@pytest.mark.host_only
@pytest.mark.parametrize("path", ["random", "testing", "cuda", "cuda.stream", "cuda.runtime"])
def test_submodules_can_be_imported(path):
    assert importlib.import_module(f"gpuhal.numpy.{path}") is eval(f"cp.{path}")


def test_asnumpy_takes_any_array_and_an_order():
    host = numpy.arange(6, dtype="float32").reshape(2, 3)
    assert cp.asnumpy(host) is host
    fortran = cp.asnumpy(cp.asarray(host), cp.cuda.Stream(), "F")
    assert fortran.flags.f_contiguous
    assert fortran.tolist() == host.tolist()
    assert cp.asnumpy(cp.asarray(2 * host), out=host) is host
    assert host[1, 2] == 10
    assert (cp.get_array_module(host), cp.get_array_module(cp.asarray(host))) == (numpy, cp)


def test_a_fused_function_takes_either_library():
    @cp.fuse(kernel_name="gap")
    def gap(x, y):
        return x - y

    x = numpy.float32([3, 4])
    assert gap(cp.asarray(x), y=1).tolist() == gap(x, 1).tolist() == [2, 3]


def test_devices_have_numbers(device):
    current = cp.cuda.Device()
    assert cp.cuda.Device(current.id) == current == device
    assert cp.cuda.runtime.getDevice() == int(current) < cp.cuda.runtime.getDeviceCount()
    with pytest.raises(gh.PlatformUnavailableError, match="no device 99"):
        cp.cuda.Device(99)


def test_the_current_stream_follows_with_and_use():
    stream, null = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream.null
    assert cp.cuda.get_current_stream() is null
    with stream:
        assert cp.cuda.stream.get_current_stream() is stream
        with null:
            assert cp.cuda.get_current_stream() is null
    with gh.Stream() as plain:
        assert cp.cuda.get_current_stream() == plain != stream
    with cp.cuda.Device():
        stream.use()
        assert cp.cuda.get_current_stream() is stream
    assert cp.cuda.get_current_stream() is null


def test_events_order_and_time_work():
    start, stream = cp.cuda.Event(), cp.cuda.Stream()
    assert start.done
    with pytest.raises(ValueError, match="recorded"):
        cp.cuda.get_elapsed_time(start, start)
    start.record()
    stream.wait_event(start)
    with stream:
        x = cp.asarray([1, 2], "float32") - 1
    end = stream.record()
    assert cp.cuda.get_elapsed_time(start, end) >= 0
    cp.cuda.runtime.deviceSynchronize()
    assert (end.done, stream.done, x.tolist()) == (True, True, [0, 1])


def test_the_memory_pool_is_the_devices(memory):
    pool = cp.get_default_memory_pool()
    before = pool.used_bytes()
    x = cp.empty(1 << 20, "uint8")
    assert pool.used_bytes() - before == x.nbytes
    del x
    pool.free_all_blocks()
    assert pool.total_bytes() == before
    pool.set_limit(size=before + 4096)
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(1 << 20, "uint8")
    pool.set_limit(size=0)
    assert (pool.get_limit(), memory.limit) == (0, None)


@pytest.mark.parametrize("name", sorted({*cp.testing.__all__} - {"assert_raises"}))
def test_assertions_pass_and_fail(name):
    x = cp.asarray([1.0, 2.0])
    getattr(cp.testing, name)(x, cp.asarray([3.0, 3.0] if "less" in name else [1.0, 2.0]))
    with pytest.raises(AssertionError):
        getattr(cp.testing, name)(x, cp.asarray([1.0, 1.5]))
