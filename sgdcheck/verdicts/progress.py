"""The least that any optimizer must do: at some point of a sweep, end below where it started."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.curves import Claim
from sgdcheck.verdicts.estimates import ERROR_RATE, MIN_REPLICATES, Evidence, Interval
from sgdcheck.verdicts.judgement import Judgement, advice, judged
from sgdcheck.wording import number_text

IN_THE_MEDIAN = " in the median run"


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
    means = {name: _mean_share(point) for name, point in finished.items()}
    undecided = [name for name, each in means.items() if each.low <= factor < each.high]
    # Rare bad runs can leave a mean undecided at any count; then the median decides.
    shares = means | {name: _median_share(finished[name], means[name].low) for name in undecided}
    best = min(shares, key=lambda name: shares[name].estimate)
    share = number_text(shares[best].estimate, 2)
    median = IN_THE_MEDIAN * (best in undecided)
    where = f" ({best[best.rfind('[') + 1 : -1]})" if len(points) > 1 else ""
    if min(each.high for each in shares.values()) <= factor:
        return judged(claim, "pass", f"ends at {share} times its start{median}{where}")
    if min(each.low for each in shares.values()) <= factor:
        point = finished[best]
        reason = f"ends at {share} times its start{median}, but noisily; "
        reason += advice(point, 4 * point.count)
        # One point is enough for a pass, but a fail needs them all.
        chosen = [best] if shares[best].estimate <= factor else undecided
        wanted = min(finished[name].count for name in chosen) + 1
        return replace(judged(claim, "inconclusive", reason, wanted), points=chosen)
    what = "makes no progress" if shares[best].estimate > 0.99 else "makes too little progress"
    what = "ends above where it started" if shares[best].estimate > 1.01 else what
    return judged(claim, "fail", f"{what} {everywhere}; at best {share} times its start{where}")


def _ends(point: Evidence) -> tuple[float, Floats]:
    floor = max(point.curve.floor, 1e-300)
    return max(point.curve.initial or 0, floor), np.maximum(point.curve.values[:, -1], floor)


def _mean_share(point: Evidence) -> Interval:
    """The last value over the first. A few runs are enough if they are alike, or far too high."""
    first, last = _ends(point)
    low, high = (limit[-1] for limit in point.limits)
    # By Markov's inequality, not every run can be far above the mean.
    low = max(low, last.min() * ERROR_RATE ** (1 / point.count))
    if 3 <= point.count <= MIN_REPLICATES:
        spread = (last.max() / last.min()) ** 2
        low, high = max(low, last.min() / spread), min(high, last.max() * spread)
    return Interval(max(point.mean[-1], 0) / first, low / first, high / first)


def _median_share(point: Evidence, low: float) -> Interval:
    """Its upper limit holds whatever the distribution. A fail still rests on the mean's `low`."""
    from scipy.special import bdtrc

    first, last = _ends(point)
    # The chance that more than k values are under the median, and so the one at k from 0 is.
    safe = bdtrc(np.arange(point.count), point.count, 0.5) <= ERROR_RATE / point.looks
    high = np.sort(last)[safe].min(initial=np.inf)
    return Interval(float(np.median(last)) / first, low, high / first)
