"""Pickles, and moving arrays between devices."""

import io
import pickle

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.interop import stored_samples as samples
from tests.support import DTYPES, assert_equal, assert_same_bits, random_bits


class Strict(pickle.Unpickler):
    def find_class(self, module, name):
        assert (module, name) == ("gpuhal.interop", "_restore") or module.startswith("numpy")
        return super().find_class(module, name)


def again(value, protocol=None):
    return Strict(io.BytesIO(pickle.dumps(value, protocol))).load()


@pytest.fixture(params=["fresh", "version 1"])
def load(request):
    def loaded(kind, make):
        if request.param == "fresh":
            return again(make())
        return Strict(io.BytesIO((samples.FOLDER / f"{kind}-1.pickle").read_bytes())).load()

    return loaded


def test_an_array_keeps_its_values(load, device):
    x = load("Array", samples.array)
    assert (type(x), x.device) == (gh.Array, device)
    assert_equal(x, np.int32([[0, 3], [1, 4], [2, 5]]))


def test_numpys_generators_keep_their_place_in_the_stream(load):
    state = samples.philox().state
    assert load("numpy.Philox", samples.philox).state == state
    assert load("numpy.Generator", samples.numpy_generator).bit_generator.state == state
    assert load("numpy.RandomState", samples.random_state).get_state() == state


def test_a_tensor_list_keeps_unset_items_and_limits(load):
    t = load("TensorList", samples.tensor_list)
    assert t.element_shape == (None,)
    assert_equal(t.stack(), np.int32([[0, 0], [1, 2], [3, 4]]))
    t.append([5])
    with pytest.raises(ValueError, match="max_size=4"):
        t.append([6])


def test_a_tensor_array_keeps_its_history_and_gradient(load):
    a = load("TensorArray", samples.tensor_array)
    with pytest.raises(ValueError, match="cleared by an earlier read"):
        a.read(0)
    with pytest.raises(ValueError, match="already been written"):
        a.write(2, [0, 0])
    with pytest.raises(IndexError):
        a.write(3, [0])
    a.write(1, [7, 7, 7])
    a.grad().write(2, [1, 1])
    assert_equal(a.grad().concat()[0], np.int32([0, 0, 0, 0, 5, 6]))
    assert_equal(a.read(2), np.int32([2, 3]))
    a.close()
    with pytest.raises(ValueError, match="closed"):
        len(again(a))


def test_a_generator_keeps_its_state(load):
    g = load("Generator", samples.generator)
    assert (g.key, g.counter) == (2**63 + 5, 2**100 + 7)


def test_a_kernel_keeps_its_name_and_defines(load):
    kernel, x = load("Kernel", samples.kernel), gh.empty(1, "float32")
    kernel(x, np.int8(4), size=1)
    assert x.item() == 7
    assert again(kernel) is again(kernel)
    with pytest.raises(TypeError, match="float32"):
        kernel(gh.empty(1, "int32"), 4, size=1)


def test_a_kernel_needs_its_files_no_more(tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 6")
    source = '#include "value.h"\nHAL_KERNEL void put(HAL_GLOBAL i32 *x) { *x = VALUE; }'
    (tmp_path / "put.h").write_text(source)
    stored, x = pickle.dumps(gh.Kernel.from_file(tmp_path / "put.h")), gh.empty(1, "int32")
    (tmp_path / "value.h").unlink()
    pickle.loads(stored)(x, size=1)
    assert x.item() == 6


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_bit_survives(dtype, shape):
    values = random_bits(shape, dtype)
    assert_same_bits(again(gh.asarray(values)), values)


def test_lists_with_nothing_to_store():
    assert len(again(ops.TensorList("int32", size=3))) == 3
    t = ops.TensorList("int32")
    t.extend(ops.TensorList("int32", (2,), size=1))
    assert_equal(again(t)[0], np.int32([0, 0]))
    gh.full(2, 7, "int32")  # what the list's first block then holds
    t.append(np.zeros((0, 4), "int32"))
    assert [item.numpy().tolist() for item in again(t)] == [[0, 0], []]


def test_values_can_travel_out_of_band():
    values, buffers = np.arange(10_000, dtype="int32"), []
    data = pickle.dumps(gh.asarray(values), 5, buffer_callback=buffers.append)
    assert len(data) < 300
    assert_equal(pickle.loads(data, buffers=buffers), values)


def test_an_error_found_on_the_device_is_not_pickled_away():
    with pytest.raises(IndexError):
        pickle.dumps(ops.gather(gh.zeros(2, "int32"), gh.asarray([5])))


@pytest.mark.parametrize(("kind", "version"), [("Array", 2), ("Hologram", 1)])
def test_a_newer_pickle_asks_for_an_upgrade(kind, version):
    data = f"cgpuhal.interop\n_restore\n(V{kind}\nI{version}\n(dtR.".encode()
    with pytest.raises(
        pickle.UnpicklingError, match=f"{kind} in format version {version}.*Upgrade"
    ):
        pickle.loads(data)


def test_a_device_pickles_as_its_spec(device):
    assert again(device) is device


@pytest.mark.host_only
def test_a_stored_device_is_this_machines_of_that_spec():
    stored = (samples.FOLDER / "Device-1.pickle").read_bytes()
    assert Strict(io.BytesIO(stored)).load() is gh.device("opencl:0")


def test_arrays_move_between_any_two_devices(device):
    values = random_bits((4, 6), "int32")
    x = gh.asarray(values)
    others = gh.devices()
    others += [gh.device(f"{each.spec}/gpu-shape") for each in others]
    for other in dict.fromkeys(others):
        moved = x[::-1, ::2].to_device(other)
        with other:
            loaded, listed = again(x), again(ops.TensorList.from_array(x))
        assert moved.device is loaded.device is listed[0].device is other
        assert_equal(moved.to_device(device), values[::-1, ::2])
        assert_equal(gh.from_dlpack(loaded, device=device), values)
