"""What an optimizer may ask about the problem."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.experiment.experiment import Experiment


class StepSizes:
    """γ_0, γ_1, … for the whole run, computed as they are read. Each is None without an `lr`."""

    def __init__(self, experiment: Experiment, horizon: int) -> None:
        optimizer = experiment.optimizer
        self.schedule, self.horizon = optimizer.lr, horizon
        if optimizer.lr is None and optimizer.builtin and experiment.settings.optimizer.python:
            self.schedule = optimizer.builtin.schedules["lr"]

    def __len__(self) -> int:
        return self.horizon

    def __getitem__(self, t: int) -> Any:
        step = np.array([float(range(self.horizon)[t])])
        return self.schedule and float(self.schedule(step, self.horizon)[0])

    def __iter__(self) -> Iterator[Any]:
        for first in range(0, self.horizon, 1024):
            t = np.arange(first, min(first + 1024, self.horizon), dtype=np.float64)
            yield from self.schedule(t, self.horizon).tolist() if self.schedule else [None] * len(t)


class Oracle:
    """For one replicate; or, where points have a row for each, for several at once."""

    def __init__(self, experiment: Experiment, horizon: int, key: int = 0) -> None:
        self.problem = experiment.problem
        self.step_sizes = StepSizes(experiment, horizon)
        # The replicate's own random number, for an optimizer that needs a seed.
        self.key = key
        # This step's batch, with the replicates first.
        self.indices: Any = None
        self.rows: Floats = np.zeros(0)
        self.targets: Floats = np.zeros(0)

    def advance(self, indices: Any) -> None:
        """Move to a step with these rows; None for all."""
        self.indices, problem = indices, self.problem
        self.rows = problem.rows if indices is None else problem.rows.take(indices, axis=0)
        self.targets = problem.targets if indices is None else problem.targets.take(indices)

    def grad(self, x: Floats) -> Floats:
        """The gradient of this step's batch."""
        slopes = self.problem.loss.slope(self._margins(x), self.targets)
        if slopes.shape[-1] == 1:
            gradient: Floats = slopes * self.rows[..., 0, :]
        else:
            gradient = (slopes[..., np.newaxis, :] @ self.rows)[..., 0, :] / slopes.shape[-1]
        return gradient + self.problem.l2 * x if self.problem.l2 else gradient

    def loss(self, x: Floats) -> Any:
        """The mean loss of this step's batch, ridge term included."""
        values = self.problem.loss.value(self._margins(x), self.targets).mean(axis=-1)
        values = values + self.problem.l2 * np.vecdot(x, x) / 2
        return values[..., np.newaxis] if values.ndim else float(values)

    def project(self, x: Floats) -> Floats:
        return self.problem.domain.project(x)

    def _margins(self, x: Floats) -> Floats:
        if self.rows.shape[-2] == 1:
            return np.asarray(np.vecdot(self.rows, np.asarray(x)[..., np.newaxis, :]))
        return (self.rows @ np.asarray(x)[..., np.newaxis])[..., 0]


class Transcribed(Oracle):
    """Keeps the first replicate's questions and answers of this step, for an Echo."""

    def __init__(self, experiment: Experiment, horizon: int, key: int = 0) -> None:
        super().__init__(experiment, horizon, key)
        self.transcript: deque[tuple[str, Floats, Any]] = deque()

    def advance(self, indices: Any) -> None:
        self.transcript.clear()
        super().advance(indices)

    def grad(self, x: Floats) -> Floats:
        return np.asarray(self._noted("grad", x, super().grad(x)))

    def loss(self, x: Floats) -> Any:
        return self._noted("loss", x, super().loss(x))

    def project(self, x: Floats) -> Floats:
        return np.asarray(self._noted("project", x, super().project(x)))

    def _noted(self, question: str, x: Floats, answer: Any) -> Any:
        point, own = (x[0], answer[0]) if np.ndim(x) == 2 else (x, answer)
        kept = np.array(own) if question != "loss" else np.asarray(own).item()
        self.transcript.append((question, np.array(point), kept))
        return answer


class Echo(Oracle):
    """Repeats the leader's answers for as long as it is asked the same, up to rounding.

    Two copies of one optimizer then cannot drift apart by feeding on their own rounding errors.
    """

    def __init__(self, experiment: Experiment, horizon: int, leader: Transcribed) -> None:
        super().__init__(experiment, horizon, leader.key)
        self.leader = leader
        self.strayed = False
        # How far a question may be from the leader's.
        self.allowance = 0.0

    def grad(self, x: Floats) -> Floats:
        return np.asarray(self._answer("grad", x))

    def loss(self, x: Floats) -> Any:
        return self._answer("loss", x)

    def project(self, x: Floats) -> Floats:
        return np.asarray(self._answer("project", x))

    def _answer(self, question: str, x: Floats) -> Any:
        if self.leader.transcript:
            asked, point, answer = self.leader.transcript.popleft()
            if asked == question and alike(point, x, self.allowance):
                return answer
        self.strayed = True
        indices = self.leader.indices
        self.advance(indices[0] if np.ndim(indices) == 2 else indices)
        return getattr(super(), question)(x)


def alike(a: Floats, b: Floats, allowance: float = 0.0) -> bool:
    if np.shape(a) != np.shape(b):
        return False
    if a.tobytes() == np.asarray(b).tobytes():
        return True
    return bool(np.abs(a - b).max() <= 1e-13 * np.abs(a).max() + allowance)
