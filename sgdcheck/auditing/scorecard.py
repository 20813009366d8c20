"""An audit's measured rates, beside those of tuned SGD."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sgdcheck.auditing.battery import BASELINE
from sgdcheck.results import ExperimentResult, Summary
from sgdcheck.verdicts.progress import IN_THE_MEDIAN
from sgdcheck.wording import number_text

HEADINGS = ("problem", "best lr", "gap", "slope", "SGD gap", "slope", "verdict")
# A curve that ends this many times above its lowest value has rebounded.
_REBOUND = 1000


@dataclass(frozen=True)
class Scorecard:
    rows: Sequence[tuple[str, ...]]
    notes: list[str]
    # The experiments that `implements` adds.
    further: list[ExperimentResult]


def scorecard(summary: Summary) -> Scorecard:
    sweeps: dict[str, list[ExperimentResult]] = defaultdict(list)
    for each in summary.experiments:
        sweeps[each.sweep.name if each.sweep else each.name].append(each)
    rows, notes, further = [], [], []
    for name, points in sweeps.items():
        if BASELINE + name not in sweeps:
            further += [] if name.startswith(BASELINE) else points
            continue
        best, sgd = (min(each, key=_final) for each in (points, sweeps[BASELINE + name]))
        check = points[-1].checks[0]
        lr = _step_size(best) if _final(best) < math.inf else "-"
        rows.append((name, lr, *_measured(best), *_measured(sgd), check.verdict))
        if check.verdict != "pass":
            notes.append(f"{check.verdict}: {name}: {check.reason}")
        else:
            notes += [f"note: {name}: {check.reason}"] * (IN_THE_MEDIAN in check.reason)
            notes += [
                f"note: {name}, lr {_step_size(each)}: {text}"
                for each in points
                for text in _remarks(each)
            ]
    return Scorecard(rows, notes, further)


def _final(result: ExperimentResult) -> float:
    """Under the floor all values are alike, and the first to get there is the best."""
    last, floor = result.curve.mean[-1], result.precision_floor or 0
    above = sum((value or 0) > floor for value in result.curve.mean)
    return math.inf if last is None or result.notes else last if last > floor else -1 / (above + 1)


def _step_size(result: ExperimentResult) -> str:
    return str(result.sweep.values["optimizer.lr"]) if result.sweep else "its own"


def _measured(result: ExperimentResult) -> tuple[str, str]:
    final, slope = _final(result), result.slope and result.slope.estimate
    if final == math.inf:
        return "-", "-"
    gap = "floor" if final < 0 else number_text(final, 2)
    return gap, "-" if slope is None else f"{slope:z.2f}"


def _remarks(result: ExperimentResult) -> list[str]:
    if result.notes:
        return result.notes
    values = [max(value or 0, result.precision_floor or 0) for value in result.curve.mean]
    if values[-1] <= _REBOUND * min(values):
        return []
    return [f"rebounds from {number_text(min(values), 1)} to {number_text(values[-1], 1)}"]
