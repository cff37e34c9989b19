"""Evaluating expressions of elementwise ops, in as few kernels as they have earned."""
