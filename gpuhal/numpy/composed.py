"""NumPy's arithmetic functions that the Array API lacks, or that it defines differently."""
