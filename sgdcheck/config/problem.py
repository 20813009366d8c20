"""The `problem` and `domain` sections."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, model_validator

from sgdcheck.config.fields import (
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
    number,
)
from sgdcheck.problems.instances import INSTANCES
from sgdcheck.problems.losses import LOSSES
from sgdcheck.problems.synthetic import SPECTRA

_SYNTHETIC = ("samples", "dim", "noise", "condition", "spectrum", "seed")
_OF_DATA = ("target", "drop", "header", "missing")
_OF_LOSSES = ("tau", "delta")


def _switch(given: Any) -> Any:
    words = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
    return words.get(str(given).lower(), given)


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Switch = Annotated[StrictBool, BeforeValidator(_switch)]
Column = StrictInt | str


class LossSettings(Section):
    """The user's own convex loss of z = a·x and the target b."""

    value: Text
    """The function loss(z, b), as FILE.py:NAME."""
    derivative: Text
    """Its derivative in z, as FILE.py:NAME."""
    smoothness: Positive | None = None
    """An upper bound on the second derivative; L and L_max need it."""
    strong_convexity: NonNegative = 0.0
    """A lower bound on the second derivative."""
    max_slope: Positive | None = None
    """An upper bound on the derivative's size; sigma needs it where there is no domain."""
    two_class: Switch = False
    """Code the two labels as −1 and +1."""


class ProblemSettings(Section):
    """f(x) = mean of loss(a·x, b) over the rows, plus l2·‖x‖²/2."""

    kind: Annotated[str, OneOf("loss", lambda: LOSSES)] | None = None
    """The loss."""
    loss: LossSettings | None = None
    instance: Annotated[str, OneOf("instance", lambda: INSTANCES)] | None = None
    """A ready hard case, with its domain and start."""
    tau: Annotated[float, Field(gt=0, lt=1), BeforeValidator(number)] | None = None
    """The level of the quantile loss (default 0.5)."""
    delta: Positive | None = None
    """Where the Huber loss turns linear (default 1)."""
    l2: NonNegative = 0.0
    """The weight of the ridge term."""
    samples: Count = 1000
    """Synthetic rows."""
    dim: Count = 20
    """Synthetic columns."""
    noise: NonNegative | None = None
    """The standard deviation of the noise on a·x (default 0.5; two classes: 1)."""
    condition: Annotated[float, Field(ge=1, le=1e20), BeforeValidator(number)] = 10.0
    """The largest eigenvalue of AᵀA/N, which is 1, over the smallest."""
    spectrum: Annotated[str, OneOf("spectrum", lambda: SPECTRA)] = "geometric"
    """How the eigenvalues between them are spaced."""
    seed: Seed = 0
    """Changes the synthetic rows."""
    rows: Annotated[tuple[tuple[Number, ...], ...], Field(min_length=1)] | None = None
    """Inline rows, each with its target last."""
    data: Text | None = None
    """A LIBSVM, CSV, TSV, .npz or Parquet file, relative to the config."""
    target: Column | None = None
    """The target's column: its name, or its number from 1 (default: the last)."""
    drop: Annotated[
        tuple[Column, ...], BeforeValidator(_listed, json_schema_input_type=list[Column] | Column)
    ] = ()
    """Columns to leave out, by name or by number from 1."""
    header: Switch | None = None
    """Whether the first row names the columns, where the file leaves that open."""
    missing: Annotated[str, OneOf("policy", lambda: ("refuse", "drop"))] = "refuse"
    """What to do with a row that lacks a value."""
    intercept: Switch = False
    """Add a column of ones."""
    standardize: Switch = False
    """Give each column mean 0 and variance 1."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.instance:
            others = [key for key in type(self).model_fields if key != "instance"]
            self._refuse(others, "an instance is complete", "Remove it, or use 'kind'")
            return self
        if self.loss:
            self._refuse(["kind"], "'loss' takes its place", "Keep one")
        elif self.kind is None:
            raise InvalidError("no loss is named", f"Give 'kind': one of {', '.join(LOSSES)}")
        own = LOSSES[self.kind].__dataclass_fields__ if self.kind else ()
        foreign = [key for key in _OF_LOSSES if key not in own]
        self._refuse(foreign, "this loss has no such parameter", "Remove it")
        if self.data is None:
            self._refuse(_OF_DATA, "it is for a data file", "Remove it, or add 'data'")
        else:
            self._refuse(["rows"], "the rows come from 'data'", "Keep one")
        if self.data or self.rows:
            self._refuse(_SYNTHETIC, "it is for synthetic rows", "Remove it")
        for index, row in enumerate(self.rows or ()):
            if len(row) < 2 or (self.rows and len(row) != len(self.rows[0])):
                fix = "Give every row the same features, and then its target"
                raise InvalidError(f"row {index + 1} has {len(row)} values", fix, "rows", index)
        return self

    def _refuse(self, keys: list[str] | tuple[str, ...], why: str, fix: str) -> None:
        for key in keys:
            if key in self.model_fields_set and getattr(self, key) is not None:
                raise InvalidError(f"'{key}' does not apply: {why}", fix, key)


class DomainSettings(Section):
    """The set onto which every iterate is projected."""

    kind: Annotated[str, OneOf("domain", lambda: ("free", "ball", "box"))]
    radius: Positive | None = None
    """Of the ball, which is centred at 0."""
    low: NumberOrList | None = None
    """The box's lower limit: a number for every coordinate, or a list."""
    high: NumberOrList | None = None
    """The box's upper limit."""

    @model_validator(mode="after")
    def _sized(self) -> Self:
        needed = {"free": (), "ball": ("radius",), "box": ("low", "high")}[self.kind]
        for key in ("radius", "low", "high"):
            if getattr(self, key) is not None and key not in needed:
                raise InvalidError(f"a {self.kind} domain has no '{key}'", "Remove it", key)
        for key in needed:
            if getattr(self, key) is None:
                raise InvalidError(f"a {self.kind} needs '{key}'", "Add it", key)
        return self
