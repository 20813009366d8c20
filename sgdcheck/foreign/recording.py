"""From a generator's iterates to snapshots, a block of steps at a time."""

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Breakdown
from sgdcheck.engine.measuring import Snapshots, optimal_losses
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.foreign.oracle import Oracle
from sgdcheck.foreign.stepping import BrokenError
from sgdcheck.wording import number_text

# Of the distance from 0; it leaves room for a projection in float32.
_OUTSIDE = 1e-6


class Recorder:
    def __init__(self, experiment: Experiment, count: int, horizon: int, marks: Ints) -> None:
        self.experiment, self.horizon = experiment, horizon
        start = experiment.problem.start
        self.snapshots = Snapshots.blank(marks, count, start)
        self.stops = set(marks.tolist())
        # x_first, and the points after it.
        self.block = np.empty(
            (np.clip(2**16 // (count * len(start)), 1, 256) + 1, count, len(start))
        )
        self.block[0] = start
        self.first = self.filled = 0
        self.sums, self.weight, self.regrets = np.zeros_like(self.block[0]), 0.0, np.zeros(count)
        self.optimal = optimal_losses(experiment) if experiment.metric == "average_regret" else None

    def add(self, x: Floats, oracle: Oracle) -> int:
        """Take the point after the oracle's step. Gives the steps that this has checked."""
        if self.optimal is not None:
            optimal = self.optimal if oracle.indices is None else self.optimal[oracle.indices]
            self.regrets += Oracle.loss(oracle, self.block[self.filled])[:, 0] - optimal.mean(
                axis=-1
            )
        self.filled += 1
        self.block[self.filled] = x
        if self.filled + 1 < len(self.block) and self.first + self.filled not in self.stops:
            return 0
        return self.flush()

    def flush(self) -> int:
        count, points = self.filled, self.block[: self.filled + 1]
        self._check(points[1:])
        t = np.arange(self.first, self.first + count, dtype=np.float64)
        if (weights := self.experiment.weights(t, self.horizon)) is not None:
            self.sums += np.tensordot(weights, points[:-1], axes=1)
            self.weight += weights.sum()
        self.first, self.filled, self.block[0] = self.first + count, 0, points[-1]
        self.snapshots.put(self.first, self.block[0], self.sums, self.weight, self.regrets)
        return count

    def _check(self, points: Floats) -> None:
        domain = self.experiment.problem.domain
        if not domain.bounded and np.isfinite(points).all():
            return
        distances = domain.violation(points).max(axis=1)
        wrong = ~(distances <= _OUTSIDE * domain.farthest(np.zeros(points.shape[2])))
        if not wrong.any():
            return
        step, distance = self.first + int(wrong.argmax()) + 1, distances[wrong.argmax()]
        if not np.isfinite(distance):
            raise BrokenError(Breakdown.diverged(step))
        reason = f"left the domain at step {step:,}, by {number_text(distance, 2)}"
        raise BrokenError(Breakdown("fail", step, reason))
