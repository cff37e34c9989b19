"""CuPy's devices, streams and events, on any platform.

>>> import gpuhal.numpy as np
>>> start, end = np.cuda.Event(), np.cuda.Event()
>>> with np.cuda.Stream():
...     start.record()
...     end.record()
>>> np.cuda.get_elapsed_time(start, end) >= 0
True
"""

from gpuhal.lazy import Namespace as _Namespace

_namespace = _Namespace(__name__)
__getattr__, __dir__, __all__ = _namespace.load, _namespace.names, _namespace.exported
