"""An optimizer with every default and constant filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from sgdcheck.arrays import Floats, Ints
from sgdcheck.experiment.schedule import Schedule
from sgdcheck.methods import Method, Step

if TYPE_CHECKING:
    from sgdcheck.foreign import Foreign
    from sgdcheck.problems import Problem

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

    def begin(self, problem: "Problem", start: Floats, horizon: int) -> Step:
        """The state before the first step, for one replicate."""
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

    def sizes(self, t: Floats, horizon: int) -> Ints:
        """Rows in steps `t`: the formula rounded up, and at most N unless rows may repeat."""
        wanted = self.size(t if self.size.uses_t else t[:1], horizon)
        # A formula that is meant to be whole may land just above it.
        sizes = np.ceil(wanted * (1 - 1e-12))
        if self.sampling != "replacement":
            sizes = np.minimum(sizes, self.samples)
        return np.broadcast_to(sizes.astype(np.int64), t.shape)

    @property
    def constant(self) -> int | None:
        """The batch size, if it is the same in every step."""
        if self.size.uses_t or self.size.uses_horizon:
            return None
        return int(self.sizes(np.zeros(1), 1)[0])


@dataclass(frozen=True)
class Optimizer:
    code: "Builtin | Foreign"
    # None where the user's own code keeps its default step size.
    lr: Schedule | None
    batches: Batches
    implements: "Builtin | Foreign | None" = None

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
