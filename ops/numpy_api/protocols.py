"""Handing the namespace to `Array`, whose layer cannot import the ops."""

from collections.abc import Mapping

from gpuhal.ops.indexing.gather import gather
from gpuhal.ops.moving import snapshot
from gpuhal.ops.numpy_api import composed, functions, ufuncs
from gpuhal.registry import FUNCTIONS


def connect(namespace: Mapping[str, object]) -> None:
    """Enter all that operators, methods and NumPy's protocols call."""
    FUNCTIONS.update({name: value for name, value in namespace.items() if callable(value)})
    FUNCTIONS.update(gather=gather, snapshot=snapshot)
    FUNCTIONS.update({"numpy.ufunc": ufuncs.apply, "numpy.function": functions.apply})
    for function in composed.dot, composed.round:
        FUNCTIONS[f"numpy.{function.__name__}"] = function
