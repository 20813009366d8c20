"""Logged runs to a Curve. No run is left out, however it ends."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import OVERFLOW, Breakdown, Curve, decisive
from sgdcheck.errors import InputError
from sgdcheck.experiment.checkpoints import log_spaced
from sgdcheck.logs.reading import LoggedRun
from sgdcheck.results import Mode


def logged_curve(
    runs: Sequence[LoggedRun], f_star: float | None, until: float | None, deterministic: bool
) -> tuple[Curve, list[str]]:
    """At every step that all the runs have logged; with notes on what was found."""
    runs = [_cut(run, until) for run in runs]
    longest = max(runs, key=lambda run: run.steps[-1])
    floor = _floor(runs, f_star or 0.0)
    steps = _shared_steps(runs, longest)
    if np.count_nonzero(steps > 0) < 3:
        cause = "fewer than three steps are logged" + " by every run" * (len(runs) > 1)
        raise InputError(cause, fix="Log all runs at the same steps", path=longest.table.path)
    values = np.array([_at(run, steps) for run in runs]) - (f_star or 0.0)
    breakdown = decisive(_breakdown(run, int(longest.steps[-1])) for run in runs)
    if breakdown:
        values[:, steps >= breakdown.step] = np.nan
    # Copies of one run are no more evidence than the run.
    distinct = np.array(list({row.tobytes(): row for row in values}.values()))
    notes = [f"only {len(distinct)} of the {len(runs)} runs differ"] * (len(distinct) < len(runs))
    if deterministic and len(distinct) > 1 and not breakdown:
        cause = "the runs differ, so they are not deterministic"
        raise InputError(cause, fix="Leave out --deterministic", path=longest.table.path)
    initial = float(distinct[:, 0].mean()) if steps[0] == 0 else None
    if unused := sum(int(np.isin(run.steps, steps, invert=True).sum()) for run in runs):
        notes.append(f"{unused:,} rows are at steps that not every run logged, and are not used")
    mode: Mode = "deterministic" if deterministic else "logged"
    curve = Curve(
        steps[steps > 0], distinct[:, steps > 0], mode, floor, initial, breakdown, clearance=10
    )
    return curve, notes


def thinned(curve: Curve) -> tuple[Curve, Ints]:
    """The logged steps nearest to the usual checkpoints, so that a dense log has the same slope."""
    logs, wanted = np.log(curve.steps), np.log(log_spaced(int(curve.steps[-1])))
    at = np.unique(np.interp(wanted, logs, np.arange(len(logs))).round().astype(np.int64))
    return replace(curve, steps=curve.steps[at], values=curve.values[:, at]), at


def _cut(run: LoggedRun, until: float | None) -> LoggedRun:
    kept = max(int(run.steps.searchsorted(np.inf if until is None else until, "right")), 1)
    return replace(run, steps=run.steps[:kept], values=run.values[:kept], places=run.places[:kept])


def _shared_steps(runs: Sequence[LoggedRun], longest: LoggedRun) -> Ints:
    """Runs may log at different rates, but a step that only a few of them lack is a lost row."""
    logged = [_continued(run, longest) for run in runs]
    steps, counts = np.unique(np.concatenate(logged), return_counts=True)
    for step in steps[(counts < len(runs)) & (counts > 0.75 * len(runs))][:1]:
        run = next(run for run, own in zip(runs, logged, strict=True) if step not in own)
        cause = f"{run.name} lacks step {step:,}, which the other runs have"
        raise InputError(cause, fix="Restore the row, or remove that step", path=run.table.path)
    return np.asarray(steps[counts == len(runs)])


def _continued(run: LoggedRun, longest: LoggedRun) -> Ints:
    return np.concatenate([run.steps, longest.steps[longest.steps > run.steps[-1]]])


def _at(run: LoggedRun, steps: Ints) -> Floats:
    return np.append(run.values, np.nan)[run.steps.searchsorted(steps)]


def _breakdown(run: LoggedRun, last: int) -> Breakdown | None:
    if len(wrong := np.flatnonzero(~(np.abs(run.values) < OVERFLOW))):
        step, value = int(run.steps[wrong[0]]), run.values[wrong[0]]
        what = "is NaN or missing" if np.isnan(value) else "overflows"
        return Breakdown("fail", step, f"{run.name} {what} at step {step:,}")
    if (end := int(run.steps[-1])) < last:
        reason = (
            f"{run.name} ends early, at step {end:,} of {last:,}; to judge that far, use --until"
        )
        return Breakdown("fail", end + 1, reason)
    return None


def _floor(runs: Sequence[LoggedRun], f_star: float) -> float:
    """What the log's own rounding hides. A value that is clearly under f* is an error."""
    values = np.concatenate([run.values for run in runs])
    values = values[np.abs(values) < OVERFLOW]
    if not len(values):
        return 0.0
    scale = float(np.median([np.nan_to_num(abs(run.values[0])) for run in runs]))
    allowed = 1e-6 * abs(f_star) + 1e-12 * scale
    for run in runs:
        if len(under := np.flatnonzero((run.values < f_star - allowed) & np.isfinite(run.values))):
            cause = f"{run.column} is {run.values[under[0]]:.10g}, under f* = {f_star:.10g}"
            fix = "--f-star must be the true minimum, and the log must hold the full objective"
            raise run.table.error(run.places[under[0]], cause, fix)
    lowest = np.partition(values, min(len(values) - 1, 200))[:201]
    spacing = 1e-16 * abs(f_star) + 1e-30 * scale
    if (lowest.astype(np.float32) == lowest).all():
        spacing += 1e-7 * abs(f_star)
    # Numbers that were printed to so many decimals.
    digit = 0.0
    decimals = next((k for k in range(3, 15) if (lowest.round(k) == lowest).all()), None)
    if decimals and (lowest.any() or (values.round(decimals) == values).all()):
        digit = 1.01 * 10.0**-decimals
    return max(10 * spacing, digit, 3 * (f_star - float(values.min())))
