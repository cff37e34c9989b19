"""`gh.kernel`: Python functions, translated to the dialect."""
