"""Random numbers: Philox4x32-10, laid out as in TensorFlow."""
