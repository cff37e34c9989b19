"""Where arrays and their functions differ from NumPy's on purpose, and what CuPy adds to them."""

import numpy
import pytest

import gpuhal as gh
import gpuhal.numpy as np
from gpuhal.numpy.lib.stride_tricks import as_strided, sliding_window_view

HOST = numpy.arange(6, dtype="float32").reshape(2, 3)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("str_", "strings"),
        ("object_", "objects"),
        ("datetime64", "dates"),
        ("ma", "masked arrays"),
        ("longdouble", "long double"),
        ("recarray", "structured"),
        ("get_include", "on the host"),
    ],
)
def test_a_name_that_makes_no_sense_on_a_device_says_why(name, reason):
    with pytest.raises(AttributeError, match=reason):
        getattr(np, name)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (["a"], "string"),
        (numpy.array([{}]), "object"),
        (numpy.array([1], "datetime64[s]"), "date"),
        (numpy.ma.array([1.0]), "masked"),
    ],
)
@pytest.mark.parametrize("name", ["array", "zeros_like", "ravel", "atleast_2d", "diag", "flipud"])
def test_an_input_that_makes_no_sense_on_a_device_says_why(name, value, reason):
    with pytest.raises(TypeError, match=f"{reason}.* not supported"):
        getattr(np, name)(value)


def test_get_and_set_are_cupys():
    x = np.empty((2, 3), "float32")
    x.set(HOST)
    for order, strides in ("C", (12, 4)), ("F", (4, 8)), ("A", (12, 4)):
        got = x.get(order=order)
        assert (type(got), got.strides, got.tolist()) == (numpy.ndarray, strides, HOST.tolist())
    out = numpy.empty_like(HOST)
    assert x.get(gh.Stream(), out=out) is out
    assert out.tolist() == HOST.tolist()
    with pytest.raises(TypeError, match="of float32, got float64"):
        x.set(HOST.astype(float))
    with pytest.raises(ValueError, match="must have shape"):
        x.set(HOST[0])


def test_files_are_numpys(tmp_path):
    x = gh.asarray(HOST)
    x.tofile(tmp_path / "raw")
    assert np.fromfile(tmp_path / "raw", "float32", offset=16).tolist() == [4, 5]
    x.dump(tmp_path / "pickle")
    assert np.load(tmp_path / "pickle", allow_pickle=True).tolist() == HOST.tolist()
    numpy.save(tmp_path / "x.npy", x)
    assert np.load(tmp_path / "x.npy", "r").tolist() == HOST.tolist()
    with pytest.raises(ValueError, match="cannot reach the file"):
        np.load(tmp_path / "x.npy", "r+")
    np.savez(tmp_path / "x.npz", x=x)
    with np.load(tmp_path / "x.npz") as archive:
        assert (archive.files, "x" in archive, type(archive["x"])) == (["x"], True, gh.Array)


@pytest.mark.parametrize(
    ("strides", "reason"), [((1 << 30,), "outside"), ((-4,), "outside"), ((3,), "multiples of 4")]
)
def test_strides_cannot_leave_the_allocation_or_its_alignment(strides, reason):
    with pytest.raises(ValueError, match=reason):
        as_strided(gh.asarray(HOST), (2,), strides)


def test_elements_that_overlap_cannot_be_written():
    x = gh.asarray(HOST)
    for view in as_strided(x, (2, 2), (4, 4)), sliding_window_view(x[0], 2, writeable=True):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0
        with pytest.raises(ValueError, match="overlap"):
            view.setflags(write=True)


def test_a_frozen_array_and_its_views_refuse_writes():
    x = gh.asarray(HOST)
    x.flags["W"] = False
    for write in lambda: x.fill(0), lambda: x[0].put([0], 1), lambda: x[0].setflags(write=True):
        with pytest.raises(ValueError, match="read-only"):
            write()


def test_what_an_array_cannot_do_says_why():
    x = gh.asarray(HOST)
    with pytest.raises(AttributeError, match="cannot read device memory"):
        x.ctypes  # noqa: B018
    with pytest.raises(AttributeError, match="use reshape"):
        x.T.shape = (6,)
    with pytest.raises(ValueError, match="a view cannot change its size"):
        x[0].resize(9)
    with pytest.raises(ValueError, match="cannot delete"):
        del x[0]
