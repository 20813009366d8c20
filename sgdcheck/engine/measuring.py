"""From a run's snapshots to the metric at its checkpoints, whoever took the steps."""

from dataclasses import dataclass

import numpy as np

from sgdcheck.arrays import Floats, Ints, Operand
from sgdcheck.curves import OVERFLOW, Breakdown, Runs
from sgdcheck.engine.gaps import compiled_summation
from sgdcheck.engine.monitor import Monitor
from sgdcheck.experiment.experiment import Experiment


@dataclass(frozen=True)
class Snapshots:
    """The state after each of `steps`. NaN where the run did not get that far."""

    steps: Ints
    # steps × replicates × dim: x_t, and the weighted sum of the points before it.
    points: Floats
    sums: Floats
    # For each step: the sum of those weights.
    weights: Floats
    # steps × replicates
    regrets: Floats

    @classmethod
    def blank(cls, steps: Ints, count: int, start: Floats) -> "Snapshots":
        points, sums = np.full((2, len(steps), count, len(start)), np.nan)
        blank = cls(steps, points, sums, np.zeros(len(steps)), np.full(points.shape[:2], np.nan))
        blank.put(0, start, 0.0, 0.0, 0.0)
        return blank

    def put(
        self, step: int, points: Operand, sums: Operand, weight: float, regrets: Operand
    ) -> None:
        """Does nothing unless the step is one of `steps`."""
        for at in np.flatnonzero(self.steps == step):
            self.points[at], self.sums[at] = points, sums
            self.weights[at], self.regrets[at] = weight, regrets


def snapshot_steps(experiment: Experiment, checkpoints: Ints) -> Ints:
    if not experiment.iterate.last_half:
        return checkpoints
    return np.union1d(checkpoints, checkpoints // 2)


def measure(
    experiment: Experiment,
    horizon: int,
    checkpoints: Ints,
    snapshots: Snapshots,
    breakdown: Breakdown | None,
    monitor: Monitor,
) -> Runs:
    at = snapshots.steps.searchsorted(checkpoints)
    with np.errstate(all="ignore"):
        if experiment.metric == "average_regret":
            values = snapshots.regrets[at].T / checkpoints
        else:
            points = _iterates(experiment, horizon, checkpoints, snapshots)
            flat = _measured(experiment, points.reshape(-1, points.shape[2]), monitor)
            values = flat.reshape(len(checkpoints), -1).T.copy()
    return runs_until_broken(checkpoints, values, breakdown)


def _measured(experiment: Experiment, points: Floats, monitor: Monitor) -> Floats:
    problem, summation = experiment.problem, None
    if problem.loss.traceable and not problem.quadratic and experiment.metric == "gap":
        summation = compiled_summation(problem.loss, monitor)
    parts, length = [], max(256, int(1e9 / (problem.samples * (problem.dim + 20))))
    for first in range(0, len(points), length):
        parts.append(problem.measure(experiment.metric, points[first : first + length], summation))
        monitor.advance(0)
    return np.concatenate(parts)


def runs_until_broken(checkpoints: Ints, values: Floats, breakdown: Breakdown | None) -> Runs:
    """An overflow of the metric is a breakdown too. Values from the first one on are NaN."""
    overflowed = checkpoints[~(np.abs(values) < OVERFLOW).all(axis=0)]
    if len(overflowed) and breakdown is None:
        breakdown = Breakdown.diverged(int(overflowed[0]), exactly=False)
    if breakdown is not None:
        values[:, checkpoints >= min([breakdown.step, *overflowed])] = np.nan
    return Runs(values, breakdown)


def _iterates(
    experiment: Experiment, horizon: int, checkpoints: Ints, snapshots: Snapshots
) -> Floats:
    at = snapshots.steps.searchsorted(checkpoints)
    if experiment.iterate.weight is None:
        return snapshots.points[at]
    sums, weights = snapshots.sums[at], snapshots.weights[at]
    if experiment.iterate.last_half:
        halfway = snapshots.steps.searchsorted(checkpoints // 2)
        sums, weights = sums - snapshots.sums[halfway], weights - snapshots.weights[halfway]
    if experiment.iterate.after_step:
        own = experiment.weights(checkpoints.astype(np.float64), horizon)
        assert own is not None
        # Before the first point that counts, the iterate stands for the mean.
        own = np.where(weights + own > 0, own, 1.0)
        sums, weights = sums + own[:, None, None] * snapshots.points[at], weights + own
    sums /= weights[:, None, None]
    return sums


def optimal_losses(experiment: Experiment) -> Floats:
    """Each f_i at x*, which regret is measured against."""
    problem, optimum = experiment.problem, experiment.problem.optimum
    ridge = problem.l2 * (optimum.x @ optimum.x) / 2
    return np.asarray(problem.loss.value(optimum.margins, problem.targets) + ridge)
