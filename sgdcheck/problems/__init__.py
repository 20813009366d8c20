"""Objectives: losses, rows, domains, the optimum and the constants."""
