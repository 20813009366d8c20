"""What a kernel is specialised on, and how it lays replicates out in memory."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.engine.vectors import LANES
from sgdcheck.methods import Method
from sgdcheck.problems.losses import Loss


class Argument(IntEnum):
    """Positions in the table of addresses and sizes that a kernel is given."""

    ROWS = 0
    TARGETS = 1
    ROW_NORMS2 = 2
    OPTIMAL_LOSSES = 3
    LIMITS = 4
    STATE = 5
    TALLIES = 6
    GRADIENTS = 7
    ROW_BUFFER = 8
    INDICES = 9
    SIZES = 10
    TABLE = 11
    LOSS_VALUE = 12
    LOSS_SLOPE = 13
    CHUNKS = 14
    SAMPLES = 15
    INDEX_STRIDE = 16
    TABLE_STRIDE = 17


# One number for each replicate: its steps with finite margins, and its regret.
TALLIES = ("finite_steps", "regret")


@dataclass(frozen=True)
class Layout:
    """A vector holds `width` coordinates of each of 8/`width` replicates.

    The margins of one step also fill a vector. They belong to the eight replicates of a group;
    or, `across_samples`, a group is one replicate and they belong to eight of its batch's rows.
    """

    width: int
    across_samples: bool

    @property
    def group(self) -> int:
        return 1 if self.across_samples else LANES

    @property
    def packs(self) -> int:
        """Vectors that hold the same coordinates of all a group's replicates."""
        return 1 if self.across_samples else self.width

    def chunks(self, dim: int) -> int:
        return -(-dim // self.width)

    def unpacked(self, packed: Floats, dim: int) -> Floats:
        """From (..., groups, chunks, group, width) to (..., replicates, dim)."""
        *leading, groups, chunks, _, _ = packed.shape
        shape = (*leading, groups * self.group, chunks * self.width)
        return packed.swapaxes(-3, -2).reshape(shape)[..., :dim]

    def pack(self, points: Floats, into: Floats) -> None:
        """The reverse; a single point goes to every replicate."""
        chunks = into.shape[1]
        padded = np.zeros((*points.shape[:-1], chunks * self.width))
        padded[..., : points.shape[-1]] = points
        shape = (-1, self.group if points.ndim > 1 else 1, chunks, self.width)
        into[...] = padded.reshape(shape).swapaxes(1, 2)


@dataclass(frozen=True)
class Spec:
    """Everything that changes a kernel's code. Step sizes and the data do not."""

    method: Method
    loss: Loss
    layout: Layout
    # The rows of the table of numbers for each step.
    coefficients: tuple[str, ...]
    domain: str
    one_chunk: bool
    one_sample: bool
    prefetch: bool
    regret: bool

    @property
    def averaged(self) -> bool:
        return "mean_weight" in self.coefficients

    @cached_property
    def slots(self) -> tuple[str, ...]:
        """The vectors of a replicate's state. The measured ones come first."""
        return ("x", *["sum"] * self.averaged, *self.method.buffers)


def aligned_zeros(*shape: int) -> Floats:
    """Starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    storage = np.zeros(size + LANES)
    skip = -storage.ctypes.data // 8 % LANES
    return storage[skip : skip + size].reshape(shape)
