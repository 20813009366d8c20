"""The one wording of a check as table cells. The cells are plain text, not yet escaped."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from sgdcheck.results import CheckResult, DataNote, ExperimentResult, Fit
from sgdcheck.wording import counted, number_text

Status: TypeAlias = Literal["fail", "inconclusive", "pass", "measured"]

# Failures first.
STATUSES: tuple[Status, ...] = ("fail", "inconclusive", "pass", "measured")

_METRICS = {
    "gap": "gap",
    "squared_distance": "squared distance",
    "average_regret": "average regret",
}


class Row(NamedTuple):
    experiment: str
    quantity: str
    claim: str
    measured: str
    slack: str
    verdict: str
    reason: str
    # Whether it came out as expected: a negative control that fails has the status "pass".
    status: Status


def experiment_rows(experiment: ExperimentResult) -> list[Row]:
    """One row for each check, or a single "measured" row when there is no check."""
    name, quantity = experiment.name, quantity_text(experiment)
    if not experiment.checks:
        slope = fit_text(experiment.slope)
        return [Row(name, quantity, "", slope, "", "measured", _ending(experiment), "measured")]
    return [
        Row(
            name,
            quantity,
            claim_text(check),
            _measured_text(check, experiment),
            slack_text(check.slack),
            verdict_text(check),
            check.reason,
            check.status,
        )
        for check in experiment.checks
    ]


def all_rows(experiments: Iterable[ExperimentResult]) -> list[Row]:
    return [row for experiment in experiments for row in experiment_rows(experiment)]


def failures_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: STATUSES.index(row.status))


def tally(rows: Iterable[Row]) -> str:
    """Such as "1 check failed, 4 as expected, 2 experiments only measured"."""
    counts = Counter(row.status for row in rows)
    words: dict[Status, str] = {
        "fail": "failed",
        "inconclusive": "inconclusive",
        "pass": "as expected",
    }
    parts: list[str] = []
    for status, word in words.items():
        if count := counts[status]:
            parts.append(f"{count:,} {word}" if parts else f"{counted(count, 'check')} {word}")
    if counts["measured"]:
        parts.append(f"{counted(counts['measured'], 'experiment')} only measured")
    return ", ".join(parts) or "no experiments"


def quantity_text(experiment: ExperimentResult) -> str:
    """The metric and the iterate, such as "gap, average iterate"."""
    metric = _METRICS[experiment.metric]
    # Regret is summed along the path, whichever iterate is set.
    if not experiment.iterate or experiment.metric == "average_regret":
        return metric
    return f"{metric}, {experiment.iterate} iterate"


def replicates_text(experiment: ExperimentResult) -> str:
    return {
        "exact": "exact expectation",
        "deterministic": "deterministic",
        "logged": counted(experiment.replicates, "logged run"),
        "sampled": counted(experiment.replicates, "replicate"),
    }[experiment.mode]


def claim_text(check: CheckResult) -> str:
    if check.kind == "finite":
        return check.claim
    return f"{check.kind} {check.claim}"


def verdict_text(check: CheckResult) -> str:
    if check.expected == "pass":
        return check.verdict
    return "fail (expected)" if check.verdict == "fail" else f"{check.verdict}, not fail"


def fit_text(fit: Fit | None, digits: int = 2) -> str:
    """Such as "-0.50 [-0.53, -0.47]"; an interval of no width is left out."""
    if fit is None or fit.estimate is None:
        return ""
    estimate = _fixed(fit.estimate, digits)
    if fit.low == fit.high:
        return estimate
    low = "-inf" if fit.low is None else _fixed(fit.low, digits)
    high = "inf" if fit.high is None else _fixed(fit.high, digits)
    return f"{estimate} [{low}, {high}]"


def fit_digits(check: CheckResult) -> int:
    """Decimals for a check's fit. What matters in a factor per step is its distance from 1."""
    if check.kind != "contraction" or check.fit is None or check.fit.estimate in (None, 1):
        return 2
    distance = abs(1 - (check.fit.estimate or 0))
    return min(12, max(3, 2 - math.floor(math.log10(distance))))


def slack_text(slack: float | None) -> str:
    return "" if slack is None else f"{number_text(slack)}x"


def _fixed(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}" if abs(value) < 1000 else number_text(value)


def _measured_text(check: CheckResult, experiment: ExperimentResult) -> str:
    label = {"contraction": "factor", "scaling": "exponent"}.get(check.kind)
    if label:
        text = fit_text(check.fit, fit_digits(check))
        return text and f"{label} {text}"
    if check.kind in ("rate", "slope"):
        return fit_text(check.fit)
    return fit_text(check.fit or experiment.slope)


def _ending(experiment: ExperimentResult) -> str:
    curve = experiment.curve
    if not curve.T:
        return "no check"
    return f"no check; {number_text(curve.mean[-1])} at T = {curve.T[-1]:,}"


def data_text(data: DataNote) -> str:
    labels = ", ".join(f"{label} as {value:+g}" for label, value in (data.labels or {}).items())
    size = f"{counted(data.rows, 'row')}, {counted(len(data.columns), 'column')}"
    target = f"target {data.target}{f' ({labels})' if labels else ''}"
    size += f", {data.dropped:,} incomplete rows left out" * bool(data.dropped)
    return f"{data.path}: {size}, {target}, sha256 {data.sha256[:12]}"
