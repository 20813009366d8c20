"""An optimizer with every default and constant filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from sgdcheck.arrays import Floats, Ints, Operand
from sgdcheck.experiment.schedule import Schedule
from sgdcheck.methods import Method, Step

if TYPE_CHECKING:
    from sgdcheck.foreign.code import Foreign
    from sgdcheck.problems.problem import Problem

# "full" is every row at every step; "row_norm" draws a row in proportion to its squared norm.
Sampling: TypeAlias = Literal["subset", "replacement", "reshuffle", "full", "row_norm"]


@dataclass(frozen=True)
class Builtin:
    method: Method
    # `lr` and the hyperparameters.
    schedules: Mapping[str, Schedule]
    weight_decay: float = 0.0

    def coefficients(self, t: Floats, horizon: int, samples: int) -> dict[str, Floats]:
        """Every number that the rule reads at steps `t`; one that never changes has length 1."""
        given = {
            name: schedule(t if schedule.uses_t else t[:1], horizon)
            for name, schedule in self.schedules.items()
        }
        derived = self.method.coefficients(t, {**given, "samples": np.full(1, float(samples))})
        return {**given, **derived}

    def begin(self, problem: "Problem", horizon: int, start: Floats | None = None) -> Step:
        """The state before the first step, for one replicate."""
        start = problem.start if start is None else start
        state = Step(
            x=start,
            weight_decay=self.weight_decay,
            **{name: np.zeros_like(start) for name in self.method.buffers},
            **{name: schedule.first(horizon) for name, schedule in self.schedules.items()},
        )
        self.method.begin(state, problem)
        return state


@dataclass(frozen=True)
class Batches:
    sampling: Sampling
    size: Schedule
    samples: int
    # Over the whole experiment.
    smallest: int
    largest: int

    def sizes(self, t: Floats, horizon: int) -> Ints:
        if self.smallest == self.largest:
            return np.full(len(t), self.largest)
        # fmin and fmax also replace a NaN, which would be no size at all.
        sizes = np.fmin(np.fmax(rounded_up(self.size(t, horizon)), self.smallest), self.largest)
        return sizes.astype(np.int64)

    def variance_share(self, size: Operand) -> Operand:
        """q: the variance of a batch's gradient over that of one row's."""
        if self.sampling in ("replacement", "row_norm"):
            return 1 / size
        return (self.samples - size) / (size * max(self.samples - 1, 1))


def rounded_up(values: Floats) -> Floats:
    """A formula that is meant to be whole may land just above it."""
    return np.ceil(values * (1 - 1e-12))


@dataclass(frozen=True)
class Optimizer:
    code: "Builtin | Foreign"
    # None where the user's own code keeps its default step size.
    lr: Schedule | None
    batches: Batches
    implements: "Builtin | Foreign | None" = None

    @property
    def is_builtin(self) -> bool:
        return isinstance(self.code, Builtin)

    @property
    def foreign(self) -> "Foreign":
        assert not isinstance(self.code, Builtin)
        return self.code

    @property
    def builtin(self) -> Builtin | None:
        """The built-in method that this is, or claims to be."""
        rule = self.implements or self.code
        return rule if isinstance(rule, Builtin) else None

    @property
    def uses_horizon(self) -> bool:
        schedules = [self.lr, self.batches.size]
        schedules += self.builtin.schedules.values() if self.builtin else ()
        return any(schedule is not None and schedule.uses_horizon for schedule in schedules)
