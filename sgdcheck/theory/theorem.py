"""What a theorem is, and how it is applied to an experiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgdcheck.arrays import Floats
from sgdcheck.errors import InputError
from sgdcheck.experiment.experiment import Experiment
from sgdcheck.results import Metric, TheoremNote
from sgdcheck.theory.setting import Setting

CATALOGUE: dict[str, "Theorem"] = {}

_SUBJECTS: dict[Metric, tuple[str, str]] = {
    "gap": ("E f(x) − f*", r"\mathrm{E}\,f(x) - f^*"),
    "squared_distance": ("E‖x − x*‖²", r"\mathrm{E}\,\Vert x - x^*\Vert^2"),
    "average_regret": ("E R(T)/T", r"\mathrm{E}\,R(T)/T"),
}


@dataclass(frozen=True)
class Assumption:
    text: str
    holds: Callable[[Setting], object]
    # What the experiment has instead, for the error.
    instead: Callable[[Setting], str] | None = None

    def objection(self, setting: Setting) -> str | None:
        try:
            with np.errstate(all="ignore"):
                if self.holds(setting):
                    return None
                return f"{self.text}, but {self.instead(setting)}" if self.instead else self.text
        except InputError as error:
            return f"{self.text}, but {error.cause}"


@dataclass(frozen=True)
class Case:
    """One form of a theorem, with what it assumes beyond the others."""

    metric: Metric
    # The bound in words and in the subset of LaTeX that Matplotlib's mathtext typesets.
    text: str
    latex: str
    bound: Callable[[Setting], Floats]
    assumptions: Sequence[Assumption] = ()

    @property
    def statement(self) -> str:
        return f"{_SUBJECTS[self.metric][0]} ≤ {self.text}"


def gap_and_regret(case: Case, averaged: Assumption) -> list[Case]:
    """A bound on the sum of the gaps holds for the mean iterate and for the regret."""
    of_mean = replace(case, assumptions=[*case.assumptions, averaged])
    return [of_mean, replace(case, metric="average_regret")]


@dataclass(frozen=True)
class Theorem:
    """Making one adds it to the catalogue."""

    id: str
    title: str
    # Checked in order, so that each may rely on those before it.
    assumptions: Sequence[Assumption]
    cases: Sequence[Case]
    rate: str
    source: str

    def __post_init__(self) -> None:
        CATALOGUE[self.id] = self

    def applied_to(self, experiment: Experiment) -> tuple[Floats, TheoremNote]:
        """The bound at the checkpoints, infinite where it says nothing."""
        setting = Setting(experiment)
        objection, cases = self.examine(setting)
        if objection:
            fix = f"'sgdcheck theorems {self.id}' lists its assumptions"
            raise InputError(f"{self.id} assumes {objection}", fix=fix)
        with np.errstate(all="ignore"):
            bounds = [case.bound(setting) for case in cases]
        case, bound = min(zip(cases, bounds, strict=True), key=lambda pair: pair[1].min())
        if not np.isfinite(bound).any():
            raise InputError(f"{self.id} says nothing before the first epoch ends", fix="Add steps")
        note = TheoremNote(
            id=self.id,
            title=self.title,
            statement=case.statement,
            latex=rf"{_SUBJECTS[case.metric][1]} \leq {case.latex}",
            assumptions=[each.text for each in (*self.assumptions, *case.assumptions)],
            rate=self.rate,
            source=self.source,
            constants=setting.used | {"γ": float(setting.lr[-1])},
        )
        return bound, note

    def examine(self, setting: Setting) -> tuple[str | None, list[Case]]:
        """The first assumption that does not hold, or else the cases that apply."""
        if objection := _first_objection(self.assumptions, setting)[1]:
            return objection, []
        metric = setting.experiment.metric
        cases = [case for case in self.cases if case.metric == metric]
        if not cases:
            metrics = " or ".join(dict.fromkeys(f"'{case.metric}'" for case in self.cases))
            return f"the metric {metrics}, but it is '{metric}'", []
        found = [_first_objection(case.assumptions, setting) for case in cases]
        valid = [case for case, (_, objection) in zip(cases, found, strict=True) if not objection]
        return (None if valid else max(found, key=lambda pair: pair[0])[1]), valid


def _first_objection(assumptions: Sequence[Assumption], setting: Setting) -> tuple[int, str | None]:
    for index, assumption in enumerate(assumptions):
        if objection := assumption.objection(setting):
            return index, objection
    return len(assumptions), None


def applicable(experiment: Experiment) -> list[str]:
    """The theorems whose assumptions hold and that no check names."""
    setting, named = Setting(experiment), {claim.text for claim in experiment.claims}
    unnamed = (theorem for theorem in CATALOGUE.values() if theorem.id not in named)
    return [theorem.id for theorem in unnamed if not theorem.examine(setting)[0]]
