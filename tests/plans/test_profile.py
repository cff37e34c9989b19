import json
import threading

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch import registry


def on_device(profile):
    return [(s.op, s.kind, s.nbytes) for s in profile.spans if s.lane != "host"]


def row(profile, op):
    (found,) = [line for line in profile.table().splitlines() if line.startswith(f"{op} ")]
    return found


def saved(profile, folder):
    profile.save(folder / "trace.json")
    return json.loads((folder / "trace.json").read_text())["traceEvents"]


def test_ops_and_copies_have_their_names_and_bytes():
    with gh.profile() as profile, gh.fusion("off"):
        x = gh.asarray(np.ones(100, "float32"))
        for _ in range(2):  # the second takes the shortcut
            y = ops.relu(x)
        y[...] = 0
        y.numpy()
    ops.relu(x)
    relu = "relu", "kernel", 800
    fill, download = ("setitem", "kernel", 400), ("numpy", "download", 400)
    assert on_device(profile) == [("asarray", "upload", 400), relu, relu, fill, download]
    assert all(span.seconds >= 0 for span in profile.spans)
    assert row(profile, "relu").split()[1] == "2"
    assert "1.6 KiB" in row(profile, "relu")


def test_bytes_are_those_that_the_op_must_move():
    x, row = gh.zeros((10, 10), "float32"), gh.zeros(10, "float32")
    with gh.profile() as profile:
        ops.add_(x, row)
    assert on_device(profile) == [("add_", "kernel", 2 * 400 + 40)]


def test_compiling_and_emulation_are_marked():
    kernel = gh.Kernel("HAL_KERNEL void clear_first(HAL_GLOBAL f32 *x) { *x = 0; }")
    x = gh.zeros(4, "float32")
    with gh.profile() as profile:
        kernel(x, size=1)
        with gh.emulation("force"):
            ops.relu(x)
    assert "compile" in row(profile, "clear_first")
    assert "emulated" not in row(profile, "clear_first")
    assert "emulated" in row(profile, "relu")


def test_each_replay_shows_its_thunks():
    def step(x):
        return ops.snapshot(ops.relu(x))

    x = gh.zeros(100, "float32")
    with gh.profile() as profile:
        plan = gh.plan(step, x)
        results = [plan(x), plan(x)]
    assert on_device(profile) == [("relu", "thunk", 800), ("snapshot", "thunk", 800)] * 2
    assert "in plan step" in profile.table()
    assert all((each.numpy() == 0).all() for each in results)


def test_the_trace_has_a_lane_for_each_stream(tmp_path):
    x = gh.zeros(100, "float32")
    with gh.profile() as profile:
        ops.relu(x)
        with gh.Stream():
            ops.add_(x, 1.0)
        ops.relu(x)
    events = saved(profile, tmp_path)
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    first, other, last = (event for event in events if event.get("cat") == "kernel")
    assert first["tid"] == last["tid"] != other["tid"]
    assert lanes[first["tid"]] == f"{x.device.spec} stream 0"
    assert (first["ph"], first["name"], first["args"]["bytes"]) == ("X", "relu", 800)
    assert 0 <= first["ts"] <= first["ts"] + first["dur"] <= last["ts"]


def test_names_stay_text(tmp_path):
    name = '"}]\x1b[2J\n<b>%s{0}\u202e\ud800'
    kernel = gh.Kernel("HAL_KERNEL void clear_first(HAL_GLOBAL f32 *x) { *x = 0; }")
    x = gh.zeros(4, "float32")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "OPS", {})
        op = gh.register_op(name, kernel)

    def step(x):
        op(x, size=1)

    step.__name__ = name
    plan = gh.plan(step, x)
    with gh.profile() as profile:
        step(x)
        plan(x)
    for text in profile.table(), str(plan):
        assert r'"}]\x1b[2J\n<b>%s{0}\u202e\ud800' in text
        assert all(line.isprintable() for line in text.split("\n"))
    assert [event["name"] for event in saved(profile, tmp_path) if event["ph"] == "X"] == [name] * 2


@pytest.mark.threads
def test_profiles_nest_and_leave_other_threads_out():
    x = gh.zeros(100, "float32")
    with gh.profile() as outer:
        ops.relu(x)
        with gh.profile() as inner:
            ops.add_(x, 1.0)
            thread = threading.Thread(target=ops.relu, args=(x,))
            thread.start()
            thread.join()
    assert [op for op, *_ in on_device(inner)] == ["add_"]
    assert [op for op, *_ in on_device(outer)] == ["relu", "add_"]
    with pytest.raises(ValueError, match="has been used"), outer:
        pass


@pytest.mark.large
def test_a_long_profile_loses_nothing():
    x = gh.zeros(4, "float32")
    with gh.profile() as profile:
        for _ in range(1100):
            ops.add_(x, 1.0)
    assert len(on_device(profile)) == 1100


def test_reading_a_profile_leaves_errors_for_the_next_wait():
    with gh.profile() as profile:
        result = ops.gather(gh.zeros(4, "float32"), gh.asarray([0, 9, 2]))
    assert row(profile, "gather")
    with pytest.raises(IndexError):
        result.numpy()
