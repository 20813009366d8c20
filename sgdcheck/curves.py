"""What the engine hands to the verdicts: measured curves, and the claims made about them."""

from dataclasses import dataclass
from typing import Literal

from sgdcheck.arrays import Floats, Ints
from sgdcheck.results import CheckKind, Expectation, Mode, TheoremNote


@dataclass(frozen=True)
class Breakdown:
    """Why a run could not go on. It decides every check of its experiment."""

    # "fail" for a NaN, an overflow or a point outside the domain; "error" for an exception or a
    # malformed iterate.
    verdict: Literal["fail", "error"]
    step: int
    reason: str


@dataclass(frozen=True)
class Runs:
    """Some replicates of one experiment."""

    # One row for each replicate and one column for each checkpoint; NaN from a breakdown on.
    values: Floats
    breakdown: Breakdown | None = None


@dataclass(frozen=True)
class Curve:
    """All replicates so far. An exact or deterministic curve has one row."""

    steps: Ints
    values: Floats
    mode: Mode
    # Values at or under this are rounding error.
    floor: float = 0.0
    # The metric at x_0, where it is known.
    initial: float | None = None
    breakdown: Breakdown | None = None
    # Whether advice may point to `replicates: exact`.
    exact_available: bool = False


@dataclass(frozen=True)
class Claim:
    """A check with its formula or theorem turned into numbers."""

    kind: CheckKind
    text: str
    expected: Expectation = "pass"
    tolerance: float = 0.05
    window: tuple[int, int] | None = None
    # slope: the slope. contraction: the factor. scaling: the formula at this point of the sweep.
    number: float | None = None
    # At the checkpoints: the bound (infinite where a theorem says nothing), the rate's formula,
    # or the exact expectation.
    reference: Floats | None = None
    theorem: TheoremNote | None = None
