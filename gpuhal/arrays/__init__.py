"""`Array`, and what ops are built from: layouts, the elementwise engine and dispatch."""
