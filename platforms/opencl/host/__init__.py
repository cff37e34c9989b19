"""The host's own math libraries, which work on the memory of a CPU device with no copy."""
