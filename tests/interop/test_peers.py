"""No copy with the real CuPy, PyTorch and JAX, on a GPU or a CPU device."""

import os

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import interop
from tests.slow_work import slow_fill
from tests.support import DTYPES, assert_equal, assert_same_bits, random_bits, sample

pytestmark = pytest.mark.peers

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SEVENS = np.full(4096, 7, "int32")


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def place(device):
    return "cpu" if device.platform == "opencl" else device.spec.replace("hip", "cuda")


def late_sevens():
    x = gh.zeros(SEVENS.size, "int32")
    with gh.Stream():
        slow_fill(x, 7)
    return x


def address(x):
    return (
        np.from_dlpack(x.view("uint16") if x.dtype.name == "bfloat16" else x).ctypes.data
        if x.device.platform == "opencl"
        else interop.to_native(x).data.ptr
    )


def keep_busy(torch, place):
    if place != "cpu":
        torch.cuda._sleep(50_000_000)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pytorch_shares_every_dtype(torch, dtype):
    values = random_bits((4, 6), dtype)
    x = gh.asarray(values)[1:, ::2].T
    tensor = torch.from_dlpack(x)
    back = gh.from_dlpack(tensor)
    assert tensor.data_ptr() == address(x) == address(back)
    assert (tensor.stride(), back.strides) == ((2, 6), x.strides)
    assert_same_bits(torch.from_dlpack(gh.asarray(values)).cpu().numpy(), values)


def test_pytorch_and_jax_share_bfloat16(torch, place):
    import jax

    values = [3.140625, -(2.0**100), 2.0**-130]
    x = gh.asarray(values, "bfloat16")
    tensor, theirs = torch.from_dlpack(x), jax.numpy.from_dlpack(x)
    assert (tensor.dtype, tensor.data_ptr(), tensor.tolist()) == (
        torch.bfloat16,
        address(x),
        values,
    )
    assert (theirs.dtype, theirs.tolist()) == (jax.numpy.bfloat16, values)
    tensor = torch.tensor(values, dtype=torch.bfloat16, device=place)
    for other in tensor, jax.numpy.asarray(values, jax.numpy.bfloat16):
        for back in gh.from_dlpack(other), gh.from_dlpack(other, copy=True), gh.asarray(other):
            assert (back.dtype, back.tolist()) == (gh.bfloat16, values)
    gh.from_dlpack(tensor)[:] = 7
    gh.device().synchronize()
    assert tensor.tolist() == [7] * 3


def test_pytorch_follows_our_work_and_we_follow_its(torch, place):
    assert_equal(torch.from_dlpack(late_sevens()).cpu().numpy(), SEVENS)
    tensor = torch.zeros(SEVENS.size + 1, dtype=torch.int32, device=place)
    keep_busy(torch, place)
    tensor += 7
    x = gh.from_dlpack(tensor[1:])
    assert_equal(x, SEVENS)
    slow_fill(x, 3)
    with interop.outside(x):
        keep_busy(torch, place)
        tensor *= 2
    assert_equal(x, SEVENS - 1)


def test_pytorch_on_a_stream_of_its_own(torch, place):
    stream = None if place == "cpu" else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        tensor = torch.from_dlpack(late_sevens())
        keep_busy(torch, place)
        copied = tensor.clone()
        del tensor
        gh.zeros(SEVENS.size, "int32").numpy()
        x = gh.from_dlpack(copied)
        with interop.outside(x, stream=stream):
            keep_busy(torch, place)
            copied += 1
    assert_equal(x, SEVENS + 1)


def test_pytorch_does_not_reuse_what_we_still_read(torch, place):
    tensor = torch.full(SEVENS.shape, 7, dtype=torch.int32, device=place)
    slow_fill(gh.empty(1, "int32"), 0)
    copied = gh.from_dlpack(tensor).astype("int32")
    del tensor
    torch.zeros(SEVENS.shape, dtype=torch.int32, device=place)
    assert_equal(copied, SEVENS)


def test_parts_of_a_tensor_and_then_the_whole_are_all_shared(torch, place):
    tensor = torch.zeros((2, 100), dtype=torch.int32, device=place)
    rows = [gh.from_dlpack(row) for row in tensor]
    gh.from_dlpack(tensor, copy=False)[:] = 7
    assert_equal(rows[1], SEVENS[:100])
    assert address(gh.asarray(tensor, copy=False)) == tensor.data_ptr()
    with pytest.raises(BufferError, match="no dtype"):
        gh.from_dlpack(tensor.to(torch.float8_e5m2))


def test_jax_shares_both_ways(device):
    import jax

    x = late_sevens()
    theirs = jax.numpy.from_dlpack(x)
    assert theirs.unsafe_buffer_pointer() == address(x)
    doubled = theirs * 2
    back = gh.from_dlpack(doubled)
    assert (back.device.platform, address(back)) == (
        device.platform,
        doubled.unsafe_buffer_pointer(),
    )
    assert_equal(back, SEVENS * 2)
    with pytest.raises(ValueError, match="read-only"):
        back[:] = 0


def test_the_platforms_library_computes_on_our_memory(device):
    values = sample((64, 64), "complex64")
    x, out = gh.asarray(values), gh.empty((64, 64), "complex64")
    with interop.outside(x, out):
        native, target = interop.to_native(x), interop.to_native(out)
        if device.platform == "opencl":
            target[...] = native
            want = values
        else:
            import cupy

            cupy.matmul(cupy.fft.fft(native), native, out=target)
            want = np.fft.fft(values.astype("complex128")) @ values
            assert_equal(gh.asarray(native[::-1, ::-3], copy=False), values[::-1, ::-3])
            assert (
                cupy.asarray(x[1:]).data.ptr == cupy.from_dlpack(x[1:]).data.ptr == address(x) + 512
            )
            assert_equal(cupy.asarray(late_sevens()).get(), SEVENS)
    np.testing.assert_allclose(out.numpy(), want, atol=1e-5 * abs(want).max())


def test_pytorchs_negated_view_does_not_lose_its_sign(torch, place):
    negated = torch.tensor([1j], device=place).conj().imag
    with pytest.raises(BufferError, match="resolve_neg"):
        gh.from_dlpack(negated)
    assert gh.from_dlpack(negated.resolve_neg()).tolist() == [-1]
