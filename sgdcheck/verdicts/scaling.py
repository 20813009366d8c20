"""Across a sweep, the final value is proportional to a formula."""

from collections.abc import Sequence

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.curves import Claim
from sgdcheck.results import Fit, ScalingPoint, Verdict
from sgdcheck.verdicts.estimates import Evidence, Interval, interval, slope_weights
from sgdcheck.verdicts.judgement import Judgement, advice, finite, judged, replicates_needed
from sgdcheck.verdicts.windows import reach


def judge_scaling(
    names: Sequence[str], claims: Sequence[Claim], points: Sequence[Evidence]
) -> Judgement:
    """The exponent must be 1, and no point may stray from the fitted line."""
    claim = claims[-1]
    shown = [
        ScalingPoint(
            experiment=name,
            formula=each.number or 0,
            mean=finite(point.mean[-1]),
            low=finite(point.limits[0][-1]),
            high=finite(point.limits[1][-1]),
        )
        for name, each, point in zip(names, claims, points, strict=True)
    ]
    for name, point in zip(names, points, strict=True):
        if breakdown := point.curve.breakdown:
            return judged(claim, breakdown.verdict, f"{name}: {breakdown.reason}", points=shown)
        if not point.above_floor[-1] or (point.enough and reach(point).end < len(point.steps)):
            reason = f"{name} ends at the precision floor, or on a few runs; use fewer steps"
            wanted: float = point.count + 1 if point.noisy and point.above_floor[-1] else 0
            return judged(claim, "inconclusive", reason, wanted, points=shown)
    x = np.log([point.formula for point in shown])
    weights = slope_weights(x)
    residuals = np.eye(len(x)) - 1 / len(x) - np.outer(x - x.mean(), weights)
    exponent, *strays = _combinations(points, np.vstack([weights, residuals]))
    verdict, reason, wanted = _outcome(claim, points, names, exponent, strays, float(np.ptp(x)))
    ends = [int(point.steps[-1]) for point in points]
    fit = Fit(
        estimate=exponent.estimate,
        low=finite(exponent.low),
        high=finite(exponent.high),
        window=(min(ends), max(ends)),
    )
    return judged(claim, verdict, reason, wanted, fit=fit, claimed=1.0, points=shown)


def _combinations(points: Sequence[Evidence], weights: Floats) -> list[Interval]:
    """Points of a sweep share their samples, so replicates are paired across them."""
    estimates = weights @ np.log([point.mean[-1] for point in points])
    noisy = [point for point in points if point.noisy]
    if not noisy:
        return [Interval(estimate, estimate, estimate) for estimate in estimates]
    count = min(point.count for point in noisy)
    errors = np.zeros((len(points), count))
    for row, point in zip(errors, points, strict=True):
        if point.noisy:
            row[:] = point.curve.values[:count, -1] / point.mean[-1] - 1
    looks = max(point.looks for point in noisy)
    return [
        interval(float(estimate), row @ errors, looks, tests=len(points) if index else 1)
        for index, (estimate, row) in enumerate(zip(estimates, weights, strict=True))
    ]


def _outcome(
    claim: Claim,
    points: Sequence[Evidence],
    names: Sequence[str],
    exponent: Interval,
    strays: list[Interval],
    span: float,
) -> tuple[Verdict, str, float]:
    tolerance = claim.tolerance + 1e-9
    # As far as twice the tolerance on the exponent would move an end of the line, and no less
    # than twice the tolerance itself.
    room = tolerance * max(span, 2)
    if exponent.low > 1 + tolerance or exponent.high < 1 - tolerance:
        return "fail", f"scales as the formula to the power {exponent.estimate:.2f}", 0
    for name, stray in zip(names, strays, strict=True):
        if stray.low > room or stray.high < -room:
            return "fail", f"{name} is {np.exp(stray.estimate):.2f} times the fitted line", 0
    tests = [(exponent, 1 - tolerance, 1 + tolerance), *((stray, -room, room) for stray in strays)]
    open_tests = [test for test in tests if test[0].low < test[1] or test[0].high > test[2]]
    if not open_tests:
        return "pass", f"proportional to the formula over {len(points)} points", 0
    point = min((point for point in points if point.noisy), key=lambda point: point.count)
    if not point.enough:
        return "inconclusive", advice(point, 0), point.count + 1
    likely, lucky = max(replicates_needed(point.count, *test) for test in open_tests)
    return "inconclusive", f"too close to tell; {advice(point, likely)}", lucky
