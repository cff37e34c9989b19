"""NumPy's functions that only arrange elements."""

from gpuhal.arrays import creation
from gpuhal.numpy.signatures import as_numpy, from_method
from gpuhal.ops.shaping import joining, views

diagonal = from_method("diagonal")
ravel = from_method("ravel")
repeat = from_method("repeat")
squeeze = from_method("squeeze")
swapaxes = from_method("swapaxes")
take = from_method("take")
broadcast_to = as_numpy(creation.broadcast_to, "broadcast_to")
expand_dims = as_numpy(views.expand_dims, "expand_dims")
flip = as_numpy(views.flip, "flip")
matrix_transpose = as_numpy(views.matrix_transpose, "matrix_transpose")
moveaxis = as_numpy(views.moveaxis, "moveaxis")
reshape = as_numpy(views.reshape, "reshape")
roll = as_numpy(joining.roll, "roll")
stack = as_numpy(joining.stack, "stack")
tile = as_numpy(joining.tile, "tile")
unstack = as_numpy(views.unstack, "unstack")
