"""The `problem` and `domain` sections."""

from typing import Annotated

from sgdcheck.config.fields import (
    Count,
    NonNegative,
    Number,
    NumberOrList,
    OneOf,
    Positive,
    Section,
    Seed,
    Text,
)


class ProblemSettings(Section):
    """f(x) = mean of loss(a·x, b) over the rows, plus l2·‖x‖²/2."""

    kind: Text | None = None
    instance: Text | None = None
    l2: NonNegative = 0.0
    samples: Count | None = None
    dim: Count | None = None
    noise: NonNegative | None = None
    condition: Positive | None = None
    seed: Seed = 0
    rows: tuple[tuple[Number, ...], ...] | None = None


class DomainSettings(Section):
    """The set onto which every iterate is projected."""

    kind: Annotated[str, OneOf("domain", lambda: ("free", "ball", "box"))]
    radius: Positive | None = None
    low: NumberOrList | None = None
    high: NumberOrList | None = None
