"""DLPack with NumPy, which shares memory with a CPU device and is copied to any other."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import interop, ops
from tests.slow_work import slow_fill
from tests.support import (
    DTYPES,
    assert_equal,
    assert_same_bits,
    layouts,
    random_bits,
    run_python,
    shapes,
)


@pytest.fixture
def shares(device):
    return device.capabilities.kind == "cpu" and any(
        name in device.driver for name in ("PoCL", "Intel")
    )


class Producer:
    """An array of an unknown library. With `old`, one from before DLPack 1.0."""

    def __init__(self, array, old=False):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = (
            (lambda stream=None: array.__dlpack__(stream=stream)) if old else array.__dlpack__
        )


def flags(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(address + 24).value


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_both_ways(device, dtype):
    values = random_bits((3, 5), dtype)
    assert_same_bits(gh.from_dlpack(values, device=device), values)
    assert_same_bits(np.from_dlpack(gh.asarray(values), device="cpu"), values)


@given(st.data())
def test_any_layout_goes_both_ways(data):
    _, want, _, x = data.draw(layouts(data.draw(shapes()))).place("int32")
    assert_equal(gh.from_dlpack(want, device=x.device), want)
    assert_equal(np.from_dlpack(x, device="cpu"), want)
    assert_equal(
        gh.from_dlpack(Producer(x), device=x.device) if x.__dlpack_device__()[0] != 4 else x, want
    )


def test_an_export_is_the_same_memory_once_our_work_has_ended(shares):
    x = gh.zeros(100, "int32")
    with gh.Stream():
        slow_fill(x, 7)
    seen = np.from_dlpack(x[::-1], device="cpu")
    assert_equal(seen, np.full(100, 7, "int32"))
    seen[0] = 1
    assert x[-1].item() == (1 if shares else 7)
    np.from_dlpack(x, device="cpu", copy=True)[-1] = 2
    assert x[-1].item() != 2


def test_an_import_is_the_same_memory(device, shares):
    values = np.zeros(100, "int32")
    x, copied = (gh.from_dlpack(values[3:], device=device, copy=copy) for copy in (None, True))
    x[:] = 7
    copied[:] = 8
    device.synchronize()
    assert values.sum() == 97 * 7 * shares


def test_copy_false_shares_or_raises(device, shares):
    values = np.zeros(4, "int32")
    calls = [
        lambda: gh.from_dlpack(values, device=device, copy=False),
        lambda: gh.asarray(values, copy=False),
        lambda: gh.asarray(memoryview(values), copy=False),
    ]
    for number, call in enumerate(calls, 1):
        if shares:
            call()[:] = number
            device.synchronize()
            assert values.tolist() == [number] * 4
        else:
            with pytest.raises(ValueError, match="copy=False"):
                call()
    if not shares:
        with pytest.raises(BufferError, match="copy=False"):
            np.from_dlpack(gh.asarray(values), device="cpu", copy=False)
    for unfit in [1, 2], values.astype(">i4"), values.view("uint8")[1:9].view("int32"):
        with pytest.raises(ValueError, match="copy=False"):
            gh.asarray(unfit, copy=False)


def test_misaligned_elements_are_copied(device):
    odd = np.arange(41, dtype="uint8")[1:].view("int32")
    assert_equal(gh.from_dlpack(odd, device=device), odd)


def test_read_only_stays_read_only(device, shares):
    frozen = np.arange(4, dtype="int32")
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.arange(4, dtype="int32"), (3, 2), (4, 4))
    for source in frozen, repeated, Producer(frozen.copy(), old=True):
        x = gh.from_dlpack(source, device=device)
        if shares:
            with pytest.raises(ValueError, match="read-only"):
                x[...] = 0
    item = ops.TensorList.from_array(frozen[None])[0]
    assert np.from_dlpack(item, device="cpu").flags.writeable != shares


def test_a_capsule_says_what_it_is(shares):
    x = gh.zeros(2, "int32")
    frozen = gh.broadcast_to(x, (2, 2))
    own = None if x.__dlpack_device__()[0] != 4 else (1, 0)
    assert flags(x.__dlpack__(max_version=(1, 3), dl_device=own, copy=True)) == 2
    assert flags(x.__dlpack__(max_version=(1, 0), dl_device=(1, 0))) == (0 if shares else 2)
    assert flags(frozen.__dlpack__(max_version=(2, 0), dl_device=own)) == (2 if own else 1)
    assert '"dltensor"' in repr(frozen.__dlpack__(max_version=(0, 8), dl_device=own))
    with pytest.raises(BufferError, match="copy=False"):
        frozen.__dlpack__(dl_device=own, copy=False)
    with pytest.raises(BufferError, match=r"DLPack device \(7, 0\)"):
        x.__dlpack__(dl_device=(7, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=-5, dl_device=own)
    with pytest.raises(AttributeError, match="from_dlpack: x is a list"):
        gh.from_dlpack([1])


def test_an_export_holds_its_memory_and_no_longer(device, shares):
    gc.collect()
    used = device.memory.used
    seen = np.from_dlpack(gh.full(1024, 7, "int32"), device="cpu")
    gh.zeros(1024, "int32").numpy()
    assert (seen.sum(), device.memory.used - used) == (7168, 4096 * shares)
    del seen
    gh.zeros(1024, "int32").__dlpack__(dl_device=(1, 0))  # nobody consumes it
    assert device.memory.used == used


def test_an_import_is_held_until_our_work_ends(device):
    values = np.arange(1 << 16, dtype="int32")
    alive = weakref.ref(values)
    slow_fill(gh.empty(1, "int32"), 0)
    copied = gh.from_dlpack(values, device=device).astype("int32")
    del values
    np.full(1 << 16, -1, "int32")
    assert_equal(copied, np.arange(1 << 16, dtype="int32"))
    assert alive() is None


@pytest.mark.host_only
class TestOnTheCpu:
    @pytest.fixture(autouse=True)
    def _cpu(self):
        with gh.device("cpu"):
            yield

    def test_imports_of_one_array_are_ordered_and_overlap_as_views_do(self):
        values = np.arange(1000, dtype="int32")
        front, back = gh.from_dlpack(values[:500]), gh.from_dlpack(values[500:])
        whole = gh.from_dlpack(values, copy=False)
        with gh.Stream():
            slow_fill(front, 7)
        whole[1:] = gh.from_dlpack(values[:-1])
        assert_equal(back, np.int32([7, *range(500, 999)]))

    def test_our_own_memory_is_known_when_it_comes_back(self):
        x = gh.zeros(100, "int32")
        back = gh.from_dlpack(np.from_dlpack(x)[10:])
        with gh.Stream():
            slow_fill(x, 7)
        assert_equal(back, np.full(90, 7, "int32"))

    def test_a_partial_overlap_of_unknown_extent_is_copied_in_order(self):
        values = np.zeros(100, "int32")
        front = gh.from_dlpack(Producer(values[:60]))
        with pytest.raises(BufferError, match="overlaps part of an array"):
            gh.from_dlpack(Producer(values[50:]), copy=False)
        with gh.Stream():
            slow_fill(front, 7)
        assert_equal(gh.from_dlpack(Producer(values[50:])), np.int32([7] * 10 + [0] * 40))

    def test_numpy_may_work_in_an_outside_block(self):
        values = np.zeros(100, "int32")
        x = gh.from_dlpack(values)
        slow_fill(x, 7)
        with interop.outside(x):
            values += 1
        assert_equal(x, np.full(100, 8, "int32"))

    def test_an_export_raises_an_error_found_on_the_device(self):
        gathered = ops.gather(gh.zeros(2, "int32"), gh.asarray([5]))
        with pytest.raises(IndexError):
            np.from_dlpack(gathered)

    def test_exit_is_clean_with_memory_shared_both_ways(self):
        code = """
            import numpy as np, gpuhal as gh
            x = gh.from_dlpack(np.zeros(1 << 20, "int32"))
            kept = np.from_dlpack(gh.zeros(9, "int32")), x.__dlpack__(), gh.interop.to_native(x)
            x[:] = 1
        """
        done = run_python(code, device=gh.device())
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "use",
    [
        gh.asarray,
        lambda host: gh.asarray(host, "float32"),
        lambda host: gh.asarray([host[:], host[:]], "int32")[1],
        lambda host: gh.asarray(memoryview(host)),
        lambda host: gh.zeros(host.shape, "int32") + host,
        lambda host: gh.from_dlpack(host, copy=True),
        lambda host: gh.arange(8, dtype="int32")[host],
    ],
)
def test_shared_memory_is_up_to_date_by_its_host_name(use, shares):
    host = np.zeros(64, "int32")
    use(host)  # compiling would outlast the slow work
    slow_fill(gh.from_dlpack(host, device=gh.device()), 5)
    assert use(host).tolist() == [5 if shares else 0] * 64


def test_a_download_into_shared_memory_follows_the_work_on_it():
    host = np.zeros(64, "int32")
    sevens, x = gh.full(64, 7, "int32"), gh.from_dlpack(host, device=gh.device())
    with gh.Stream():
        slow_fill(x, 5)
    sevens.numpy(out=host)
    gh.device().synchronize()
    assert host.tolist() == [7] * 64


def test_numpy_can_tell_which_host_memory_is_shared(shares):
    host = np.zeros(8, "int32")
    x = gh.from_dlpack(host, device=gh.device())
    assert np.shares_memory(x, host) == np.may_share_memory(host, x[2:]) == shares
    assert not np.shares_memory(x[::2], host[1::2])
    assert not np.shares_memory(gh.asarray(host), host)
