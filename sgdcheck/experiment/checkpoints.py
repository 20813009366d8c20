"""The steps at which a curve is measured."""

import numpy as np

from sgdcheck.arrays import Ints

PER_DECADE = 10
# A contraction is fitted on the last half of the steps, which is a third of a decade.
PER_DECADE_FOR_CONTRACTION = 30


def log_spaced(steps: int, per_decade: int = PER_DECADE, epoch: int = 1) -> Ints:
    """Powers of ten and the steps between them, ending at `steps`."""
    grid = np.round(10 ** (np.arange(np.log10(steps) * per_decade) / per_decade))
    grid = np.where(grid >= epoch / 2**0.5, np.maximum(np.round(grid / epoch), 1) * epoch, grid)
    # A point that all but coincides with the last one would count twice in a fit.
    kept = grid[grid * 10 ** (0.3 / per_decade) < steps]
    return np.unique(np.append(kept, steps).astype(np.int64))
