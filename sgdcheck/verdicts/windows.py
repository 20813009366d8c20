"""Which checkpoints a fit may use. A window is never searched for a fit that passes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.verdicts.estimates import Evidence

MIN_POINTS = 3
# No steady convergence falls to the floor from this far above it between two checkpoints.
_ABRUPT = 1e10


@dataclass(frozen=True)
class Reach:
    """The checkpoints before `end`, whose means can be trusted."""

    end: int
    # What ends it: the last step, the precision floor, or a mean that a few runs carry.
    cause: Literal["steps", "floor", "rare"]


def reach(evidence: Evidence) -> Reach:
    above, count, floor = evidence.above_floor, len(evidence.steps), evidence.curve.floor
    # A curve may pass through x*. It has reached the floor only if it stays near it.
    clear = np.flatnonzero(evidence.mean > evidence.curve.clear)
    settled = int(clear[-1] if len(clear) else above.argmax())
    end = settled + int(np.append(above[settled:], False).argmin())
    cause: Literal["steps", "floor"] = "steps" if end == count else "floor"
    if not evidence.noisy or not evidence.enough:
        return Reach(end, cause)
    effective, needed = evidence.effective, evidence.effective_needed
    trusted = np.flatnonzero(effective[:end] >= needed)
    last = int(trusted[-1]) + 1 if len(trusted) else 0
    if end == count and end - last <= 2 and (effective[last:] >= needed / 2).all():
        # A dip by chance.
        return Reach(end, cause)
    if last < end or cause == "steps":
        return Reach(last, "rare")
    # Runs that drop to 0 all at once, or one by one, say nothing of those that were not drawn.
    abrupt = (evidence.mean[end - 1] if end else evidence.curve.initial or 0) > _ABRUPT * floor
    thinning = (effective[max(end - 5, 0) : end] < evidence.count / 3).any()
    return Reach(end, "rare" if abrupt or thinning else "floor")


def fit_window(
    evidence: Evidence, trusted: Reach, given: tuple[int, int] | None, linear: bool
) -> Ints:
    """By default the last two decades; for a linear rate, the last half of the steps."""
    usable = np.flatnonzero(evidence.above_floor[: trusted.end])
    steps = evidence.steps[usable]
    if given:
        return usable[(steps >= given[0]) & (steps <= given[1])]
    if not len(usable):
        return usable
    inside = int(np.count_nonzero(steps >= steps[-1] / (2 if linear else 100) * 0.99))
    return usable[-max(inside, MIN_POINTS) :]


def tail_length(x: Floats, linear: bool) -> int:
    """The points in the last half-decade, or in the last half of a linear window."""
    span = (x[-1] - x[0]) / 2 if linear else np.log(10) / 2
    return max(int(np.count_nonzero(x >= x[-1] - span * 1.02)), MIN_POINTS)


def ripple(evidence: Evidence, window: Ints) -> float:
    """The size of the oscillation in ln(mean), beyond sampling noise; 0 for a smooth curve."""
    if len(window) < 6 or not evidence.enough:
        return 0.0
    steps = evidence.steps[window].astype(np.float64)
    # What is left of five neighbours after the best a + b·ln T + c·ln²T + d·T.
    near = np.lib.stride_tricks.sliding_window_view(np.arange(len(window)), 5)
    ratios = steps[near] / steps[near[:, 2:3]]
    smooth = np.stack([np.ones_like(ratios), np.log(ratios), np.log(ratios) ** 2, ratios], axis=2)
    contrasts = np.linalg.qr(smooth, mode="complete")[0][:, :, 4]
    left = (contrasts * np.log(evidence.mean[window])[near]).sum(axis=1) ** 2
    noise = (1 / evidence.effective[window] - 1 / evidence.count).mean() * evidence.noisy
    # The median ignores a single bend.
    if np.median(left) < 0.02**2 + 4 * noise:
        return 0.0
    return float(np.sqrt(left.mean() - noise))
