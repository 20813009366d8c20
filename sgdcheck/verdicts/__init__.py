"""Estimates and checks, as pure functions of curves. docs/verdicts.md explains the rules."""
