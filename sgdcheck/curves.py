"""What the engine hands to the verdicts: measured curves, and the claims made about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.results import CheckKind, Expectation, Mode, TheoremNote

# Squares of larger values, which the statistics need, would overflow.
OVERFLOW = 1e150


@dataclass(frozen=True)
class Breakdown:
    """Why a run could not go on. It decides every check of its experiment."""

    # "fail" for a NaN, an overflow or a point outside the domain; "error" for an exception or a
    # malformed iterate.
    verdict: Literal["fail", "error"]
    step: int
    reason: str

    @classmethod
    def diverged(cls, step: int, exactly: bool = True) -> "Breakdown":
        return cls("fail", step, f"diverged {'at' if exactly else 'by'} step {step:,}")


@dataclass(frozen=True)
class Runs:
    """Some replicates of one experiment."""

    # One row for each replicate and one column for each checkpoint; NaN from a breakdown on.
    values: Floats
    breakdown: Breakdown | None = None


def decisive(breakdowns: Iterable[Breakdown | None]) -> Breakdown | None:
    """An error outweighs a failure, and an early breakdown a late one."""
    broken = filter(None, breakdowns)
    return min(broken, key=lambda each: (each.verdict != "error", each.step), default=None)


def merged(parts: Sequence[Runs]) -> Runs:
    values = np.vstack([part.values for part in parts])
    return Runs(values, decisive(part.breakdown for part in parts))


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
    # A size of the metric that is ordinary for the problem, wherever a run starts.
    scale: float = 0.0
    # Whether advice may point to `replicates: exact`.
    exact_available: bool = False
    # How many times the floor a value must be to be plainly no rounding error.
    clearance: float = 1e4

    @property
    def clear(self) -> float:
        return self.clearance * self.floor


@dataclass(frozen=True)
class Claim:
    """A check with its formula or theorem turned into numbers."""

    kind: CheckKind
    text: str
    expected: Expectation = "pass"
    tolerance: float = 0.05
    window: tuple[int, int] | None = None
    # The slope, the factor of a contraction or of progress, or a scaling formula's value here.
    number: float | None = None
    # At the checkpoints: the bound (infinite where a theorem says nothing), the rate's formula,
    # or the exact expectation.
    reference: Floats | None = None
    theorem: TheoremNote | None = None

    @property
    def needs_expectation(self) -> bool:
        return (self.kind, self.text) == ("matches", "expectation")

    @property
    def needs_reference(self) -> bool:
        return (self.kind, self.text) == ("matches", "reference")
