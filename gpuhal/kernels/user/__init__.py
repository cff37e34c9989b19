"""Reading the source of a `gh.Kernel`, and making it mean the same on every platform."""
