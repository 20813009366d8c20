"""The least that any optimizer must do: at some point of a sweep, end below where it started."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.curves import Claim
from sgdcheck.verdicts.estimates import ERROR_RATE, MIN_REPLICATES, Evidence, Interval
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
    factor = claim.number or 0
    shares = {name: _shares(point, factor) for name, point in finished.items()}
    best = min(shares, key=lambda name: shares[name].estimate)
    share = number_text(shares[best].estimate, 2)
    where = f" ({best[best.rfind('[') + 1 : -1]})" if len(points) > 1 else ""
    if min(each.high for each in shares.values()) <= factor:
        return judged(claim, "pass", f"ends at {share} times its start{where}")
    if min(each.low for each in shares.values()) <= factor:
        point = finished[best]
        reason = f"ends at {share} times its start, but noisily; {advice(point, 4 * point.count)}"
        undecided = [name for name, each in shares.items() if each.low <= factor]
        # One point is enough for a pass, but a fail needs them all.
        chosen = [best] if shares[best].estimate <= factor else undecided
        wanted = min(finished[name].count for name in chosen) + 1
        return replace(judged(claim, "inconclusive", reason, wanted), points=chosen)
    what = "makes no progress" if shares[best].estimate > 0.99 else "makes too little progress"
    what = "ends above where it started" if shares[best].estimate > 1.01 else what
    return judged(claim, "fail", f"{what} {everywhere}; at best {share} times its start{where}")


def _shares(point: Evidence, factor: float) -> Interval:
    """The last value over the first. A few runs are enough if they are alike, or far too high."""
    first = max(point.curve.initial or 0, point.curve.floor, 1e-300)
    last = np.maximum(point.curve.values[:, -1], max(point.curve.floor, 1e-300))
    low, high = (limit[-1] for limit in point.limits)
    # By Markov's inequality, not every run can be far above the mean.
    low = max(low, last.min() * ERROR_RATE ** (1 / point.count))
    if 3 <= point.count <= MIN_REPLICATES:
        spread = (last.max() / last.min()) ** 2
        low, high = max(low, last.min() / spread), min(high, last.max() * spread)
    estimate = max(point.mean[-1], 0)
    if low <= factor * first < high:
        # Rare bad runs can leave a mean undecided at any count; then the median decides.
        estimate, high = np.median(last), _above_median(last, ERROR_RATE / point.looks)
    return Interval(estimate / first, low / first, high / first)


def _above_median(values: Floats, level: float) -> float:
    """An upper limit of the median, whatever the distribution."""
    from scipy.special import bdtrc

    # The chance that more than k values are under the median, and so the one at k from 0 is.
    safe = bdtrc(np.arange(len(values)), len(values), 0.5) <= level
    return float(np.sort(values)[safe].min(initial=np.inf))
