"""The model on these streams, which put off work for as long as the waits allow."""

import pytest

from gpuhal.runtime.queue import Queue
from gpuhal.runtime.timeline import Timeline
from tests.faults.model import explore


def _forget_readers(self, block, take_over=Queue._take_over):
    block.uses = {queue: tick for queue, tick in block.uses.items() if queue is block.writer}
    take_over(self, block)


def _skip_the_native_wait(self, mark, join=Timeline._join):
    self.driver.wait = lambda *_: None
    try:
        join(self, mark)
    finally:
        del self.driver.wait


FAULTS = {
    "no stream waits": (Timeline, "_join", _skip_the_native_wait),
    "a write does not wait for readers": (Queue, "_take_over", _forget_readers),
}


def test_random_programs_match_numpy():
    assert explore(1500).total() >= 1500


@pytest.mark.parametrize("fault", FAULTS)
def test_the_model_finds_a_missing_wait(monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises((AssertionError, ExceptionGroup), match=r"not equal|raise"):
        explore(5000)
