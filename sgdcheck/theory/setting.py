"""An experiment in the terms that theorems use."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sgdcheck.arrays import Floats, Operand
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.experiment.optimizer import Builtin
from sgdcheck.experiment.schedule import probe_steps
from sgdcheck.formula import CONSTANTS

# A step size that is on its limit may round to either side of it.
ROUNDING = 1e-9


class Setting:
    """`s.L`, `s.mu` and so on are the constants, and `s.T` the checkpoints.

    What comes from a schedule has a value for each checkpoint, since it may use `horizon`.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.problem = experiment.problem
        self.bounds = experiment.constants.bounds
        self.batches = experiment.optimizer.batches
        self.T: Floats = experiment.checkpoints.astype(np.float64)
        # The constants that have been read, for the report.
        self.used: dict[str, float | None] = {}

    def __getattr__(self, name: str) -> float:
        if name not in CONSTANTS:
            raise AttributeError(name)
        value = self.used[name] = self.experiment.constants[name]
        return value

    @property
    def code(self) -> Builtin:
        assert self.experiment.optimizer.builtin is not None
        return self.experiment.optimizer.builtin

    @property
    def lr(self) -> Floats:
        """The first step size."""
        return self.at("lr")

    def at(self, name: str, t: int = 0) -> Floats:
        """A hyperparameter at one step; 0 if the method has none of that name."""
        if name not in self.code.schedules:
            return np.zeros_like(self.T)
        schedule = self.code.schedules[name]
        values = schedule.formula.evaluate({**schedule.constants, "t": t, "horizon": self.T})
        return np.broadcast_to(values, self.T.shape)

    def follows(self, name: str, rule: Callable[[Floats, Callable[[int], float]], Operand]) -> bool:
        """Whether the hyperparameter is `rule(t, its value at a step)` in every run."""
        if name not in self.code.schedules:
            return True
        schedule = self.code.schedules[name]
        for horizon, _ in self.experiment.horizons[:: 1 if schedule.uses_horizon else 10**9]:
            t = probe_steps(horizon if schedule.uses_horizon else self.experiment.steps)

            def value(step: int, horizon: int = horizon) -> float:
                return schedule(np.array([float(step)]), horizon)[0]  # type: ignore[no-any-return]

            with np.errstate(all="ignore"):
                wanted = rule(t, value)
                if not (np.abs(schedule(t, horizon) - wanted) <= ROUNDING * wanted).all():
                    return False
        return True

    def step_sums(self, power: int) -> Floats:
        """Σ γ_t^power over t < T."""
        schedule, sums = self.code.schedules["lr"], []
        for horizon, checkpoints in self.experiment.horizons:
            total = 0.0
            for first, end in zip([0, *checkpoints[:-1]], checkpoints, strict=True):
                for begin in range(first, end, 2**16):
                    t = np.arange(begin, min(begin + 2**16, end), dtype=np.float64)
                    total += float((schedule(t, horizon) ** power).sum())
                sums.append(total)
        return np.array(sums)

    def at_epoch_ends(self, bound: Floats) -> Floats:
        return np.where(self.T % self.experiment.epoch == 0, bound, np.inf)

    @cached_property
    def batch_noise(self) -> float:
        """σ_n²: the variance of the batch's gradient at x*."""
        return self.experiment.constants.q * self.sigma_star**2


def at_most(value: Operand, limit: Operand) -> bool:
    return bool(np.all(value <= limit * (1 + ROUNDING)))


def under(value: Operand, limit: Operand) -> bool:
    return bool(np.all(value < limit * (1 - ROUNDING)))
