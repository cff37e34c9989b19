import os

import pytest

from gpuhal.dispatch.pending import PendingWork
from tests.faults.model import explore


@pytest.mark.large
@pytest.mark.parametrize("fusion", ["auto", "off"])
def test_a_few_random_programs_match_numpy(fusion):
    assert explore(1500, fusion=fusion).total() >= 1500


@pytest.mark.large
def test_they_catch_a_write_that_does_not_launch_its_readers_first(monkeypatch):
    monkeypatch.setattr(PendingWork, "before_write", lambda *_: None)
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        explore(1500)


@pytest.mark.large
@pytest.mark.stress
def test_a_hundred_thousand_random_steps_match_numpy():
    tally = explore(100_000, seed=int(os.environ.get("GPUHAL_TEST_SEED", "1")))
    assert tally.total() >= 100_000
    assert min(tally.values()) >= 2000, tally
