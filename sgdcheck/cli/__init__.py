"""The `sgdcheck` command: thin wrappers over the Python API."""

from sgdcheck.cli.commands import main

__all__ = ["main"]
