"""NumPy's ufuncs by name, and `__array_ufunc__`, by which NumPy's own objects reach them."""

from typing import Any

import numpy as np

from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.numpy_calls import lacking
from gpuhal.numpy.ufunc_type import Product, is_foreign, ufunc

absolute = abs = ufunc("absolute")
add = ufunc("add")
arccos = acos = ufunc("arccos")
arccosh = acosh = ufunc("arccosh")
arcsin = asin = ufunc("arcsin")
arcsinh = asinh = ufunc("arcsinh")
arctan = atan = ufunc("arctan")
arctan2 = atan2 = ufunc("arctan2")
arctanh = atanh = ufunc("arctanh")
bitwise_and = ufunc("bitwise_and")
bitwise_count = ufunc("bitwise_count")
bitwise_or = ufunc("bitwise_or")
bitwise_xor = ufunc("bitwise_xor")
cbrt = ufunc("cbrt")
ceil = ufunc("ceil")
conjugate = conj = ufunc("conjugate")
copysign = ufunc("copysign")
cos = ufunc("cos")
cosh = ufunc("cosh")
deg2rad = ufunc("deg2rad")
degrees = ufunc("degrees")
divide = true_divide = ufunc("divide")
divmod = ufunc("divmod")
equal = ufunc("equal")
exp = ufunc("exp")
exp2 = ufunc("exp2")
expm1 = ufunc("expm1")
fabs = ufunc("fabs")
float_power = ufunc("float_power")
floor = ufunc("floor")
floor_divide = ufunc("floor_divide")
fmax = ufunc("fmax")
fmin = ufunc("fmin")
fmod = ufunc("fmod")
frexp = ufunc("frexp")
gcd = ufunc("gcd")
greater = ufunc("greater")
greater_equal = ufunc("greater_equal")
heaviside = ufunc("heaviside")
hypot = ufunc("hypot")
invert = bitwise_invert = bitwise_not = ufunc("invert")
isfinite = ufunc("isfinite")
isinf = ufunc("isinf")
isnan = ufunc("isnan")
lcm = ufunc("lcm")
ldexp = ufunc("ldexp")
left_shift = bitwise_left_shift = ufunc("left_shift")
less = ufunc("less")
less_equal = ufunc("less_equal")
log = ufunc("log")
log10 = ufunc("log10")
log1p = ufunc("log1p")
log2 = ufunc("log2")
logaddexp = ufunc("logaddexp")
logaddexp2 = ufunc("logaddexp2")
logical_and = ufunc("logical_and")
logical_not = ufunc("logical_not")
logical_or = ufunc("logical_or")
logical_xor = ufunc("logical_xor")
matmul = Product("matmul")
matvec = Product("matvec")
maximum = ufunc("maximum")
minimum = ufunc("minimum")
modf = ufunc("modf")
multiply = ufunc("multiply")
negative = ufunc("negative")
nextafter = ufunc("nextafter")
not_equal = ufunc("not_equal")
positive = ufunc("positive")
power = pow = ufunc("power")
rad2deg = ufunc("rad2deg")
radians = ufunc("radians")
reciprocal = ufunc("reciprocal")
remainder = mod = ufunc("remainder")
right_shift = bitwise_right_shift = ufunc("right_shift")
rint = ufunc("rint")
sign = ufunc("sign")
signbit = ufunc("signbit")
sin = ufunc("sin")
sinh = ufunc("sinh")
spacing = ufunc("spacing")
sqrt = ufunc("sqrt")
square = ufunc("square")
subtract = ufunc("subtract")
tan = ufunc("tan")
tanh = ufunc("tanh")
trunc = ufunc("trunc")
vecdot = Product("vecdot")
vecmat = Product("vecmat")

_OURS = {
    vars(np).get(name): each for name, each in dict(globals()).items() if isinstance(each, ufunc)
}


def apply(theirs: np.ufunc, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Run a method of one of NumPy's ufuncs, or leave it to another operand's override."""
    outputs = keywords.get("out", ())
    if any(map(is_foreign, (*inputs, *outputs))):
        return NotImplemented
    if theirs in _OURS:
        ours = _OURS[theirs]
        return (ours if method == "__call__" else getattr(ours, method))(*inputs, **keywords)
    if (theirs.__name__, method) == ("clip", "__call__"):  # a host array's `clip` method calls it
        x: Any = on_common_device("clip", inputs[0], *inputs, *outputs)
        keywords["out"] = outputs[0] if outputs else None
        return np.clip(x, *inputs[1:], **keywords)
    raise lacking(theirs)
