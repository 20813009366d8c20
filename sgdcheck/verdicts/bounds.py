"""Claims about the curve's value at every checkpoint."""

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.curves import Claim
from sgdcheck.verdicts.estimates import Evidence, slope_weights
from sgdcheck.verdicts.judgement import RARE_RUN_REPLICATES, Judgement, advice, finite, judged
from sgdcheck.verdicts.windows import MIN_POINTS, Reach, fit_window, reach
from sgdcheck.wording import number_text


def judge_bound(claim: Claim, evidence: Evidence) -> Judgement:
    bound, mean, steps = claim.reference, evidence.mean, evidence.steps
    assert bound is not None
    low, high = evidence.limits
    ratios = np.where(evidence.above_floor, mean / np.maximum(bound, evidence.curve.floor), 0)
    slack = finite(1 / ratios.max())
    over = low > bound + _rounding(bound, evidence)
    if over.any():
        worst = np.where(over, ratios, -np.inf).argmax()
        reason = f"{_times(ratios[worst])} over the bound at T = {steps[worst]:,}"
        return judged(claim, "fail", reason, slack=slack)
    allowed = (1 + claim.tolerance) * bound + _rounding(bound, evidence)
    trusted = reach(evidence)
    if trusted.cause == "rare":
        high = np.concatenate([high[: trusted.end], _unseen(evidence, trusted)])
    if (high <= allowed).all():
        reason = f"under the bound at all {np.isfinite(bound).sum()} checkpoints"
        if hidden := np.count_nonzero(bound < evidence.curve.floor):
            reason += f", of which {hidden} are at the precision floor"
        if ratios.max() > 1 / (1 + claim.tolerance):
            reason = (
                f"meets the bound, within {claim.tolerance:.0%}, at T = {steps[ratios.argmax()]:,}"
            )
        return judged(claim, "pass", reason, _patience(evidence, trusted), slack=slack)
    first = int(np.argmax(high > allowed))
    if trusted.cause == "rare" and first >= trusted.end:
        reason = (
            f"from T = {steps[trusted.end]:,} a few runs carry the mean; {_rare_advice(evidence)}"
        )
        return judged(claim, "inconclusive", reason, _patience(evidence, trusted), slack=slack)
    # Either every upper limit comes under the allowance, or one lower limit comes over the bound.
    to_pass = np.max((high - mean) / np.maximum(allowed - mean, 0), initial=0, where=high > allowed)
    to_fail = np.min((mean - low) / np.maximum(mean - bound, 0), initial=np.inf, where=mean > bound)
    needed = evidence.count * max(min(to_pass, to_fail) ** 2, 2)
    reason = f"too close to the bound to tell at T = {steps[first]:,}; {advice(evidence, needed)}"
    return judged(claim, "inconclusive", reason, evidence.count + 1, slack=slack)


def judge_expectation(claim: Claim, evidence: Evidence) -> Judgement:
    exact, mean, steps = claim.reference, evidence.mean, evidence.steps
    assert exact is not None
    low, high = evidence.limits
    trusted, rounding = reach(evidence), _rounding(exact, evidence)
    seen = np.arange(len(steps)) < (trusted.end if trusted.cause == "rare" else len(steps))
    too_low = high * (1 + claim.tolerance * evidence.noisy) < exact - rounding
    # A sample that lacks the rare large runs is low through no fault of the optimizer.
    if evidence.noisy:
        light = np.logical_and.accumulate(evidence.effective >= evidence.count / 6)
        too_low &= seen & light & (evidence.count >= RARE_RUN_REPLICATES)
    wrong = (low > exact + rounding) | too_low
    if wrong.any():
        first = int(wrong.argmax())
        ratio = mean[first] / max(exact[first], evidence.curve.floor)
        reason = f"{_times(ratio)} the exact expectation at T = {steps[first]:,}"
        return judged(claim, "fail", reason)
    errors = (np.maximum(high - exact, exact - low) - rounding)[seen]
    if seen.any() and (errors <= claim.tolerance * exact[seen]).all():
        reason = (
            f"within {claim.tolerance:.0%} of the exact expectation up to T = {steps[seen][-1]:,}"
        )
        return judged(claim, "pass", reason, _patience(evidence, trusted))
    if trusted.cause == "rare":
        reason = f"from T = {steps[trusted.end]:,} a few runs carry the mean; use fewer steps"
        return judged(claim, "inconclusive", reason, _patience(evidence, trusted))
    widths = (high - low)[evidence.above_floor] / mean[evidence.above_floor]
    needed = evidence.count * max((widths.max(initial=0) / max(claim.tolerance, 1e-9)) ** 2, 2)
    reason = f"neither clearly apart nor within {claim.tolerance:.0%}; {advice(evidence, needed)}"
    return judged(claim, "inconclusive", reason, evidence.count + 1)


def _rounding(reference: Floats, evidence: Evidence) -> Floats:
    """An error in x of a tenth of the floor's moves a squared quantity by this much."""
    floor = evidence.curve.floor
    finite_part = np.where(np.isfinite(reference), np.abs(reference), 0)
    return np.asarray(1e-9 * finite_part + 0.2 * np.sqrt(finite_part * floor) + floor)


def _unseen(evidence: Evidence, trusted: Reach) -> Floats:
    """Upper limits where rare runs carry the mean: it may fall no faster than it was seen to."""
    steps, high = evidence.steps, evidence.limits[1]
    window = fit_window(evidence, trusted, None, linear=True)
    # Failing that, the share of runs that a sample can miss is taken to stay at its worst.
    worst = max(evidence.curve.initial or 0, evidence.mean.max())
    limit = np.full(len(steps) - trusted.end, worst * -np.log(evidence.level) / evidence.count)
    limit[evidence.above_floor[trusted.end :]] = np.inf
    if len(window) >= MIN_POINTS:
        rate = evidence.combination(window, slope_weights(steps[window].astype(np.float64))).high
        later = steps[trusted.end :] - steps[window[-1]]
        limit = np.minimum(limit, high[window[-1]] * np.exp(min(rate, 0) * later))
    return np.asarray(np.maximum(limit, high[trusted.end :]))


def _patience(evidence: Evidence, trusted: Reach) -> float:
    waiting = trusted.cause == "rare" and evidence.count < RARE_RUN_REPLICATES
    return evidence.count + 1 if waiting else 0


def _rare_advice(evidence: Evidence) -> str:
    return "use 'replicates: exact'" if evidence.curve.exact_available else "use fewer steps"


def _times(ratio: float) -> str:
    digits = 2 if abs(ratio - 1) > 0.2 else min(12, 2 - int(np.log10(abs(ratio - 1) + 1e-12)) + 1)
    return f"{number_text(float(ratio), digits)} times"
