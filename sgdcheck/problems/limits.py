"""How large a problem may be."""

import psutil

from sgdcheck.errors import InputError

MAX_CELLS = 250_000_000
MAX_DIM = 10_000


def check_size(samples: int, dim: int) -> None:
    """Call this before the dense matrix exists."""
    if samples * dim > MAX_CELLS or dim > MAX_DIM:
        raise InputError(
            f"a problem of {samples:,} × {dim:,} is too large for memory: the limits are "
            f"{MAX_CELLS:,} values and {MAX_DIM:,} columns",
            fix="Use fewer rows or columns",
        )
    # The rows, the engine's copy, and the work arrays of the solver.
    needed = 8 * (3 * samples * dim + 8 * samples + 8 * dim * dim)
    check_memory(needed, f"a problem of {samples:,} × {dim:,}", "Use fewer rows or columns")


def check_memory(needed: int, what: str, fix: str) -> None:
    if needed > 2**26 and needed > (available := psutil.virtual_memory().available):
        cause = (
            f"{what} needs {needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB are free"
        )
        raise InputError(cause, fix=fix)
