"""The built-in methods, one update rule each."""

from sgdcheck.methods import rules as rules  # defining a rule registers it
from sgdcheck.methods.method import METHODS, Convention, Method, Step

__all__ = ["METHODS", "Convention", "Method", "Step"]
