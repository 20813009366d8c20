"""Does this optimizer converge as fast as the theory says?"""

from sgdcheck._version import __version__

__all__ = ["__version__"]
