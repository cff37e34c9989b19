"""NumPy's random numbers by name and arguments, drawn on the device.

The numbers are **not NumPy's**: a seed starts the Philox stream of `gh.random.Generator`. It gives
the same integers and uniforms on every platform, and other distributions to within rounding.

>>> import gpuhal.numpy as np
>>> np.random.seed(0)
>>> sorted(np.random.permutation(3).tolist())
[0, 1, 2]
"""

from gpuhal.lazy import Namespace as _Namespace

_namespace = _Namespace(__name__)
__getattr__, __dir__, __all__ = _namespace.load, _namespace.names, _namespace.exported
