"""Geometry, nodules and results. NumPy and SciPy only."""
