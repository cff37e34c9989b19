"""The keeping of a trial's verdict. The simulator's tests plant faults in the real trials."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels.trials import Trial
from gpuhal.runtime import transfer
from gpuhal.runtime.device import context_of


@pytest.fixture
def context(device, monkeypatch, tmp_path):
    opened = context_of(device)
    monkeypatch.setenv("GPUHAL_CACHE_DIR", str(tmp_path))
    return opened


def trial_of(runs, fast=lambda: 1, source="kernel"):
    """Return a trial as a new process would make it. Its plain way gives 1."""

    def work(context):
        runs.append(trial.passes(context))
        values = np.full(1000, fast() if runs[-1] else 1)
        return [transfer.from_host(context, values, values.dtype)]

    trial = Trial("The shortcut", lambda: source, work)
    return trial


def raising(error):
    def fast():
        raise error

    return fast


def test_a_verdict_is_kept_until_the_source_changes(context):
    runs = []
    assert trial_of(runs).passes(context)
    assert trial_of(runs).passes(context)
    assert runs == [False, True]
    assert trial_of(runs, source="another").passes(context)
    assert runs == [False, True] * 2


@pytest.mark.parametrize(
    ("fast", "cause"),
    [(lambda: 2, "results differ"), (raising(gh.CompileError("no such op:\nlog")), "no such op")],
)
def test_a_failure_is_kept_and_each_process_warns_once(context, fast, cause):
    runs = []
    for _ in range(2):
        trial = trial_of(runs, fast)
        with pytest.warns(RuntimeWarning, match=f"The shortcut failed .*{cause}.*delete"):
            assert not trial.passes(context)
        assert not trial.passes(context)
    assert runs == [False, True]


def test_a_lack_of_memory_is_no_verdict(context):
    with pytest.raises(gh.OutOfMemoryError):
        trial_of([], raising(gh.OutOfMemoryError("full"))).passes(context)
    assert trial_of([]).passes(context)


def test_a_trial_shows_in_no_profile_and_takes_nothing_from_the_pool(context, memory):
    with gh.profile() as profile:
        assert trial_of([]).passes(context)
    assert (list(profile.spans), memory.cached) == ([], 0)
