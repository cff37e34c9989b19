"""Matrix products and their kin."""

from gpuhal.ops.products.contractions import matmul, tensordot, vecdot

__all__ = ["matmul", "tensordot", "vecdot"]
