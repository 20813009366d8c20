"""Experiments to curves. Importing a module of this package, other than `monitor`, loads Numba."""
