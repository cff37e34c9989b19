"""The Array API's functions that make, arrange and describe arrays."""
