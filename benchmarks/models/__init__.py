"""The examples' networks, timed whole beside PyTorch."""
