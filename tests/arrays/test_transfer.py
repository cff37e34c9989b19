import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime import platforms
from tests.support import DTYPES, assert_equal, assert_same_bits, layouts, random_bits, shapes


def misaligned(values):
    raw = np.empty(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    raw[...] = values
    return raw


HOST_FORMS = {
    "plain": np.copy,
    "fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=1)[:, ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "swapped": lambda values: values.byteswap().view(values.dtype.newbyteorder()),
    "misaligned": misaligned,
}


@pytest.mark.parametrize("form", HOST_FORMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_host_array_goes_both_ways(dtype, form):
    values = random_bits((3, 5), dtype)
    x = gh.asarray(HOST_FORMS[form](values))
    assert_same_bits(x, values)
    y = gh.empty(values.shape, dtype)
    y.upload(HOST_FORMS[form](values))
    landing = HOST_FORMS[form](np.zeros_like(values))
    y.download(landing).synchronize()
    assert_same_bits(landing.astype(dtype), values)


@given(st.data(), shapes())
def test_views_go_both_ways(data, shape):
    base, host, device_base, x = data.draw(layouts(shape)).place("float32")
    _, other, _, _ = data.draw(layouts(shape)).place("float32", 1)
    host[...] = other
    x.upload(other).synchronize()
    assert_same_bits(device_base, base)
    other[...] = 0
    assert x.numpy(out=other) is other
    assert_same_bits(other, host)


@pytest.mark.parametrize("size", [5, pytest.param(3_000_001, marks=pytest.mark.large)])
def test_the_source_may_change_on_return(size):
    host = np.ones(size, "float32")
    busy = [gh.asarray(host), ops.snapshot(host), gh.asarray(host)]
    host[:] = 2
    assert all((x.numpy() == 1).all() for x in busy)


def test_polling_finishes_a_download_into_a_strided_array():
    host = np.zeros(8, "float32")
    event = gh.full(4, 1, "float32").download(host[::2])
    assert any(event.done for _ in range(10**7))
    assert host.tolist() == [1, 0] * 4


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ([[np.ma.array([1, 2], mask=[0, 1])]], "masked"),
        (np.array([None]), "object"),
        ([None], "object"),
        (np.array(["1"]), "string"),
        (["1"], "string"),
        (np.array([b"1"]), "string"),
        (np.zeros(1, "i4,f4"), "structured"),
        (np.zeros(1, "datetime64[s]"), "datetime64"),
    ],
)
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_what_a_device_cannot_hold_is_refused_by_name(value, words, dtype):
    with pytest.raises(TypeError, match=words):
        gh.asarray(value, dtype)


def test_asarray_copies_only_when_it_must():
    x = gh.asarray([1, 2], "float32")
    assert gh.asarray(x) is gh.asarray(x, "float32", x.device, copy=False) is x
    assert gh.asarray(x, copy=True) is not x
    for value, dtype in (x, "int32"), ([1.0], None):
        with pytest.raises(ValueError, match="copy=False"):
            gh.asarray(value, dtype, copy=False)


def test_creation_follows_numpys_defaults():
    assert_equal(gh.zeros((2, 0)), np.zeros((2, 0)))
    assert_equal(gh.ones((), "complex64"), np.ones((), "complex64"))
    assert_equal(gh.full(2, True), np.full(2, True))
    assert_equal(gh.full((2, 2), [1.5, 2], "float32"), np.full((2, 2), [1.5, 2], "float32"))
    assert_equal(gh.full(1, 2**64 - 1, "uint64"), np.full(1, 2**64 - 1, "uint64"))
    assert_equal(gh.arange(0.5, 3), np.arange(0.5, 3))
    assert_same_bits(gh.full(3, -0.0, "float16"), np.full(3, -0.0, "float16"))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gh.empty((2, -1)), ValueError, "negative"),
        (lambda: gh.empty(2.5), TypeError, "shape"),
        (lambda: gh.empty((1,) * 33), ValueError, "rank 33"),
        (lambda: gh.empty((2**40, 2**40)), ValueError, "limit"),
        (lambda: gh.empty(1, "nonsense"), TypeError, "not a dtype"),
        (lambda: gh.full(1, 300, "uint8"), ValueError, "300"),
        (lambda: gh.full(1, 1e6, "float16"), ValueError, "out of range for float16"),
        (lambda: gh.asarray([[1], [1, 2]]), ValueError, "asarray"),
        (lambda: gh.empty(2).upload(np.zeros(3)), ValueError, r"expected shape \(2,\)"),
        (lambda: gh.empty(2, "int32").upload(np.zeros(2)), TypeError, "cannot cast"),
        (lambda: gh.empty(2).download(np.zeros(2, "f4")), TypeError, "must be float64"),
        (lambda: gh.empty(2).download(np.broadcast_to(0.0, 2)), ValueError, "read-only"),
        (lambda: gh.empty(2).item(), ValueError, "one element"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_two_devices_mix_only_through_to_device(device):
    # A second Device over the same hardware stands in where there is only one.
    other = platforms.Device(device.platform, "second:0", device._info)
    x = gh.asarray([1, 2], "float32")
    y = x.to_device(other)
    assert (y.device, y.numpy().tolist(), x.to_device(device) is x) == (other, [1, 2], True)
    with pytest.raises(ValueError, match=f"two devices, {device.spec} and second:0"):
        ops.select(True, x, y)
