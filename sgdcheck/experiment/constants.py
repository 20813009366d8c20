"""The constants that formulas and theorems name, for the gradient that the method sees."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sgdcheck.errors import InputError
from sgdcheck.experiment.optimizer import Batches
from sgdcheck.formula import CONSTANTS
from sgdcheck.problems.bounds import Bounds

_NEEDS_DOMAIN = ("it is unbounded without a domain", "Add a ball or a box as 'domain'")
_NEEDS_SMOOTHNESS = (
    "the loss is not known to be smooth",
    "Use a smooth loss; for your own, give 'smoothness'",
)
_OF_THE_BATCH = ("n", "L_n", "sigma", "G")


@dataclass(frozen=True)
class Constants:
    """`batches` and `lr0` are None until their own formulas have been worked out."""

    bounds: Bounds
    batches: Batches | None = None
    lr0: float | None = None

    @property
    def q(self) -> float:
        """Of the smallest batch, which makes the constants valid for every step."""
        assert self.batches is not None
        return float(self.batches.variance_share(self.batches.smallest))

    def __getitem__(self, name: str) -> float:
        """Raises InputError, with the reason, if the constant is infinite or undefined."""
        if reason := self._why_undefined(name):
            raise InputError(f"{name} is undefined here: {reason}", fix="Write a number for it")
        if math.isfinite(value := _DEFINITIONS[name](self)):
            return value
        cause, fix = _NEEDS_SMOOTHNESS if name.startswith("L") else _NEEDS_DOMAIN
        raise InputError(f"{name} is infinite here: {cause}", fix=fix)

    def named(self, names: Iterable[str]) -> dict[str, float]:
        """The values of those names that are constants."""
        return {name: self[name] for name in sorted(names) if name in CONSTANTS}

    def known(self) -> dict[str, float | None]:
        """Every constant and f*, with None for what is infinite or undefined."""
        values: dict[str, float | None] = {"f_star": self.bounds.problem.optimum.value}
        for name in CONSTANTS:
            value = math.nan if self._why_undefined(name) else _DEFINITIONS[name](self)
            values[name] = value if math.isfinite(value) else None
        return values

    def _why_undefined(self, name: str) -> str | None:
        if name in _OF_THE_BATCH:
            if self.batches is None:
                return "it depends on the batch, so it cannot set it"
            if name != "n" and self.batches.sampling == "row_norm":
                return "the rows are not drawn uniformly"
            if name == "n" and self.batches.smallest < self.batches.largest:
                return "the batch changes from step to step"
        if name == "lr0" and self.lr0 is None:
            return "it needs an 'lr' whose first value is known, and cannot set 'lr' or 'batch'"
        return None


def _mixed(q: float, of_all: float, of_one: float) -> float:
    """(1 − q)·of_all + q·of_one, where a term of weight 0 may be infinite."""
    return (1 - q and (1 - q) * of_all) + (q and q * of_one)


def _farthest(c: Constants) -> float:
    problem = c.bounds.problem
    return problem.domain.farthest(problem.optimum.x) + c.bounds.distance_error


_DEFINITIONS: dict[str, Callable[[Constants], float]] = {
    "L": lambda c: c.bounds.smoothness,
    "mu": lambda c: c.bounds.strong_convexity,
    "L_max": lambda c: c.bounds.row_smoothness,
    "L_n": lambda c: _mixed(c.q, c.bounds.smoothness, c.bounds.row_smoothness),
    "M": lambda c: _farthest(c) ** 2,
    "C": lambda c: math.sqrt(c.bounds.gradient2),
    "sigma": lambda c: math.sqrt(_mixed(c.q, 0, c.bounds.variance)),
    "sigma_star": lambda c: math.sqrt(c.bounds.noise_at_optimum),
    "G": lambda c: math.sqrt(_mixed(c.q, c.bounds.gradient2, c.bounds.second_moment)),
    "D": lambda c: c.bounds.start_distance + c.bounds.distance_error,
    "N": lambda c: float(c.bounds.problem.samples),
    "n": lambda c: float(c.batches.smallest if c.batches else 0),
    "d": lambda c: float(c.bounds.problem.dim),
    "gap0": lambda c: c.bounds.start_gap,
    "lr0": lambda c: c.lr0 or 0.0,
}
