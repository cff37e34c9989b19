"""A pytest plugin for runs under Oclgrind, which exits with 0 whatever it finds.

Any line in its log fails the test that caused it. As a program, this runs Oclgrind with the
options of `gpuhal sanitize` and then its own arguments.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import pyopencl as cl
import pytest

import gpuhal as gh
from gpuhal.cli.sanitize import OCLGRIND_OPTIONS
from gpuhal.runtime import pool
from gpuhal.runtime.device import context_of


class Log:
    """What Oclgrind has written, for this process and for the children of its tests."""

    def __init__(self, folder: Path) -> None:
        # Oclgrind empties its log on opening a device, so the children need a file of their own.
        self._own, self._children = folder / "own", folder / "children"
        self._taken = 0
        os.environ["OCLGRIND_LOG"] = str(self._own)
        self._device = gh.device("opencl:oclgrind")
        context_of(self._device)
        os.environ["OCLGRIND_LOG"] = str(self._children)
        assert self._own.exists(), "Oclgrind's device was opened before its log was chosen"

    def take(self) -> str:
        """Finish all queued work, and return what was written since the last call."""
        self._device.synchronize()
        text = self._own.read_bytes()[self._taken :]
        self._taken += len(text)
        if self._children.exists():
            text += self._children.read_bytes()
            self._children.unlink()
        return text.decode(errors="replace")


class KeptBuffer(cl.Buffer):
    """Is never released, like those of `OclgrindDriver`. The tests of interop make their own."""

    unreleased: ClassVar[list[cl.Buffer]] = []

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.unreleased.append(self)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Oclgrind has no locks, and crashes under threads. Other environments run those tests."""
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("threads")])
    items[:] = [item for item in items if not item.get_closest_marker("threads")]


@pytest.fixture(scope="session")
def oclgrind_log(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Log]:
    """The log. A test that plants a fault takes its lines."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cl, "Buffer", KeptBuffer)
        yield Log(tmp_path_factory.mktemp("oclgrind"))


@pytest.fixture(autouse=True)
def _empty_log(oclgrind_log: Log, request: pytest.FixtureRequest) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        # Rounding sizes up would hide small overruns. The runtime's tests count on it.
        if not request.node.nodeid.startswith("tests/runtime/"):
            patch.setattr(pool, "size_class", lambda nbytes: max(nbytes, 1))
        yield
    if text := oclgrind_log.take():
        pytest.fail(f"Oclgrind reports:\n{text[:4000]}", pytrace=False)


if __name__ == "__main__":
    os.execvp("oclgrind", ["oclgrind", *OCLGRIND_OPTIONS, *sys.argv[1:]])
