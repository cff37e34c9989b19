"""The errors that no built-in exception names."""


class Error(Exception):
    """Base of gpuhal's own errors. Bad arguments raise the built-in exceptions instead."""


class PlatformUnavailableError(Error):
    """The platform or device asked for is missing or broken. The message gives the cure."""


class CompileError(Error):
    """A kernel did not compile. The message has the compiler's log, by the author's lines."""


class DeviceError(Error):
    """The driver refused a call or the device failed."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation does not fit in the device, its largest buffer or the pool's limit."""


class UnsupportedError(Error):
    """The device cannot do what was asked, and it may not or cannot be emulated."""
