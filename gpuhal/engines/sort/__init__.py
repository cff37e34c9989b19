"""The stable sort that the sorting functions and scatter share."""
