"""Theorems as records: assumptions that can be verified, a bound, a rate and a source."""

# Defining a theorem registers it; the catalogue is in this order.
from sgdcheck.theory import exact_gradients, projected, smooth, adaptive, finite_sums  # noqa: I001
from sgdcheck.theory.theorem import CATALOGUE, Theorem, applicable

__all__ = [
    "CATALOGUE",
    "Theorem",
    "adaptive",
    "applicable",
    "exact_gradients",
    "finite_sums",
    "projected",
    "smooth",
]
