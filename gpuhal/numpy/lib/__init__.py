"""The public parts of `numpy.lib` that have to do with arrays."""

from gpuhal.lazy import Namespace as _Namespace

_namespace = _Namespace(__name__)
__getattr__, __dir__, __all__ = _namespace.load, _namespace.names, sorted(_namespace.exported)
