"""A verdict, and whether more replicates could change it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sgdcheck.arrays import Floats
from sgdcheck.curves import Claim
from sgdcheck.results import CheckResult, Numbers, Verdict
from sgdcheck.verdicts.estimates import MIN_REPLICATES, Evidence, Interval
from sgdcheck.wording import number_text

# A verdict on a curve that a few runs cut short waits for this many, which may lengthen it.
RARE_RUN_REPLICATES = 4096


@dataclass(frozen=True)
class Judgement:
    result: CheckResult
    # The fewest replicates that could, with luck, settle it; 0 if it is settled or none can.
    wanted: float = 0.0
    # The points of a sweep that need them, if not all do.
    points: Sequence[str] | None = None

    def wants_more_of(self, point: str) -> bool:
        return bool(self.wanted) and (self.points is None or point in self.points)


def judged(
    claim: Claim, verdict: Verdict, reason: str, wanted: float = 0.0, **findings: Any
) -> Judgement:
    result = CheckResult(
        kind=claim.kind,
        claim=claim.text,
        verdict=verdict,
        expected=claim.expected,
        reason=reason,
        tolerance=None if claim.needs_reference else claim.tolerance,
        reference=None if claim.reference is None else numbers(claim.reference),
        theorem=claim.theorem,
        **findings,
    )
    return Judgement(result, wanted)


def numbers(values: Floats) -> Numbers:
    return [finite(value) for value in values.tolist()]


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def replicates_needed(count: int, found: Interval, *edges: float) -> tuple[float, float]:
    """To tell the estimate from the nearest edge: a likely count, and a lucky one."""
    width = (found.high - found.low) / 2
    room = min(abs(found.estimate - edge) for edge in edges)
    lucky = room + 1.5 * found.standard_error
    fits = edges[0] <= found.estimate <= edges[-1] or room < 2 * found.standard_error
    if len(edges) == 2 and fits and count >= 1024:
        # Nothing speaks for a fail, and a pass needs the interval to fit between the edges.
        lucky = min(lucky, (edges[1] - edges[0]) / 2)
    likely, hoped = (count * (width / max(r, 1e-12)) ** 2 for r in (room, lucky))
    return max(likely, 2 * count), max(hoped, count + 1)


def advice(evidence: Evidence, needed: float) -> str:
    """What would settle an inconclusive verdict."""
    exact = evidence.curve.exact_available
    if not evidence.enough:
        return f"needs at least {MIN_REPLICATES} independent runs"
    if needed > 1e7:
        return (
            "use 'replicates: exact'" if exact else "no practical number of replicates would tell"
        )
    more = f"needs about {number_text(float(f'{needed:.2g}'))} replicates"
    return f"{more}, or 'replicates: exact'" if exact else more
