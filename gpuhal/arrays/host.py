"""Moving views of any layout to and from host arrays of any layout."""

from functools import partial

import numpy as np

from gpuhal.engines import elementwise
from gpuhal.runtime import transfer
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.pinned import is_pinned
from gpuhal.runtime.queue import wait_and_raise
from gpuhal.runtime.view import View, allocate


def _would_block(view: View, host: HostArray) -> bool:
    """A GPU's driver may wait for earlier work before it copies to or from pageable memory."""
    return view.context.capabilities.kind != "cpu" and not is_pinned(host)


def start_upload(target: View, host: HostArray) -> None:
    """Queue a copy of a host array of the view's shape, which must not change until it ends."""
    if not target.size:
        return
    data = transfer.as_bytes(np.asarray(host, target.dtype, order="C"))
    staging = target if target.contiguous else allocate(target.context, target.shape, target.dtype)
    queue = target.context.queue()
    upload = queue.stage if _would_block(target, data) else queue.upload
    upload(staging.block, staging.offset, data)
    if staging is not target:
        elementwise.copy(target, staging)


def start_download(source: View, host: HostArray, *, may_block: bool = False) -> None:
    """Queue a copy into a host array of the view's shape, and of its dtype in either byte order."""
    queue = source.context.queue()
    if not source.size:
        queue.order_after_writer(source.block)
        return
    source = elementwise.contiguous(source)
    same_layout = host.flags.c_contiguous and host.dtype.isnative
    if same_layout and (may_block or not _would_block(source, host)):
        queue.download(source.block, source.offset, transfer.as_bytes(host))
    else:
        staging = source.context.pinned.take(source.nbytes)
        arranged = staging.view(source.dtype).reshape(source.shape)
        queue.download(source.block, source.offset, staging, partial(np.copyto, host, arranged))


def fetch(source: View, out: HostArray | None = None) -> HostArray:
    """Return a view's values, having waited for them. Errors found on the device stay unraised."""
    host = np.empty(source.shape, source.dtype) if out is None else out
    queue = source.context.queue()
    source.settle()  # before the rest, whose launches would store what this one only passes through
    queue.flush()
    if _would_block(source, host):  # so wait here, where other threads are not locked out
        queue.order_after_writer(source.block)
        queue.wait(queue.mark())
    start_download(source, host, may_block=True)
    queue.wait(queue.mark())
    return host


def downloaded(source: View, out: HostArray | None = None) -> HostArray:
    """Like `fetch`, but raise any error that was found on the device, as a user's wait does."""
    values = fetch(source, out)
    wait_and_raise(source.context.queue().mark())
    return values
