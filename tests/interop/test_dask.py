"""Arrays as Dask's chunks, here and on a cluster of two processes on loopback."""

import os
import re
import signal
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, wait

import gpuhal as gh
from gpuhal import ops
from gpuhal.dask import DevicePlugin, _like_the_default
from tests.support import ROOT, assert_equal, run_python, sample

pytestmark = pytest.mark.host_only

BINS = 16
VALUES = sample((40, 30), "float32")


def on_device(values, chunks):
    return da.from_array(values, chunks).map_blocks(gh.asarray)


def test_chunks_stay_on_the_device():
    x = on_device(VALUES, (10, 30))
    got = da.concatenate([x + 1, x[::-1]]).rechunk((25, 30)).T.compute(scheduler="sync")
    assert isinstance(got, gh.Array)
    assert_equal(got, np.concatenate([VALUES + 1, VALUES[::-1]]).T)


@pytest.mark.parametrize(
    "use",
    [
        *("x.argmax()", "x.argmin(0)", "da.nanargmax(x, 1)", "x.topk(3)", "x.topk(-2, 0)"),
        *("x.argtopk(2)", "da.tensordot(x, x.T, 1)", "da.tensordot(x, x, 2)"),
    ],
)
def test_searches_and_products_are_as_with_numpys_chunks(use):
    whole = np.random.default_rng(0).permutation(48).reshape(6, 8).astype("float32")
    got = eval(use, globals(), {"x": on_device(whole, (3, 4))}).compute(scheduler="sync")
    want = eval(use, globals(), {"x": da.from_array(whole, (3, 4))}).compute(scheduler="sync")
    assert isinstance(got, gh.Array)
    assert_equal(got, want)


@pytest.mark.parametrize(
    "use",
    [
        *("da.median(x, 0)", "da.percentile(x[0], [50])", "da.einsum('ij,kj', x, x)", "x[x > 9]"),
        *("da.digitize(x, np.array([9, 20]))", "da.histogram(x, 4, (0, 48))[0]", "da.cov(x)"),
        *("da.unique(x // 9)", "da.pad(x, 1)", "x.map_overlap(abs, depth=1, boundary='reflect')"),
    ],
)
def test_everyday_calls_are_as_with_numpys_chunks(use):
    whole = np.random.default_rng(0).permutation(48).reshape(6, 8).astype("float64")
    with gh.emulation("force"):  # their kernels have tests of their own
        got, want = (
            eval(use, globals(), {"x": x}).compute(scheduler="sync")
            for x in (on_device(whole, (3, 4)), da.from_array(whole, (3, 4)))
        )
    np.testing.assert_allclose(np.asarray(got), want, 1e-12, strict=True)


def test_dask_knows_an_arrays_size_and_values():
    x = gh.asarray(VALUES)
    assert sizeof(x) == VALUES.nbytes
    before = tokenize(x)
    assert before == tokenize(gh.asarray(VALUES)) != tokenize(VALUES)
    x[0] = VALUES[1]
    assert tokenize(x) != before


@pytest.mark.parametrize(
    ("devices", "error"), [("cuda:0", TypeError), ([0], TypeError), ([], ValueError)]
)
def test_the_plugin_refuses_bad_devices(devices, error):
    with pytest.raises(error, match="DevicePlugin: devices"):
        DevicePlugin(devices)


