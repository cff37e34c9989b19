"""`gh.Array` as the chunks of a `dask.array`, and a device for each worker. Extra: `dask`.

Importing this module tells Dask about `gh.Array`. Workers import it when they get the plugin.
"""

import os
import pickle
from collections import Counter
from collections.abc import Sequence
from typing import Any

import gpuhal as gh

try:
    import dask.array
    from dask.sizeof import sizeof
    from dask.tokenize import normalize_token
    from distributed import WorkerPlugin
except ImportError as error:
    raise ImportError(f"gpuhal.dask needs gpuhal's extra `dask` ({error})") from error

__all__ = ["DevicePlugin"]

_SLOT = "gpuhal_slot"


class DevicePlugin(WorkerPlugin):
    """Gives each worker process a device of its machine: `client.register_plugin(DevicePlugin())`.

    `devices` lists the specs to hand out. By default they are all the machine's devices of the
    platform and kind of its default one. A worker gets the one that the fewest of its machine's
    workers have, so they share only if there are too few, and one that replaces a dead worker
    takes over its device.
    """

    name = "gpuhal-device"

    def __init__(self, devices: Sequence[str] | None = None) -> None:
        if devices is not None:
            if isinstance(devices, str) or not all(isinstance(spec, str) for spec in devices):
                raise TypeError(f"DevicePlugin: devices must be a list of specs, got {devices!r}")
            if not devices:
                raise ValueError("DevicePlugin: devices is empty")
        self._specs = None if devices is None else list(devices)

    async def setup(self, worker: Any) -> None:
        """Make a device the default of the worker's process, for its tasks and for unpickling."""
        specs = self._specs or _like_the_default()
        reply = await worker.scheduler.run_function(
            function=pickle.dumps(_take_slot), args=pickle.dumps((worker.address, len(specs)))
        )
        if reply["status"] != "OK":
            raise gh.Error(f"DevicePlugin: the scheduler failed: {reply['exception_text']}")
        os.environ["GPUHAL_DEVICE"] = gh.device(specs[reply["result"]]).spec


def _like_the_default() -> list[str]:
    """Return the specs of the devices with the default one's platform and kind.

    One GPU can be listed by two platforms, and a CPU would hold GPUs back.
    """
    best = gh.device()
    alike = (best.platform, best.capabilities.kind)
    found = [d for d in gh.devices() if (d.platform, d.capabilities.kind) == alike]
    # Several drivers for the CPU are still one processor.
    return [d.spec for d in found] if best.capabilities.kind != "cpu" else [best.spec]


def _take_slot(address: str, count: int, dask_scheduler: Any) -> int:
    """Run on the scheduler, which takes one request at a time and forgets dead workers."""
    own = dask_scheduler.workers[address]
    others = [w for w in dask_scheduler.workers.values() if w.host == own.host and w is not own]
    taken = Counter(worker.extra.get(_SLOT) for worker in others)
    slot = own.extra[_SLOT] = min(range(count), key=lambda slot: taken[slot])
    return slot


def _token(x: gh.Array) -> object:
    """Return Dask's token for an array. It is made of the values, since arrays can change."""
    return "gpuhal.Array", normalize_token(x.numpy())


def _register(dask_array: Any, sizes: Any, tokens: Any) -> None:
    dask_array.register_chunk_type(gh.Array)
    dask_array.dispatch.to_numpy_dispatch.register(gh.Array, lambda x, **_: x.numpy())
    dask_array.dispatch.percentile_lookup.register(gh.Array, dask_array.backends.percentile)
    dask_array.dispatch.empty_lookup.register(gh.Array, gh.empty)
    sizes.register(gh.Array, lambda x: x.nbytes)
    tokens.register(gh.Array, _token)


_register(dask.array, sizeof, normalize_token)
