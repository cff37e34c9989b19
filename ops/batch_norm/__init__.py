"""Batch normalisation: inference, training and gradient."""
