"""Everything that a simulation and its verdicts need, validated."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sgdcheck.arrays import Floats, Ints
from sgdcheck.curves import Claim
from sgdcheck.experiment.constants import Constants
from sgdcheck.experiment.iterates import Iterate
from sgdcheck.experiment.optimizer import Optimizer
from sgdcheck.problems.problem import Problem
from sgdcheck.results import Metric, Mode, SweepPoint

if TYPE_CHECKING:
    from sgdcheck.config.experiment import ExperimentSettings

MAX_EXACT_VALUES = 30_000_000


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    # The file that it came from, as the user named it.
    config: str
    settings: "ExperimentSettings"
    problem: Problem
    constants: Constants
    optimizer: Optimizer
    iterate: Iterate
    metric: Metric
    seed: int
    checkpoints: Ints
    # Steps in one pass of reshuffling or one epoch of the method, else 1. Checkpoints past the
    # first epoch, except the last, are multiples of it.
    epoch: int = 1
    claims: tuple[Claim, ...] = ()
    sweep: SweepPoint | None = None

    @property
    def steps(self) -> int:
        return int(self.checkpoints[-1])

    @property
    def mode(self) -> Mode:
        if self.settings.replicates == "exact":
            return "exact"
        # The user's own code may draw random numbers of its own.
        fixed = self.optimizer.is_builtin and self.optimizer.batches.sampling == "full"
        return "deterministic" if fixed else "sampled"

    @property
    def replicate_totals(self) -> list[int]:
        """The counts at which the verdicts may be looked at."""
        if self.mode != "sampled":
            return [1]
        given, most = self.settings.replicates, self.settings.max_replicates
        first = self.settings.min_replicates
        doublings = ((most - 1) // first).bit_length()
        rounds = [min(first << doubling, most) for doubling in range(doublings + 1)]
        totals = [given] if isinstance(given, int) else rounds
        # Two equal runs show that the user's code adds no randomness of its own.
        probed = self.optimizer.batches.sampling == "full"
        return [2, *(total for total in totals if total > 2)] if probed else totals

    @property
    def horizons(self) -> list[tuple[int, Ints]]:
        """Each separate run's length, and the checkpoints that it measures."""
        if self.optimizer.uses_horizon:
            return [(int(T), self.checkpoints[i : i + 1]) for i, T in enumerate(self.checkpoints)]
        return [(self.steps, self.checkpoints)]

    @property
    def why_not_exact(self) -> str | None:
        """Why the expectation cannot be computed, if it cannot."""
        problem, code = self.problem, self.optimizer.builtin
        packed = (problem.dim + 1) * (problem.dim + 2) // 2
        if code is None:
            return "the code's own update is unknown; name a built-in method with 'implements'"
        if not problem.quadratic:
            return "the loss is not least squares"
        if problem.domain.bounded:
            return "a projection is not linear"
        if not code.method.linear:
            return f"{code.method.kind} is not linear in the gradients"
        if self.optimizer.batches.sampling == "reshuffle":
            return "reshuffled batches depend on each other"
        if self.metric == "average_regret":
            return "it covers only the gap and the squared distance"
        if min(problem.samples, packed) * packed > MAX_EXACT_VALUES:
            return f"the moments in {problem.dim} dimensions pass the limit of size"
        return None

    def weights(self, t: Floats, horizon: int) -> Floats | None:
        """The weights of the points x_t in the measured mean; None for the last iterate."""
        if self.iterate.weight is None:
            return None
        lr = self.optimizer.lr
        needs_lr = lr is not None and self.iterate.name == "step_weighted"
        return self.iterate.weight(t, lr(t, horizon) if lr and needs_lr else t, self.epoch)

    def describe_optimizer(self) -> str:
        given = self.settings.optimizer.model_dump(exclude_defaults=True, exclude={"implements"})
        name = given.pop(self.settings.optimizer.framework or "kind")
        options = given.pop("options", {})
        return ", ".join([name, *(f"{key} {value}" for key, value in (given | options).items())])
