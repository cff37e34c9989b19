"""Waiting for a driver's event: promptly, and so that Ctrl-C ends the wait."""

from functools import partial
from time import perf_counter, sleep
from typing import Any

from gpuhal.hal import DeviceError, Driver
from gpuhal.runtime.interrupts import handles_signals, interruptibly

# A wait through a helper thread ends about 0.1 ms late, so a short one polls: it spins, and then
# naps between polls. These are the seconds after which each ends. A poll holds the GIL, so spinning
# lasts no longer than Python lets any code hold it.
_POLLING = 5e-3, 0.1
# On a CPU, spinning takes a core from the kernel. Linux may then put two of the driver's threads on
# one other core, and each nap makes it look for work for this one.
_CPU_POLLING = 50e-6, 2e-3
_NAP_SECONDS = 10e-6


def wait_for(driver: Driver, event: Any, *, on_cpu: bool) -> None:
    """Block until an event has ended."""
    if handles_signals() and _ends_soon(driver, event, *(_CPU_POLLING if on_cpu else _POLLING)):
        driver.synchronize(event)
    else:
        interruptibly(partial(driver.synchronize, event))


def _ends_soon(driver: Driver, event: Any, spinning: float, napping: float) -> bool:
    start = perf_counter()
    try:
        while not driver.is_done(event):
            if (waited := perf_counter() - start) > napping:
                return False
            if waited > spinning:
                sleep(_NAP_SECONDS)
    except DeviceError:  # the wait that follows reports it
        pass
    return True
