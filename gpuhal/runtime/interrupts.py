"""Letting Ctrl-C through while a driver compiles or waits.

Python handles signals in the main thread, and only between calls to C. So that thread hands such a
call to a worker and waits for the answer. An interrupted call runs on, and its answer is dropped.
"""

import signal
import sys
from _thread import start_new_thread  # unlike `Thread.start`, it neither waits nor takes locks
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import get_ident, main_thread
from typing import Any, TypeVar

from gpuhal.runtime.shutdown import awaited_at_exit

_Result = TypeVar("_Result")
_Answers = SimpleQueue[tuple[Any, BaseException | None]]
_Jobs = SimpleQueue[tuple[Callable[[], Any], _Answers]]

# A signal that another thread receives does not wake the main thread, so that must poll.
_POLL_SECONDS = 0.05

_idle: list[_Jobs] = []


def handles_signals() -> bool:
    """Say whether Ctrl-C is raised in this thread, and a worker thread could still run."""
    return get_ident() == main_thread().ident and not sys.is_finalizing()


def interruptibly(call: Callable[[], _Result]) -> _Result:
    """Return `call()`, which must take none of the runtime's locks: the caller may hold them."""
    jobs = _idle_worker() if handles_signals() else None
    if jobs is None:
        return awaited_at_exit(call)
    answers: _Answers = SimpleQueue()
    jobs.put((call, answers))
    while True:
        try:
            result, error = answers.get(timeout=_POLL_SECONDS)
            break
        except Empty:
            continue
    if error is None:
        return result  # type: ignore[no-any-return]
    try:
        raise error
    finally:
        del error  # or a cycle would keep the callers' arrays alive


def _idle_worker() -> _Jobs | None:
    if _idle:
        return _idle.pop()
    jobs: _Jobs = SimpleQueue()
    try:
        start_new_thread(_serve, (jobs,))
    except RuntimeError:  # the process is out of threads, or is exiting
        return None
    return jobs


def _serve(jobs: _Jobs) -> None:
    if hasattr(signal, "pthread_sigmask"):
        # A terminal signals children too, and PoCL aborts if its linker dies. They inherit this.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    while True:
        call, answers = jobs.get()
        try:
            answer: Any = awaited_at_exit(call, helping=True), None
        except BaseException as error:
            answer = None, error
        _idle.append(jobs)
        answers.put(answer)
        del call, answers, answer
