"""A pytest plugin for runs under Oclgrind, which exits with 0 whatever it finds.

Any line in its log fails the test that caused it.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pytest

import gpuhal as gh
from gpuhal.hal import HostBytes
from gpuhal.platforms.opencl.driver import OpenCLDriver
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


def _mend_tracking(patch: pytest.MonkeyPatch) -> None:
    """Keep clear of two faults in Oclgrind 21.10 that call initialised memory uninitialised.

    A copy into part of a buffer makes it forget the rest for good, so each is followed by a copy of
    the whole. A new buffer inherits what was known of a released one, so none is released.
    """
    upload, copy = OpenCLDriver.upload, OpenCLDriver.copy
    unreleased: list[cl.Buffer] = []

    def rewrite(stream: cl.CommandQueue, buffer: cl.Buffer) -> None:
        whole = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(stream, whole, buffer)
        cl.enqueue_copy(stream, buffer, whole)

    def upload_whole(self: Any, stream: Any, buffer: Any, offset: int, host: HostBytes) -> object:
        event = upload(self, stream, buffer, offset, host)
        if host.size < buffer.size:
            rewrite(stream, buffer)
        return event

    def copy_whole(self: Any, stream: Any, target: cl.Buffer, *others: Any) -> None:
        copy(self, stream, target, *others)
        rewrite(stream, target)

    class KeptBuffer(cl.Buffer):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            unreleased.append(self)

    patch.setattr(OpenCLDriver, "upload", upload_whole)
    patch.setattr(OpenCLDriver, "copy", copy_whole)
    patch.setattr(OpenCLDriver, "free", lambda self, buffer: None)
    patch.setattr(cl, "Buffer", KeptBuffer)  # which the tests of interop make too


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Oclgrind has no locks, and crashes under threads. Other environments run those tests."""
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("threads")])
    items[:] = [item for item in items if not item.get_closest_marker("threads")]


@pytest.fixture(scope="session")
def oclgrind_log(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Log]:
    """The log. A test that plants a fault takes its lines."""
    with pytest.MonkeyPatch.context() as patch:
        _mend_tracking(patch)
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
