"""A second process that compiles while this one goes on.

A thread would not do: PoCL compiles one kernel at a time in a process, and a process cannot safely
end while a thread is inside a compiler. The worker starts with the first job, ends when it has been
idle for a while, and is killed at exit. It writes to no cache, so killing it spoils nothing.
"""

import atexit
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache as once
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread

from gpuhal.hal import CompileError, Compiler
from gpuhal.kernels import cache

IDLE_SECONDS = 5.0

_PROGRAM = f"import sys, {__name__} as worker; worker.serve(sys.argv[1])"
_SIGNAL = b"\0"  # jobs and answers travel in files, and this byte says that one is there
_NICENESS = 3  # any more, and the quick builds that it is to replace would starve it


@dataclass(eq=False)
class Job:
    """One compile. If it ends with no image, the caller must compile the source itself."""

    compiler: Compiler
    recipe: Callable[[], Compiler]
    source: str
    urgency: int = 0
    """The worker takes the most urgent job first, and of equal ones the oldest."""
    wanted: bool = True
    """Clear this to have the job skipped, unless it has begun."""
    image: bytes | None = None
    error: CompileError | None = None
    ended: Event = field(default_factory=Event)


class _Process:
    """The worker, as its parent sees it. The pipes have no buffers, and so no locks to inherit."""

    def __init__(self) -> None:
        self._turn = Lock()  # Ctrl-C in `submit` can leave a second thread feeding it
        self._folder = Path(tempfile.mkdtemp(prefix="gpuhal-compiler-"))
        variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "TMPDIR": str(self._folder)}
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, self._folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | variables,
                process_group=0,  # out of Ctrl-C's reach, and its linker can be killed with it
            )
        except BaseException:
            self._folder.rmdir()
            raise

    def compile(self, job: Job) -> bytes | CompileError:
        assert self._child.stdin
        assert self._child.stdout
        message = self._folder / "message"
        with self._turn:
            message.write_bytes(pickle.dumps((job.recipe, job.compiler.identity, job.source)))
            self._child.stdin.write(_SIGNAL)
            while (byte := self._child.stdout.read(1)) != _SIGNAL:  # a driver may print, too
                if not byte:
                    raise EOFError
            answer: bytes | CompileError = pickle.loads(message.read_bytes())
        return answer

    def kill(self) -> None:
        if self._child.poll() is None:
            _kill_group(self._child.pid)
            self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def close_pipes(self) -> None:
        for pipe in filter(None, (self._child.stdin, self._child.stdout)):
            pipe.close()


_jobs: SimpleQueue[Job] = SimpleQueue()
_lock = Lock()  # for the three below
_process: _Process | None = None
_feeding = False
_exiting = False


def submit(job: Job) -> None:
    """Have the worker do a job."""
    global _feeding
    with _lock:
        _jobs.put(job)
        if not _feeding:
            with suppress(RuntimeError):  # out of threads, or exiting; a later job tries again
                Thread(target=_feed, name="gpuhal compiler", daemon=True).start()
                _feeding = True


def wait_for(job: Job) -> None:
    """Return once the worker is done with a job."""
    while _feeding and not job.ended.wait(0.05):  # a signal to another thread wakes nobody
        pass


def _feed() -> None:
    global _feeding
    waiting: list[Job] = []
    while True:
        try:
            while not (waiting and _jobs.empty()):
                waiting.append(_jobs.get(timeout=IDLE_SECONDS))
        except Empty:
            _stop()
            with _lock:
                if _jobs.empty():
                    _feeding = False
                    return
            continue
        job = max(waiting, key=lambda each: each.urgency)
        waiting.remove(job)
        try:
            if job.wanted:
                _run(job)
        except Exception:  # it did not start, or has crashed
            _stop()
        job.ended.set()


def _run(job: Job) -> None:
    global _process
    with _lock:
        if _exiting:
            return
        process = _process = _process or _Process()
    answer = process.compile(job)
    if isinstance(answer, CompileError):
        job.error = answer
    else:
        cache.keep(job.compiler, job.source, answer)
        job.image = answer


def _stop() -> None:
    global _process
    with _lock:
        if _process:
            _process.kill()
            _process.close_pipes()
            _process = None


def _kill_group(leader: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


@atexit.register
def _at_exit() -> None:
    global _exiting
    with _lock:
        _exiting = True
        if _process:
            _process.kill()


def _after_fork() -> None:
    """The worker stays the parent's, and must see its pipe close when the parent ends."""
    global _lock, _process, _feeding
    if _process:
        _process.close_pipes()
    _lock, _process, _feeding = Lock(), None, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def serve(folder: str) -> None:
    """Be the worker."""
    if sys.platform != "win32":
        os.nice(_NICENESS)
    signals: SimpleQueue[None] = SimpleQueue()

    def listen() -> None:
        while os.read(0, 1):
            signals.put(None)
        shutil.rmtree(folder, ignore_errors=True)  # the parent has ended without its exit handlers
        _kill_group(os.getpid())

    @once
    def compiler_for(identity: str) -> Compiler:
        compiler: Compiler = recipe()
        if compiler.identity != identity:
            sys.exit("the worker has found another compiler than its parent's")
        return compiler

    Thread(target=listen, daemon=True).start()
    message = Path(folder, "message")
    while True:
        signals.get()
        recipe, identity, source = pickle.loads(message.read_bytes())
        try:
            message.write_bytes(pickle.dumps(compiler_for(identity).compile(source).image))
        except CompileError as error:
            message.write_bytes(pickle.dumps(error))
        os.write(1, _SIGNAL)
