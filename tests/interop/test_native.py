"""Memory and order shared with the platform's own library, by DLPack where that has it."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import interop
from gpuhal.runtime import sharing
from tests.interop.outsiders import delay, library_for
from tests.slow_work import slow_fill
from tests.support import DTYPES, assert_equal, assert_same_bits, random_bits

VALUES = np.arange(1000, dtype="int32")


@pytest.fixture
def library(device):
    return library_for(device)


@pytest.fixture
def theirs(library):
    return library.new_stream()


@pytest.fixture
def imported(library, theirs):
    def take(array):
        with library.using(theirs):
            return interop.from_native(array)

    return take


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_both_ways(library, theirs, imported, dtype):
    values = random_bits((3, 5), dtype)
    assert_same_bits(library.read(library.take(gh.asarray(values), theirs), theirs), values)
    assert_same_bits(imported(library.array(values, theirs)), values)


@pytest.mark.parametrize(
    "key", [np.s_[:], np.s_[1:, ::-2], np.s_[2, 3], np.s_[::-1, None, 1], np.s_[:0]]
)
def test_a_round_trip_is_the_same_memory(key):
    want = VALUES[:24].reshape(4, 6).copy()
    x = gh.asarray(want)
    native = interop.to_native(x[key])
    assert (native.shape, native.dtype) == (want[key].shape, want.dtype)
    back = interop.from_native(native)
    assert_equal(back, want[key])
    back[...] = want[key] = -1
    assert_equal(x, want)


def test_a_consumer_follows_our_work_on_any_stream(library, theirs):
    x = gh.zeros(100, "int32")
    with gh.Stream():
        slow_fill(x, 7)
    assert_equal(library.read(library.take(x, theirs), theirs), np.full(100, 7, "int32"))


def test_a_consumers_write_follows_our_reads(library, theirs):
    x, source = gh.asarray(VALUES), library.array(-VALUES, theirs)
    with gh.Stream():
        slow_fill(gh.empty(1, "int32"), 0)
        copied = x.astype("int32")
    native = library.take(x, theirs)
    library.copy(native, source, theirs)
    assert_equal(library.read(native, theirs), -VALUES)
    assert_equal(copied, VALUES)


def test_an_import_follows_the_producers_work_on_any_stream(library, theirs, imported):
    native, source = library.array(VALUES, theirs), library.array(-VALUES, theirs)
    delay(theirs)
    library.copy(native, source, theirs)
    with gh.Stream():
        x = imported(native)
    assert_equal(x, -VALUES)


def test_outside_work_is_in_program_order(library, theirs):
    x, y = gh.zeros(100, "int32"), gh.zeros(100, "int32")
    source, target = interop.to_native(x), interop.to_native(y)
    with gh.Stream():
        slow_fill(x, 7)
    with interop.outside(x, y, stream=theirs):
        delay(theirs)
        library.copy(target, source, theirs)
    with gh.Stream():
        x[:] = 0
        assert_equal(y, np.full(100, 7, "int32"))


def test_work_on_our_native_stream_is_in_turn(library):
    x = gh.zeros(100, "int32")
    native = interop.to_native(x)
    with gh.Stream() as stream:
        slow_fill(x, 7)
    assert_equal(library.read(native, interop.native_stream(stream)), np.full(100, 7, "int32"))


def test_lent_memory_outlives_our_array(library, theirs):
    native = library.take(gh.asarray(VALUES), theirs)
    gh.device().memory.trim()
    others = [gh.zeros(VALUES.size, "int32") for _ in range(4)]
    others[-1].numpy()
    assert_equal(library.read(native, theirs), VALUES)


@pytest.mark.parametrize("trim", [False, True])
def test_dropped_memory_is_not_reused_under_queued_work(device, library, theirs, trim):
    target = library.array(-VALUES, theirs)
    device.memory.trim()
    native = library.take(gh.asarray(VALUES), theirs)
    delay(theirs)
    library.copy(target, native, theirs)
    del native
    if trim:
        device.memory.trim()
    for _ in range(4):
        gh.zeros(VALUES.size, "int32").numpy()
    assert_equal(library.read(target, theirs), VALUES)


def test_a_loop_of_exports_leaks_nothing(device):
    gc.collect()
    device.memory.trim()
    used = device.memory.used
    for _ in range(300):
        interop.to_native(gh.empty(1024, "int32"))
    assert device.memory.used == used
    assert device.memory.cached <= 65 * 4096
    device.memory.trim()
    assert device.memory.cached == 0


def test_dropped_exports_make_room_under_a_limit(device):
    gc.collect()
    device.memory.limit = device.memory.used + 3 * 4096
    try:
        for _ in range(10):
            interop.to_native(gh.empty(1024, "int32"))
    finally:
        device.memory.limit = None


def test_borrowed_memory_lives_until_our_work_ends(library, theirs, imported):
    native = library.array(VALUES, theirs)
    alive = library.newest
    slow_fill(gh.empty(1, "int32"), 0)
    copied = imported(native).astype("int32")
    del native
    assert alive() is not None
    assert_equal(copied, VALUES)
    assert alive() is None


@pytest.mark.parametrize("offset", [1, 2, 3, 65])
def test_a_pointer_may_be_anywhere_in_its_allocation(library, theirs, imported, offset):
    whole = library.array(VALUES, theirs)
    x = imported(library.window(whole, 4 * offset, (800,), "int32", (4,)))
    assert_equal(x.astype("float32"), VALUES[offset:][:800].astype("float32"))
    x[:] = 0
    want = VALUES.copy()
    want[offset:][:800] = 0
    assert_equal(imported(whole), want)


def test_overlapping_imports_act_as_views_of_one_array(library, theirs, imported):
    whole = library.array(VALUES, theirs)
    front = imported(library.window(whole, 0, (999,), "int32", (4,)))
    back = imported(library.window(whole, 4 * 999, (999,), "int32", (-4,)))
    front[:] = back
    assert_equal(front, VALUES[:0:-1])
    with gh.Stream():
        slow_fill(front, 7)
    assert_equal(back[1:], np.full(998, 7, "int32"))


def test_misaligned_elements_are_never_shared(device, library, theirs, imported):
    odd = library.window(library.array(VALUES, theirs), 2, (10,), "int32", (4,))
    with pytest.raises(BufferError, match="not aligned to their 4 bytes"):
        imported(odd)
    if device.platform != "opencl":
        with library.using(theirs):
            assert_equal(gh.from_dlpack(odd), VALUES.view("uint8")[2:42].view("int32"))


def test_the_cuda_array_interface_is_on_cuda_alone(device, library, theirs):
    x = gh.zeros((10, 10), "int32")
    assert hasattr(x, "__cuda_array_interface__") == (device.platform == "cuda")
    if device.platform != "cuda":
        return
    with gh.Stream():
        slow_fill(x, 7)
    described = x[::-1, 1].__cuda_array_interface__
    address = interop.to_native(x).data.ptr + 364
    want = {
        "version": 3,
        "shape": (10,),
        "strides": (-40,),
        "typestr": "<i4",
        "data": (address, False),
    }
    assert described == {**want, "stream": interop.native_stream().ptr}
    assert gh.broadcast_to(x, (2, 10, 10)).__cuda_array_interface__["data"][1] is True

    native, source = library.array(VALUES, theirs), library.array(-VALUES, theirs)
    delay(theirs)
    library.copy(native, source, theirs)
    with theirs:
        bare = SimpleNamespace(__cuda_array_interface__=native.__cuda_array_interface__, of=native)
    y = gh.asarray(bare, copy=False)
    assert_equal(y, -VALUES)
    y[:] = 3
    y.device.synchronize()
    assert_equal(library.read(native, theirs), np.full(1000, 3, "int32"))
    bare.__cuda_array_interface__["data"] = VALUES.ctypes.data, False
    with pytest.raises(ValueError, match="is not on a CUDA device"):
        gh.asarray(bare)


def test_bad_arguments_are_named():
    x = gh.zeros(2, "int32")
    with pytest.raises(TypeError, match=r"to_native: x must be a gh.Array, got list"):
        interop.to_native([1])
    with pytest.raises(TypeError, match=r"from_native: x must be .* got list"):
        interop.from_native([1])
    with pytest.raises(TypeError, match=r"native_stream: .* got 3"):
        interop.native_stream(3)
    with (
        pytest.raises(TypeError, match=r"outside: stream: .*'fast'"),
        interop.outside(x, stream="fast"),
    ):
        pass
    with pytest.raises(TypeError, match="outside: name the arrays"), interop.outside():
        pass


def test_a_driver_with_no_sharing_exchanges_by_copying(device, monkeypatch):
    monkeypatch.setattr(sharing, "sharing_of", lambda _: None)
    x = gh.from_dlpack(VALUES, device=device)
    assert_equal(np.from_dlpack(x, device="cpu"), VALUES)
    with pytest.raises(BufferError, match="cannot be exported"):
        x.__dlpack__()
    with pytest.raises(gh.UnsupportedError, match=r"to_native: the driver of .* has no native"):
        interop.to_native(x)


def test_a_plan_takes_shared_arrays_and_refuses_to_share(library, theirs, imported):
    x = imported(library.array(VALUES, theirs))
    plan = gh.plan(lambda x: x.astype("int32"), x[1:])
    first = library.take(plan(x[1:]), theirs)
    assert_equal(plan(imported(library.array(-VALUES, theirs))[1:]), -VALUES[1:])
    assert_equal(library.read(first, theirs), VALUES[1:])
    for shares in interop.to_native, lambda x: x.__dlpack__(), lambda _: gh.from_dlpack(VALUES):
        with pytest.raises(gh.UnsupportedError, match="another library"):
            gh.plan(shares, x)
