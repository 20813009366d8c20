"""One experiment of a config, and its checks."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from sgdcheck.config.fields import (
    ClaimFormula,
    Count,
    InvalidError,
    NonNegative,
    Number,
    NumberOrList,
    OneOf,
    Positive,
    Section,
    Seed,
    Text,
    choose,
    whole,
)
from sgdcheck.config.optimizer import OptimizerSettings
from sgdcheck.config.problem import DomainSettings, ProblemSettings
from sgdcheck.experiment.iterates import ITERATES
from sgdcheck.results import CheckKind, Expectation, Metric

MAX_REPLICATES = 2**20
_ReplicateCount = Annotated[int, Field(gt=0, le=MAX_REPLICATES), BeforeValidator(whole)]


def _theorem_ids() -> list[str]:
    from sgdcheck.theory import CATALOGUE

    return list(CATALOGUE)


class CheckSettings(Section):
    """One claim about the curve."""

    theorem: Annotated[str, OneOf("theorem", _theorem_ids)] | None = None
    """The curve stays under this bound of the catalogue."""
    bound: ClaimFormula | None = None
    """The curve stays under this formula in T."""
    rate: ClaimFormula | None = None
    """The curve falls at least as fast as this formula in T."""
    slope: Number | None = None
    """The log-log slope is this number, within the tolerance on both sides."""
    contraction: ClaimFormula | None = None
    """The curve shrinks by at most this factor in each step."""
    scaling: ClaimFormula | None = None
    """Across the sweep, the final value is proportional to this formula."""
    matches: Annotated[str, OneOf("match", lambda: ("reference", "expectation"))] | None = None
    """The iterates equal those of 'implements', or the curve equals the exact expectation."""
    progress: Annotated[Positive, Field(le=1)] | None = None
    """Somewhere in the sweep, the mean, or else the median, ends under this share of its start."""
    tolerance: NonNegative = 0.05
    """How far the curve may be from the claim."""
    window: tuple[Count, Count] | None = None
    """The first and last T of the fit."""
    expect: Annotated[Expectation, OneOf("expectation", lambda: get_args(Expectation))] = "pass"
    """'fail' makes this a negative control."""

    @property
    def kind(self) -> CheckKind:
        return self._kinds()[0]

    @property
    def claim(self) -> str:
        value = getattr(self, self.kind)
        return f"{value:.10g}" if isinstance(value, float) else str(value)

    def _kinds(self) -> list[CheckKind]:
        return [kind for kind in get_args(CheckKind) if getattr(self, kind, None) is not None]

    @model_validator(mode="after")
    def _one_claim(self) -> Self:
        kinds = self._kinds()
        if not kinds:
            fix = "Give one of theorem, bound, rate, slope, contraction, scaling and matches"
            raise InvalidError("this check claims nothing", fix)
        if len(kinds) > 1:
            fix = "Start each check with its own dash"
            raise InvalidError(f"one check has both {kinds[0]} and {kinds[1]}", fix, kinds[1])
        if self.window and self.kind not in ("rate", "slope", "contraction"):
            fix = "Only rate, slope and contraction fit over a window"
            raise InvalidError(f"{self.kind} takes no window", fix, "window")
        if self.window and self.window[0] >= self.window[1]:
            raise InvalidError("the window ends before it begins", "Write [first, last]", "window")
        return self


def _replicates(given: Any) -> int | str:
    if isinstance(given, str) and not given[:1].isdigit():
        return choose(given, ("auto", "exact"), "replicates")
    if not 1 <= whole(given) <= MAX_REPLICATES:
        raise InvalidError(f"replicates must be from 1 to {MAX_REPLICATES:,}, not {given}")
    return whole(given)


def _none_is_empty(given: Any) -> Any:
    return () if given is None else given


class ExperimentSettings(Section):
    """One optimizer on one problem."""

    name: Text | None = None
    """What the outputs call this experiment."""
    description: Text | None = None
    """A sentence for the report."""
    problem: ProblemSettings
    domain: DomainSettings | None = None
    start: NumberOrList | None = None
    """x_0: a number for every coordinate, or a list (default 0)."""
    optimizer: OptimizerSettings
    steps: Count
    """The largest T."""
    seed: Seed = 0
    """Changes the sampling, never the problem."""
    iterate: Annotated[str, OneOf("iterate", lambda: ITERATES)] = "average"
    """Which point is measured."""
    metric: Annotated[Metric, OneOf("metric", lambda: get_args(Metric))] = "gap"
    """What is measured."""
    replicates: Annotated[
        int | Literal["auto", "exact"],
        PlainValidator(_replicates),
        WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, {"enum": ["auto", "exact"]}]}),
    ] = "auto"
    """Independent runs: as many as the verdicts need, a number, or the exact expectation."""
    min_replicates: _ReplicateCount = 64
    """Where 'auto' begins."""
    max_replicates: _ReplicateCount = 65_536
    """Where 'auto' gives up."""
    checks: Annotated[tuple[CheckSettings, ...], BeforeValidator(_none_is_empty)] = ()
