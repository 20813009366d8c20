"""What a kernel is specialised on, and how it lays replicates out in memory."""

from dataclasses import dataclass
from enum import Enum, IntEnum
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
    TABLE_STRIDE = 16


# Numbers for each replicate: its steps with finite margins, its regret, ‖x‖² before projecting, and
# the loss's slope between two passes.
TALLIES = ("finite_steps", "regret", "norm2", "slope")
# Where lanes stand for samples. Fewer would leave the processor waiting for their dot products.
ROWS_AT_ONCE = 8


class Lanes(Enum):
    """What the lanes of a step's margins stand for. Each suits some size of problem."""

    # Replicates, with a vector for each coordinate: a few dimensions.
    REPLICATES = "replicates"
    # Replicates, each with vectors of its own along the coordinates.
    BLOCKS = "blocks"
    # Rows of one replicate's batch.
    SAMPLES = "samples"
    # One replicate and one row, whose state alone fills the cache: many dimensions.
    COORDINATES = "coordinates"


@dataclass(frozen=True)
class Layout:
    """The state is cut into groups of replicates, and those into chunks of coordinates."""

    lanes: Lanes

    @property
    def group(self) -> int:
        return LANES if self.lanes in (Lanes.REPLICATES, Lanes.BLOCKS) else 1

    @property
    def width(self) -> int:
        """Coordinates in a chunk. Four vectors of them keep a long dot product from waiting."""
        return {Lanes.REPLICATES: 1, Lanes.COORDINATES: 4 * LANES}.get(self.lanes, LANES)

    @property
    def packs(self) -> int:
        """Vectors in a chunk."""
        return self.group * self.width // LANES

    @property
    def stride(self) -> int:
        """The rows of a replicate's batch that are differentiated together."""
        return ROWS_AT_ONCE if self.lanes is Lanes.SAMPLES else 1

    def row_length(self, dim: int) -> int:
        """Of a padded row. Where rows are transposed, they carry their targets."""
        if self.lanes is not Lanes.REPLICATES:
            return self.chunks(dim) * self.width
        return 1 << dim.bit_length() if dim < LANES else (dim // LANES + 1) * LANES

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
    # Set where they are few enough to be unrolled.
    chunks: int | None
    # Between the drawn rows of one replicate and the next.
    index_stride: int
    one_sample: bool
    # Whether a batch may leave some of the samples' lanes over.
    ragged: bool
    prefetch: bool
    # Whether all interleaved groups take their slopes before any is updated.
    two_passes: bool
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
    storage = np.zeros(size + 8)
    skip = -storage.ctypes.data % 64 // 8
    return storage[skip : skip + size].reshape(shape)