def test_by_default_workers_get_the_best_platforms_gpus(monkeypatch):
    listed = {"cuda:0": "gpu", "cuda:1": "gpu", "opencl:0": "gpu", "opencl:1": "cpu"}
    found = [
        SimpleNamespace(spec=spec, platform=spec[:-2], capabilities=SimpleNamespace(kind=kind))
        for spec, kind in listed.items()
    ]
    monkeypatch.setattr(gh, "devices", lambda: found)
    monkeypatch.setattr(gh, "device", lambda: found[0])
    assert _like_the_default() == ["cuda:0", "cuda:1"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # its health page's port
        "local_directory": tmp_path_factory.mktemp("cluster"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client


def workers(client):
    """Return each worker's device and process, by its address."""
    client.wait_for_workers(2, timeout=120)
    return client.run(lambda: (gh.device().spec, os.getpid()))


def test_each_worker_gets_a_device_and_its_replacement_the_same(client):
    specs = [gh.device("cpu").spec, gh.device("cpu/gpu-shape").spec]
    client.register_plugin(DevicePlugin(specs))
    before = workers(client)
    assert sorted(spec for spec, _ in before.values()) == specs
    x = gh.asarray(VALUES)
    for address, (spec, _) in before.items():
        arrived = client.submit(lambda x: x.device.spec, x, workers=[address], pure=False)
        assert arrived.result() == spec

    client.restart_workers([max(before, key=before.get)])
    after = workers(client)
    assert sorted(spec for spec, _ in after.values()) == specs
    assert len(set(before.values()) & set(after.values())) == 1


def test_a_cluster_gives_numpys_results_though_a_worker_is_killed(client, tmp_path):
    indices = np.random.default_rng(0).integers(0, BINS, 1200)
    fuse = tmp_path / "fuse"
    fuse.touch()

    def histogram(chunk, block_id=None):
        if block_id == (5, 0) and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        assert chunk.device is gh.device()
        return ops.scatter(gh.zeros(BINS, "float32"), chunk, 1, op="add")[None]

    client.register_plugin(DevicePlugin([gh.device().spec]))
    before = workers(client)
    x = client.persist(on_device(VALUES, (5, 30)))
    with client.as_current():
        wait(x)  # so that the dead worker takes chunks with it
    layout = {"new_axis": 1, "chunks": (1, BINS), "meta": gh.empty((0, 0), "float32")}
    counts = on_device(indices, 150).map_blocks(histogram, **layout)
    total, mean, variance = client.compute([counts.sum(axis=0), x.mean(), x.var()], sync=True)

    assert all(isinstance(each, gh.Array) for each in (total, mean, variance))
    assert_equal(total, np.bincount(indices).astype("float32"))
    np.testing.assert_allclose(mean.item(), VALUES.mean(dtype="float64"), atol=1e-6)
    np.testing.assert_allclose(variance.item(), VALUES.var(dtype="float64"), rtol=1e-6)
    assert len(set(before.values()) & set(workers(client).values())) == 1


def test_kernels_of_each_kind_run_on_workers(client):
    gain = np.float32(3)

    @gh.kernel
    def scale(x):
        for i, j in gh.parallel(x.shape):
            x[i, j] *= gain

    shift = gh.Kernel("kernel void shift(global float *x) { x[get_global_id(0)] += 1; }")
    negate = gh.Kernel("__global__ void negate(float *x) { x[blockIdx.x] *= -1; }")

    def step(chunk):
        x = gh.asarray(chunk)
        scale(x)
        shift(x, size=x.size)
        negate(x, grid=x.size, block=1)
        return x.numpy()

    client.register_plugin(DevicePlugin([gh.device().spec]))
    got = da.from_array(VALUES, (20, 30)).map_blocks(step, meta=VALUES[:0])
    assert_equal(client.compute(got, sync=True), -(VALUES * gain + 1))


@pytest.mark.stress
def test_the_manuals_script_runs(tmp_path):
    page = (ROOT / "docs/interop.md").read_text("utf-8")
    script = re.findall(r"```py\n(.*?)```", page, re.DOTALL)[-1]
    local = 'host="127.0.0.1", dashboard_address=None, '
    local += 'scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, '
    (tmp_path / "script.py").write_text(script.replace("Client(", f"Client({local}"))
    child = run_python(tmp_path / "script.py", device=gh.device())
    figures = re.findall(r"Array\(([\d.]+)", child.stdout)
    assert list(map(float, figures)) == pytest.approx([1 / 2, 1 / 12], abs=1e-3), child.stderr
