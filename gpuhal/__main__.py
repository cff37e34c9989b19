"""`python -m gpuhal`."""

from gpuhal.cli import main

main()
