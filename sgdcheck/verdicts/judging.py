"""From a curve and its claims to results."""

from dataclasses import replace

import numpy as np

from sgdcheck.curves import Breakdown, Claim, Curve
from sgdcheck.results import CheckResult, CurveResult, Fit
from sgdcheck.verdicts.bounds import judge_bound, judge_expectation
from sgdcheck.verdicts.estimates import Evidence
from sgdcheck.verdicts.judgement import Judgement, judged, numbers
from sgdcheck.verdicts.rates import judge_rate, measured_slope
from sgdcheck.wording import number_text

# Growth by this factor is a divergence that has only had no time to overflow.
_BLOW_UP = 1e8


def evidence_of(curve: Curve, looks: int = 1) -> Evidence:
    return Evidence(replace(curve, breakdown=curve.breakdown or _blow_up(curve)), looks)


def judge(claim: Claim, evidence: Evidence) -> Judgement:
    if breakdown := evidence.curve.breakdown:
        return judged(claim, breakdown.verdict, breakdown.reason)
    with np.errstate(all="ignore"):
        if claim.kind in ("theorem", "bound"):
            return judge_bound(claim, evidence)
        if claim.needs_expectation:
            return judge_expectation(claim, evidence)
        return judge_rate(claim, evidence)


def with_breakdown(checks: list[CheckResult], evidence: Evidence) -> list[CheckResult]:
    """A run that broke fails even where no check says so."""
    if checks or evidence.curve.breakdown is None:
        return checks
    return [judge(Claim("finite", "finite iterates"), evidence).result]


def summarise(evidence: Evidence) -> tuple[CurveResult, Fit | None]:
    with np.errstate(all="ignore"):
        low, high = map(numbers, evidence.limits)
        slope = None if evidence.curve.breakdown else measured_slope(evidence)
    steps = evidence.steps.tolist()
    return CurveResult(T=steps, mean=numbers(evidence.mean), low=low, high=high), slope


def _blow_up(curve: Curve) -> Breakdown | None:
    mean = curve.values.mean(axis=0)
    clear = mean[mean > curve.floor]
    earlier = mean[: curve.steps.searchsorted(curve.steps[-1] / 2, "right")]
    if not len(clear) or not len(earlier):
        return None
    scale = max(curve.initial or 0, clear[0], curve.scale)
    if mean[-1] < _BLOW_UP * scale or (
        mean[-1] < 10 * earlier[-1] and mean[-1] < _BLOW_UP**2 * scale
    ):
        return None
    step = int(curve.steps[np.argmax(mean >= _BLOW_UP * scale)])
    reason = f"diverged by step {step:,}, and ended at {number_text(mean[-1], 2)}"
    return Breakdown("fail", step, reason)
