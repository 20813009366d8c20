"""The least that any optimizer must do: at some point of a sweep, end below where it started."""

from collections.abc import Sequence

import numpy as np

from sgdcheck.curves import Claim
from sgdcheck.verdicts.estimates import Evidence
from sgdcheck.verdicts.judgement import Judgement, advice, judged
from sgdcheck.wording import number_text


def judge_progress(
    names: Sequence[str], claims: Sequence[Claim], points: Sequence[Evidence]
) -> Judgement:
    """A point that diverges counts as one without progress; an exception is still an error."""
    claim = claims[-1]
    breakdowns = [point.curve.breakdown for point in points if point.curve.breakdown]
    if error := next((each for each in breakdowns if each.verdict == "error"), None):
        return judged(claim, "error", error.reason)
    finished = {
        name: point for name, point in zip(names, points, strict=True) if not point.curve.breakdown
    }
    everywhere = f"at all {len(points)} settings tried" if len(points) > 1 else "as configured"
    if not finished:
        latest = max(breakdowns, key=lambda breakdown: breakdown.step)
        return judged(claim, "fail", f"breaks {everywhere}; at best it {latest.reason}")
    shares = {name: _shares(point) for name, point in finished.items()}
    best = min(shares, key=lambda name: shares[name][0])
    share, factor = number_text(shares[best][0], 2), claim.number or 0
    where = f" ({best[best.rfind('[') + 1 : -1]})" if len(points) > 1 else ""
    if min(high for _, high in shares.values()) <= factor:
        return judged(claim, "pass", f"ends at {share} times its start{where}")
    if shares[best][0] <= factor:
        point = finished[best]
        reason = f"ends at {share} times its start, but noisily; {advice(point, 4 * point.count)}"
        return judged(claim, "inconclusive", reason, point.count + 1)
    what = "ends above where it started" if shares[best][0] > 1.01 else "makes no progress"
    return judged(claim, "fail", f"{what} {everywhere}; at best {share} times its start{where}")


def _shares(point: Evidence) -> tuple[float, float]:
    """The last value over the first: its mean, and an upper limit."""
    last = point.curve.values[:, -1] / max(point.curve.initial or 0, point.curve.floor, 1e-300)
    # Either every run has made it, or the mean's upper limit has.
    high = point.limits[1][-1] * last.mean() / point.mean[-1] if point.mean[-1] > 0 else 0.0
    return max(float(last.mean()), 0), float(np.fmin(last.max(), high))
